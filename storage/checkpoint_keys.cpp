#include "storage/checkpoint_keys.hpp"

#include <charconv>

#include "schema/fail.hpp"

namespace actorflow {

CheckpointId CheckpointId::of(std::string_view key) {
  const auto number_at = [&](size_t start) {
    const std::string_view digits = key.substr(std::min(start, key.size()), 16);
    uint64_t number = 0;
    if (std::from_chars(digits.begin(), digits.end(), number, 16).ptr != digits.begin() + 16)
      fail(ErrorCode::failed_precondition, "the database is not actorflow's: use another folder");
    return number;
  };
  return {number_at(0), static_cast<int64_t>(number_at(17))};
}

std::string CheckpointId::key_prefix() const {
  return fmt::format("{:016x}/{:016x}/", sequence, step);
}

std::string CheckpointId::chunk_key(size_t chunk) const {
  return fmt::format("{}c{:016x}", key_prefix(), chunk);
}

void add_files_of(const std::vector<Manifest::Chunk>& chunks, std::set<CheckpointId>& files) {
  for (const Manifest::Chunk& chunk : chunks) files.insert(CheckpointId::of(chunk.key));
}

std::set<CheckpointId> files_of_tables(const Manifest& manifest) {
  std::set<CheckpointId> files;
  for (const Manifest::Entry& entry : manifest.variables) {
    if (entry.row_bytes > 0) add_files_of(entry.chunks, files);
  }
  return files;
}

}  // namespace actorflow
