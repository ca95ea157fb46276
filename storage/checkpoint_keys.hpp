// The keys of a checkpoint's table file. Numbers are fixed-width hexadecimal, so that keys sort by
// sequence, with each manifest after its chunks.
#pragma once

#include <set>

#include "schema/manifest.hpp"

namespace actorflow {

/// Of a table file, and of the checkpoint that it was written for.
struct CheckpointId {
  /// Rises with each save, also when the step does not.
  uint64_t sequence = 0;
  int64_t step = 0;
  auto operator<=>(const CheckpointId&) const = default;

  /// Of the file that has this key.
  static CheckpointId of(std::string_view key);
  std::string key_prefix() const;
  std::string chunk_key(size_t chunk) const;
  std::string manifest_key() const { return key_prefix() + "manifest"; }
};

/// Adds the files that hold these chunks.
void add_files_of(const std::vector<Manifest::Chunk>& chunks, std::set<CheckpointId>& files);
/// The files that hold its tables. Its own need not be among them.
std::set<CheckpointId> files_of_tables(const Manifest& manifest);

}  // namespace actorflow
