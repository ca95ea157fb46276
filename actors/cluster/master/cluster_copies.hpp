#pragma once

#include "actors/cluster/master/roster.hpp"

namespace actorflow {

/// A master's side of the second copies of checkpoints: it tells tasks what to copy where.
/// Thread-safe.
class ClusterCopies {
 public:
  /// If the session's folder has no checkpoints, gets back those that a task has a copy of.
  ClusterCopies(const Roster& roster, const SessionOptions& options);

  /// Returns once the part of each of these tasks is durable on another too, if there is another.
  void copy_parts(const std::vector<size_t>& tasks, PartId id) const;
  /// Likewise for the checkpoints in the session's folder.
  void copy_session() const;
  /// Has another task give `owner` the files of its part that it has lost, or that are damaged.
  /// Returns that task, if any could.
  std::optional<size_t> repair(size_t owner, PartId id) const;

 private:
  void recover_session(const std::filesystem::path& folder, const WarningHandler& warn) const;
  WireMessage send_part(size_t owner, PartId id, size_t to, bool verify) const;
  WireMessage send_session(size_t to) const;

  const Roster& roster_;
  std::string session_label_;
  /// For each task, as `copy_holders` gives them.
  std::vector<std::vector<size_t>> holders_;
};

}  // namespace actorflow
