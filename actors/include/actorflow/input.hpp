// Where datasets meet sessions.
#pragma once

#include <actorflow/ops/input.hpp>
#include <actorflow/session.hpp>

namespace actorflow {

/// Since the session opened. Its `wait_seconds` is how long steps have waited for elements.
InputStats input_stats(const Session& session, const Input& input);

/// `Dataset::map` with ops. `build` is called once, on a graph of its own with a placeholder for
/// each component. Its ops must have no effects, and so no random numbers: a restore must give the
/// same elements. They compute on the iterator's threads.
Dataset map_graph(const Dataset& dataset, const std::function<Outputs(const Outputs&)>& build,
                  const std::vector<std::string>& names = {});

}  // namespace actorflow
