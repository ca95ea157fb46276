#pragma once

#include <actorflow/cluster_spec.hpp>

namespace actorflow {

struct TaskPlace {
  TaskName task;
  /// Empty for a client, which holds no copies.
  std::string address;
};

/// The positions of the tasks that could hold a copy of what `owner` saves, the best first: one on
/// another host; then a server, and last an evaluator; then the next after the owner.
std::vector<size_t> copy_holders(const std::vector<TaskPlace>& tasks, size_t owner);

}  // namespace actorflow
