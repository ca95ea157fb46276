#pragma once

#include <future>

#include "actors/messaging/worker_pool.hpp"
#include "storage/stray_parts.hpp"

namespace actorflow {

/// A task's parts of one session's checkpoints. Thread-safe.
class HostedParts {
 public:
  /// What it has read of one save.
  struct Loaded {
    Checkpoint all;
    /// If its own part came from its own database, the next one can build on that.
    std::optional<Manifest> own_manifest;
    NamedTensors own_variables;
  };

  /// `own_folder` takes the place of `session_folder` unless it is empty.
  HostedParts(TaskName task, const std::filesystem::path& session_folder,
              const std::filesystem::path& own_folder, WarningHandler warn);

  /// Its `part_folder`.
  std::filesystem::path place() const { return part_folder(folders_[0], task_); }
  /// The writer of its own database, or of one of its copies, which it holds until `close`.
  std::shared_ptr<PartStore> store_at(const std::filesystem::path& place);

  /// Reads its own part from its own database, and holds it. Throws `not_found` or `data_loss`.
  Checkpoint load_own(const PartEntry& part);
  /// Likewise for any task's part, from wherever in its folders that or a copy is.
  Checkpoint load(const PartEntry& part);
  /// It drops what it has of other saves.
  Loaded take_loaded(uint64_t save);

  /// Waits for the last save, so that the next can be cut.
  ChainSize prepare_save();
  /// Writes it in the background.
  void save(CheckpointCut part, PartId id);
  /// The bytes of the last save, once it is durable.
  uint64_t await_save();
  /// Also of the tasks that are no longer `present`, whose parts are in its folder. If the last
  /// save is in use, the next may build on it.
  void keep_only(const PartsInUse& in_use, const std::vector<TaskName>& present);
  /// Waits for the last save, and frees the folder.
  void close();

 private:
  struct Save {
    PartId id;
    std::shared_future<Manifest> written;
    std::function<void(const Manifest&)> on_saved;
  };

  /// Waits until it is written, or has failed.
  Save last_save();

  TaskName task_;
  /// It writes to the first.
  std::vector<std::filesystem::path> folders_;
  WarningHandler warn_;
  std::mutex mutex_;
  std::map<uint64_t, Loaded> loaded_;
  std::map<std::filesystem::path, std::shared_ptr<PartStore>> stores_;
  Save last_save_;
  bool closed_ = false;
  WorkerPool writer_{1};
};

}  // namespace actorflow
