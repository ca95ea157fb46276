// What a job needs of its tasks, which must be known before they start.
#pragma once

#include "apps/command/commands.hpp"

namespace actorflow::command {

struct JobResources {
  /// From the flags and the job's file, without reading any data.
  static JobResources of(const TrainArguments& arguments);

  /// The budget of each device, when this many workers share the machine. Results depend on it, so
  /// it follows the job's replicas and not its workers.
  int threads_per_device(int workers) const;

  std::filesystem::path folder;
  /// Of each worker.
  int devices = 1;
  int backup_workers = 0;
  /// These two are 0 if the job leaves them open.
  int threads = 0;
  int64_t replicas = 0;
};

}  // namespace actorflow::command
