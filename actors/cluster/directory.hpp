#pragma once

#include <mutex>
#include <stop_token>

#include <actorflow/cluster_spec.hpp>

namespace actorflow {

/// Where a cluster's tasks are now: as the spec has them, until one says otherwise. Thread-safe.
class Directory {
 public:
  struct Entry {
    std::string address;
    /// Signals that some task has moved since.
    std::stop_token outdated;
  };

  explicit Directory(ClusterSpec spec) : spec_{std::move(spec)} {}

  /// A worker that has not been heard of, below one that has, has an empty address.
  ClusterSpec spec() const;
  /// Throws `not_found`.
  Entry find(const TaskName& task) const;
  /// Only a worker can be new. Returns whether that was news.
  bool note(const TaskName& task, const std::string& address);

 private:
  mutable std::mutex mutex_;
  ClusterSpec spec_;
  std::stop_source changed_;
};

}  // namespace actorflow
