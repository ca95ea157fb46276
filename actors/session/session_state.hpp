#pragma once

#include "actors/session/executable_cache.hpp"
#include "actors/session/persistence.hpp"
#include "actors/session/step_registry.hpp"

namespace actorflow {

/// The inside of a `Session`, whose header gives the contracts.
class detail::SessionState {
 public:
  SessionState(const Graph& graph, const SessionOptions& options);
  SessionState(const SessionState&) = delete;
  SessionState& operator=(const SessionState&) = delete;
  ~SessionState() { close(); }

  static SessionState& of(const Session& session) { return session.state(); }

  const Graph& graph() const { return graph_; }
  const Runtime& runtime() const { return runtime_; }
  Resources& resources() { return resources_; }
  Persistence& persistence() { return persistence_; }

  Signature signature_of(const Feeds& feeds, const Fetches& fetches, const Targets& targets) const;
  Tensors run(const Signature& signature, const Feeds& feeds, const RunOptions& options);
  void run_async(const Feeds& feeds, const Fetches& fetches, const Targets& targets,
                 StepCallback done, const RunOptions& options);

  Checkpoint snapshot();
  void save(const SaveOptions& options);
  void close();

 private:
  /// Starts the actors of the variables and queues that were added to the graph, and fills them.
  /// The caller holds `adoption_mutex_`.
  void adopt_new_nodes();
  void adopt(const Node& node, std::vector<const Node*>& initializers);
  void adopt_input(const Node& node);
  void catch_up();
  bool has_new_resources() const;

  std::shared_ptr<Executable> compile(const Signature& signature, bool optimized);
  std::shared_ptr<Executable> executable_for(const Signature& signature);
  std::shared_ptr<Executable> compile_and_keep(const Signature& signature);
  Tensors run(const std::shared_ptr<Executable>& executable, const Feeds& feeds,
              const RunOptions& options, bool within_limit = true);
  /// Takes `done`, unless it throws.
  void launch(const std::shared_ptr<Executable>& executable, const Feeds& feeds, StepCallback& done,
              const RunOptions& options);
  void report_later(StepCallback done, const Error& error);

  Graph graph_;
  SessionOptions options_;
  Runtime runtime_;
  Persistence persistence_;
  Resources resources_;
  Step::Environment environment_;
  ExecutableCache executables_;
  StepRegistry steps_;

  std::mutex adoption_mutex_;
  std::atomic<size_t> adopted_nodes_{0};
  /// Starts the asynchronous steps that must wait for new variables to be initialised.
  WorkerPool late_starter_{1};
};

}  // namespace actorflow
