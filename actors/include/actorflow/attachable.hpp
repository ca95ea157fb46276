// Letting `actorflow shell --connect FOLDER` look into a program of your own.
#pragma once

#include <actorflow/session.hpp>

namespace actorflow {

/// While it lives, the user who runs this process can attach through `folder`, which must exist.
/// The shell sees every session of the runtime or, on a cluster, of each task, and can change their
/// variables and queues. A failure to listen is told to `warn`.
class Attachable {
 public:
  Attachable(const std::filesystem::path& folder, const Runtime& runtime,
             const WarningHandler& warn = {});
  /// Through any task, a shell reaches the job that the task is in.
  Attachable(const std::filesystem::path& folder, const Cluster& cluster,
             const WarningHandler& warn = {});

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace actorflow
