#pragma once

#include <mutex>

#include "storage/checkpoint_parts.hpp"

namespace actorflow {

/// The one writer of a database of parts, or of copies. Thread-safe.
class PartStore {
 public:
  /// Creates the folder if need be. Throws `unavailable` if it has another writer.
  PartStore(std::filesystem::path place, WarningHandler warn);
  /// One for all the sessions of this process, which may overlap.
  static std::shared_ptr<PartStore> shared(const std::filesystem::path& place,
                                           const WarningHandler& warn);

  const std::filesystem::path& place() const { return place_; }

  /// Durable on return. It does not call the cut's `on_saved`, since a part is no checkpoint yet.
  Manifest save(CheckpointCut part, PartId id);
  /// See `ChainSize`.
  std::optional<uint64_t> chain_size(const Manifest& manifest);
  /// A name in its folder for a file that is to be `insert`ed. The next writer clears it away.
  std::filesystem::path name_to_receive();
  /// Moves in a table file, which takes the place of any that has its sequence number.
  void insert(const std::filesystem::path& file, uint64_t sequence);

  /// Drops the parts of `run`, but for those of these saves and the files that they build on.
  void keep_only(uint64_t run, const std::vector<uint64_t>& saves);
  /// Drops every file that has another sequence number.
  void keep_files(const std::vector<uint64_t>& sequences);

 private:
  CheckpointDb& db();
  void remove_file(uint64_t sequence);
  /// Runs `action` under the lock. An error says what could not be done, and where.
  template <class Action>
  auto attempt(const std::string& what, const Action& action);

  std::filesystem::path place_;
  WarningHandler warn_;
  FolderLock lock_;
  std::atomic<uint64_t> names_given_{0};
  std::mutex mutex_;
  std::optional<CheckpointDb> db_;
};

}  // namespace actorflow
