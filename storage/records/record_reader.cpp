#include "storage/records/record_reader.hpp"

#include <cstring>

#include "schema/fail.hpp"
#include "schema/memory.hpp"

namespace actorflow {
namespace {

/// With its tensors, a chunk fits in a core's second-level cache.
constexpr size_t chunk_bytes = 256 << 10;
/// What a framer may need besides a record of the longest size.
constexpr size_t framing_bytes = 64;

}  // namespace

RecordReader::RecordReader(std::shared_ptr<const RecordFile> file, const Mark& from, uint64_t to,
                           size_t max_record_bytes, std::atomic<int64_t>* bytes_read)
    : file_{std::move(file)},
      source_{file_->open(from.offset, to, bytes_read)},
      at_{from},
      max_record_bytes_{std::min(max_record_bytes, SIZE_MAX / 4)} {
  framer_ = file_->framer(max_record_bytes_);
}

RecordChunk RecordReader::next() {
  RecordChunk chunk;
  chunk.records.reserve(last_count_ + last_count_ / 8);
  while (chunk.records.empty() && !ended_) {
    const size_t longest = max_record_bytes_ + framing_bytes;
    if (rest_.size() >= longest)
      fail(ErrorCode::internal, "{}: no record could be cut from it", file_->file().name());
    // Doubling keeps the cost of a long record linear, and the memory within what has arrived.
    const size_t size =
        rest_.size() + std::max(chunk_bytes, std::min(rest_.size(), longest - rest_.size()));
    const std::shared_ptr<void> memory{allocate_aligned(size + chunk_padding), std::free};
    const auto* damage = cut(static_cast<char*>(memory.get()), size, chunk.records);
    if (damage != nullptr) chunk.records.push_back({{}, at_.offset, at_.line, damage});
    chunk.memory = memory;
  }
  last_count_ = chunk.records.size();
  return chunk;
}

const char* RecordReader::cut(char* buffer, size_t size, std::vector<RawRecord>& records) {
  size_t filled = rest_.copy(buffer, size);
  const char* damage = nullptr;
  try {
    while (filled < size && !ended_) {
      const size_t count = source_->read(buffer + filled, size - filled);
      filled += count;
      ended_ = count == 0;
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::data_loss) throw;
    ended_ = true;
    damage = file_->file().compression() == Compression::none
                 ? "the file is truncated"
                 : "the compressed data is damaged or truncated, and nothing after it can be read";
  }
  std::memset(buffer + filled, 0, chunk_padding);
  const uint64_t start = at_.offset;
  framer_->cut({buffer, filled}, ended_ && damage == nullptr, at_, records);
  rest_.assign(buffer + (at_.offset - start), buffer + filled);
  return damage;
}

Decoded decode_records(const RecordFile& file, std::span<const RawRecord> records) {
  const auto is_whole = [](const RawRecord& record) { return record.damage == nullptr; };
  if (std::ranges::all_of(records, is_whole)) return file.decode(records);
  std::vector<RawRecord> whole;
  std::vector<size_t> indexes;
  std::vector<Damage> damage;
  for (size_t i = 0; i < records.size(); ++i) {
    if (is_whole(records[i])) {
      whole.push_back(records[i]);
      indexes.push_back(i);
    } else {
      damage.push_back({i, fmt::format("{}: {}", file.place(records[i]), records[i].damage)});
    }
  }
  Decoded decoded = file.decode(whole);
  for (Damage& found : decoded.damage)
    damage.push_back({indexes[found.index], std::move(found.message)});
  std::ranges::sort(damage, {}, &Damage::index);
  return {std::move(decoded.rows), std::move(damage)};
}

}  // namespace actorflow
