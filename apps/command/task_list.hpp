#pragma once

#include <sys/types.h>

#include <actorflow/cluster_spec.hpp>

#include "storage/file.hpp"

namespace actorflow::command {

struct LocalTask {
  TaskName name;
  std::string address;
  pid_t pid = 0;
};

/// The one writer of a folder's tasks.json. The file outlasts its cluster; the lock does not.
class TaskList {
 public:
  /// Creates the folder if need be. Throws `unavailable` if another local cluster has it.
  explicit TaskList(const std::filesystem::path& folder);

  /// Atomic.
  void write(const std::vector<LocalTask>& tasks) const;

  // These two are for other processes.
  /// The process that runs a local cluster in `folder`, if any. 0 if it is out of this one's sight.
  static std::optional<pid_t> owner(const std::filesystem::path& folder);
  static ClusterSpec read(const std::filesystem::path& folder);

 private:
  std::filesystem::path folder_;
  FileDescriptor lock_;
};

}  // namespace actorflow::command
