#pragma once

#include "actors/cluster/master/succession.hpp"
#include "actors/session/session_state.hpp"

namespace actorflow {

/// A session on a cluster, of which this process is the master.
class MasterSession : public detail::SessionState {
 public:
  using SessionState::SessionState;

  /// `options` has a cluster.
  static std::unique_ptr<SessionState> open(const Graph& graph, const SessionOptions& options,
                                            const Succession& succession = {});
  /// Of a session that has a cluster.
  static MasterSession& of(const Session& session) {
    return dynamic_cast<MasterSession&>(SessionState::of(session));
  }

  virtual const Roster& roster() const = 0;
  /// Whether a device's task is there still, and the device has had every commit that it was in.
  virtual bool is_up_to_date(const DeviceName& device) = 0;
  /// Closes the session, and leaves its state for another.
  virtual Estate bequeath(const std::optional<StandIn>& stand_in) = 0;
};

}  // namespace actorflow
