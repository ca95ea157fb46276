#pragma once

#include "actors/state/lease_table.hpp"
#include "actors/state/queue_server.hpp"
#include "kernels/invocation.hpp"

namespace actorflow {

struct VariableEntry {
  /// Slots share the actor and the rank of their variable.
  std::shared_ptr<VariableActor> actor;
  /// Leases are taken in order of rank, so that no two steps can wait for each other.
  size_t rank = 0;
  VariableCell cell;
  /// The actor's.
  std::shared_ptr<StandingLease> standing{};
};

/// A variable, or else a queue or a mutex, which is a queue with room for one token.
struct Resource {
  ResourceInfo info;
  std::optional<VariableEntry> variable{};
  std::shared_ptr<QueueActor> queue{};
  /// Whether checkpoints leave it out.
  bool is_transient = false;
  /// Whether it shares the actor of another variable.
  bool is_slot = false;
};

}  // namespace actorflow
