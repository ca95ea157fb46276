#pragma once

#include "actors/device.hpp"
#include "ops/node.hpp"

namespace actorflow {

struct VariableEntry {
  /// Slots share the actor and the rank of their variable.
  std::shared_ptr<VariableActor> actor;
  /// Leases are taken in order of rank, so that no two steps can wait for each other.
  size_t rank = 0;
  VariableCell cell;
};

/// Where one random node draws from.
struct RandomSite {
  uint64_t key = 0;
  /// How often it has run outside training steps.
  std::atomic<uint64_t> draws{0};
};

/// The key of a random node's or a queue's numbers.
uint64_t random_key(uint64_t seed, std::string_view node);

/// What a session's steps share: its variables, queues and counters. Entries never move or go.
/// Thread-safe, except for what the leases guard.
class Resources {
 public:
  Resources(detail::RuntimeState& runtime, uint64_t seed) : runtime_{runtime}, seed_{seed} {}

  uint64_t seed() const { return seed_; }

  /// Starts the actor for a node that declares a variable, or joins the one whose slot it is.
  VariableEntry& add_variable(const Node& node);
  QueueActor& add_queue(const Node& node);

  VariableEntry& variable(const std::string& name);
  std::shared_ptr<QueueActor> queue(const std::string& name);
  RandomSite& random_site(const std::string& name);

  /// In order of rank.
  std::vector<VariableEntry*> variables();
  std::map<std::string, std::shared_ptr<QueueActor>> queues();
  std::map<std::string, uint64_t> random_draws();

  /// Training steps committed. It rises only under the leases of the step that commits.
  std::atomic<int64_t> commits{0};

 private:
  detail::RuntimeState& runtime_;
  uint64_t seed_;
  std::mutex mutex_;
  std::map<std::string, VariableEntry> variables_;
  std::map<std::string, std::shared_ptr<QueueActor>> queues_;
  std::map<std::string, RandomSite> random_sites_;
};

}  // namespace actorflow
