#pragma once

#include "tests/support/support.hpp"
#include "tests/support/test_cluster.hpp"

namespace actorflow::test {

/// What `build` adds, on a task such as "ps:1".
template <class Build>
auto on_task(Graph& graph, std::string_view task, const Build& build) {
  const auto scope = graph.device_scope(TaskName::parse(task).device().to_string());
  return build();
}

inline Output copy_to(std::string_view task, const Output& x) {
  Graph graph = x.graph();
  return on_task(graph, task, [&] { return graph.add("Snapshot", {x}).output(); });
}

inline Variable variable_on(Graph& graph, std::string_view task, std::string_view name,
                            const Tensor& initial) {
  return on_task(graph, task, [&] { return graph.variable(name, initial); });
}

}  // namespace actorflow::test
