#pragma once

#include "actors/session/session_state.hpp"

namespace actorflow {

/// A session of which this process is the master. `options` has a cluster.
std::unique_ptr<detail::SessionState> open_cluster_session(const Graph& graph,
                                                           const SessionOptions& options);

}  // namespace actorflow
