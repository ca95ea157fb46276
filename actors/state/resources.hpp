#pragma once

#include "actors/device.hpp"
#include "actors/state/input_reader.hpp"
#include "ops/node.hpp"

namespace actorflow {

/// How often a random node has run outside training steps.
struct RandomSite {
  std::atomic<uint64_t> draws{0};
};

/// Whether checkpoints leave out what the node declares.
bool is_transient(const Node& node);

/// The key of a random node's or a queue's numbers.
uint64_t random_key(uint64_t seed, std::string_view name);
/// The same, unless the node has seeds of its own, which then take the place of the name.
uint64_t random_key(uint64_t seed, const NodeDef& def, std::string_view name);

/// What a session's steps share: its variables, queues and counters. Entries never move or go.
/// Thread-safe, except for what the leases guard.
class Resources {
 public:
  Resources(detail::RuntimeState& runtime, uint64_t seed) : runtime_{runtime}, seed_{seed} {}

  uint64_t seed() const { return seed_; }

  struct Declared {
    Resource& resource;
    /// False if another node, or another session, has declared it before.
    bool is_new;
  };
  /// Finds what a node declares, or starts its actor. A slot joins the actor of its variable.
  /// Throws if the name is that of something else.
  Declared declare(const Node& node);

  /// For a queue that was just declared.
  void start_input(const ResourceInfo& info, InputReader::Source source);

  VariableEntry& variable(const ResourceInfo& info);
  /// Or a mutex.
  std::shared_ptr<QueueActor> queue(const ResourceInfo& info);
  RandomSite& random_site(const std::string& name);

  std::map<std::string, std::shared_ptr<Resource>> all();
  /// Those that checkpoints hold, in order of rank.
  std::vector<VariableEntry*> variables();
  /// Likewise, and without the mutexes.
  std::map<std::string, std::shared_ptr<QueueActor>> queues();
  std::map<std::string, uint64_t> random_draws();
  std::map<std::string, std::shared_ptr<InputReader>> inputs();

  /// Training steps committed. It rises only under the leases of the step that commits.
  std::atomic<int64_t> commits{0};

 private:
  std::shared_ptr<Resource> start(const Node& node);
  Resource& find(const ResourceInfo& info);

  detail::RuntimeState& runtime_;
  uint64_t seed_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Resource>> resources_;
  std::map<std::string, RandomSite> random_sites_;
  std::map<std::string, std::shared_ptr<InputReader>> inputs_;
};

}  // namespace actorflow
