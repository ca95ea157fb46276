// An index's file is a line that identifies the data, the marks as they are in memory, and a hash.
// It is only a cache: one that does not fit is made again.
#include "storage/records/record_index.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>

#include "schema/fail.hpp"
#include "schema/hash.hpp"
#include "storage/dataset/stream.hpp"
#include "storage/file.hpp"
#include "storage/records/record_reader.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

/// A smaller file is scanned in about the time that its index would take to load.
constexpr uint64_t least_bytes_to_keep = 128 << 10;

uint64_t spacing_for(uint64_t size) {
  return std::max(std::min<uint64_t>(size >> 10, 256 << 10), size >> 16);
}

RecordIndex computed(const RecordFile& file, RecordFile::FixedRecords records) {
  const auto step =
      static_cast<int64_t>(spacing_for(file.file().size()) / std::max<uint64_t>(records.size, 1)) +
      1;
  RecordIndex index{file.first()};
  for (int64_t record = step; record < records.count && records.size > 0; record += step) {
    const uint64_t offset = index[0].offset + record * records.size;
    if (offset >= file.file().size()) break;
    index.push_back({offset, record});
  }
  index.push_back({end_of_file, records.count});
  return index;
}

RecordIndex scanned(const std::shared_ptr<const RecordFile>& file, const ReadOptions& options,
                    const std::stop_token& stop) {
  const uint64_t spacing = spacing_for(file->file().size());
  RecordIndex index{file->first()};
  RecordReader reader{file, index[0], end_of_file, options.max_record_bytes};
  int64_t count = 0;
  for (RecordChunk chunk = reader.next(); !chunk.records.empty(); chunk = reader.next()) {
    throw_if_stopped(stop);
    for (const RawRecord& record : chunk.records) {
      if (count > 0 && record.offset > index.back().offset + spacing)
        index.push_back({record.offset, count, record.line});
      ++count;
    }
  }
  index.push_back({end_of_file, count});
  return index;
}

/// Empty if there is nowhere to keep it.
fs::path place_for(const DataFile& file, const ReadOptions& options) {
  fs::path folder = options.index_folder;
  const auto fall_back_on = [&](const char* variable, const char* below) {
    const char* value = std::getenv(variable);
    if (folder.empty() && value != nullptr && *value == '/') folder = fs::path{value} / below;
  };
  fall_back_on("XDG_CACHE_HOME", "actorflow/index");
  fall_back_on("HOME", ".cache/actorflow/index");
  std::error_code error;
  const fs::path real = fs::canonical(file.name(), error);
  if (folder.empty() || error) return {};
  return folder / fmt::format("{:016x}", hash64(real.native()));
}

std::string heading_of(const RecordFile& file, const ReadOptions& options) {
  struct stat status {};
  if (stat(file.file().name().c_str(), &status) != 0) fail_from_errno("open", file.file().name());
  return fmt::format("actorflow index 1: {} bytes, {} {}.{} {}.{}, {} from {}, up to {}\n",
                     status.st_size, status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec, file.framing(),
                     file.first().offset, options.max_record_bytes);
}

std::string to_bytes(const std::string& heading, const RecordIndex& index) {
  std::string bytes = heading;
  bytes.append(reinterpret_cast<const char*>(index.data()), index.size() * sizeof(Mark));
  return bytes + fmt::format("{:016x}", hash64(bytes));
}

std::optional<RecordIndex> loaded(const fs::path& path, const std::string& heading) try {
  const std::string bytes = read_file(path);
  if (bytes.size() < heading.size() + 2 * sizeof(Mark)) return std::nullopt;
  RecordIndex index((bytes.size() - heading.size()) / sizeof(Mark));
  std::memcpy(index.data(), bytes.data() + heading.size(), index.size() * sizeof(Mark));
  if (to_bytes(heading, index) != bytes) return std::nullopt;
  return index;
} catch (const Error&) {
  return std::nullopt;
}

/// If it cannot, or is cut short, the next process scans the file again, and that is all.
void keep(const fs::path& path, const std::string& bytes) try {
  fs::create_directories(path.parent_path());
  write_all({path, O_WRONLY | O_CREAT | O_TRUNC}, bytes, path);
} catch (const std::runtime_error&) {
}

}  // namespace

RecordIndex index_of(const std::shared_ptr<const RecordFile>& file, const ReadOptions& options,
                     const std::stop_token& stop) {
  if (const auto records = file->fixed_records()) return computed(*file, *records);
  const bool is_large = file->file().size() >= least_bytes_to_keep;
  const fs::path path = is_large ? place_for(file->file(), options) : fs::path{};
  if (path.empty()) return scanned(file, options, stop);
  const std::string heading = heading_of(*file, options);
  if (std::optional<RecordIndex> index = loaded(path, heading)) return *std::move(index);
  RecordIndex index = scanned(file, options, stop);
  keep(path, to_bytes(heading, index));
  return index;
}

RecordIndex thinned(const RecordIndex& index, uint64_t spacing) {
  RecordIndex kept;
  for (const Mark& mark : index) {
    if (kept.empty() || mark.offset - kept.back().offset >= spacing) kept.push_back(mark);
  }
  return kept;
}

}  // namespace actorflow
