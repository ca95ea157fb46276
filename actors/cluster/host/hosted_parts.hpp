#pragma once

#include <future>

#include "actors/messaging/worker_pool.hpp"
#include "storage/checkpoint_parts.hpp"

namespace actorflow {

/// A task's parts of one session's checkpoints. Thread-safe.
class HostedParts {
 public:
  /// `own_folder` takes the place of `session_folder` unless it is empty.
  HostedParts(TaskName task, const std::filesystem::path& session_folder,
              const std::filesystem::path& own_folder, WarningHandler warn);

  /// Reads a part, which may be another task's, and holds it. Throws `not_found` or `data_loss`.
  Checkpoint load(const PartEntry& part);
  /// All that it has loaded of one save. It drops the rest.
  Checkpoint take_loaded(uint64_t save);

  /// Writes it in the background.
  void save(Checkpoint part, PartId id);
  /// The bytes of the last save, once it is durable.
  uint64_t await_save();
  /// Also of the tasks that are no longer `present`, whose parts are in its folder.
  void keep_only(uint64_t run, const std::vector<uint64_t>& saves,
                 const std::vector<TaskName>& present);
  /// Waits for the last save, and frees the folder.
  void close();

 private:
  PartStore& store();

  TaskName task_;
  /// It writes to the first.
  std::vector<std::filesystem::path> folders_;
  WarningHandler warn_;
  std::mutex mutex_;
  std::map<uint64_t, Checkpoint> loaded_;
  std::optional<PartStore> store_;
  std::shared_future<uint64_t> last_save_;
  bool closed_ = false;
  WorkerPool writer_{1};
};

}  // namespace actorflow
