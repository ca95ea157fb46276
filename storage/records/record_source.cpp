#include "storage/records/record_source.hpp"

#include <numeric>

#include "schema/fail.hpp"
#include "schema/hash.hpp"
#include "storage/records/files.hpp"

namespace actorflow {
namespace {

/// A smaller file fits in a shuffle's window, and is not worth an index.
constexpr uint64_t least_bytes_to_divide = 8 << 20;
/// Long enough that seeking costs a disk little, and short enough that a window holds many.
constexpr uint64_t piece_bytes = 256 << 10;

Piece piece_of(size_t file, const RecordIndex& index, int64_t first, int64_t end) {
  const auto after_first = std::ranges::upper_bound(index, first, {}, &Mark::record);
  const auto at_end = std::ranges::lower_bound(index, end, {}, &Mark::record);
  return {file, *(after_first - 1), at_end->offset, first, end};
}

}  // namespace

RecordSource::RecordSource(Files files, RecordOpener open, ReadOptions options)
    : files_{std::move(files)},
      open_{std::move(open)},
      options_{std::move(options)},
      sizes_{sizes_of(files_)},
      total_bytes_{std::reduce(sizes_.bytes.begin(), sizes_.bytes.end())},
      opened_(sizes_.bytes.size()),
      indexes_(sizes_.bytes.size()) {
  require(options_.max_record_bytes > 0, "max_record_bytes must be at least 1");
  fingerprint_ = hash64(fmt::format("{} {} {}", identity_of(files_, sizes_), file(0)->framing(),
                                    options_.shuffle_files));
}

std::shared_ptr<const RecordFile> RecordSource::file(size_t index) const {
  const std::lock_guard lock{mutex_};
  if (!opened_[index]) opened_[index] = open_(DataFile{files_.paths()[index]});
  return opened_[index];
}

void RecordSource::require_unchanged(size_t index) const {
  const std::filesystem::path& path = files_.paths()[index];
  std::error_code ignored;
  if (std::filesystem::file_size(path, ignored) == sizes_.bytes[index]) return;
  fail(ErrorCode::data_loss, "{}: it has changed since the dataset was made, when it had {} bytes",
       path.string(), sizes_.bytes[index]);
}

std::string RecordSource::unseekable() const {
  for (size_t i = 0; i < opened_.size(); ++i) {
    if (file(i)->can_seek()) continue;
    const DataFile& stored = file(i)->file();
    return fmt::format("{}, which is {}", stored.name(),
                       stored.compression() == Compression::none ? "not UTF-8" : "compressed");
  }
  return "";
}

const RecordIndex& RecordSource::index(size_t file, const std::stop_token& stop) const {
  const std::lock_guard lock{mutex_};
  // However many files there are, their marks together take a few megabytes.
  if (indexes_[file].empty())
    indexes_[file] = thinned(index_of(this->file(file), options_, stop), total_bytes_ >> 16);
  return indexes_[file];
}

int64_t RecordSource::record_count(const std::stop_token& stop) const {
  int64_t count = 0;
  for (size_t file = 0; file < indexes_.size(); ++file) count += index(file, stop).back().record;
  return count;
}

std::vector<Piece> RecordSource::range(int64_t begin, int64_t end,
                                       const std::stop_token& stop) const {
  std::vector<Piece> pieces;
  for (size_t file = 0; file < indexes_.size() && end > 0; ++file) {
    const int64_t count = index(file, stop).back().record;
    const int64_t first = std::max<int64_t>(begin, 0);
    if (first < std::min(end, count))
      pieces.push_back(piece_of(file, index(file, stop), first, std::min(end, count)));
    begin -= count;
    end -= count;
  }
  return pieces;
}

std::vector<Piece> RecordSource::divided(const std::vector<Piece>& pieces,
                                         const std::stop_token& stop) const {
  std::vector<Piece> parts;
  for (const Piece& piece : pieces) {
    if (sizes_.bytes[piece.file] < least_bytes_to_divide || !file(piece.file)->can_seek()) {
      parts.push_back(piece);
      continue;
    }
    const RecordIndex& marks = index(piece.file, stop);
    int64_t first = piece.first_record;
    for (const Mark& cut : thinned(marks, piece_bytes)) {
      const int64_t end = std::min(cut.record, piece.end_record.value_or(INT64_MAX));
      if (end > first) parts.push_back(piece_of(piece.file, marks, std::exchange(first, end), end));
    }
  }
  return parts;
}

}  // namespace actorflow
