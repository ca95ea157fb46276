#pragma once

#include <actorflow/dataset.hpp>
#include <actorflow/session.hpp>

#include "actors/plan/plan.hpp"

namespace actorflow {

/// The inside of a `Session`, whose header gives the contracts: on one device, or on a cluster.
class detail::SessionState {
 public:
  SessionState(Graph graph, SessionOptions options, Runtime runtime)
      : graph_{std::move(graph)}, options_{std::move(options)}, runtime_{std::move(runtime)} {}
  SessionState(const SessionState&) = delete;
  SessionState& operator=(const SessionState&) = delete;
  virtual ~SessionState() = default;

  static SessionState& of(const Session& session) { return session.state(); }
  static Session wrap(std::unique_ptr<SessionState> state) { return Session{std::move(state)}; }

  const Graph& graph() const { return graph_; }
  const Runtime& runtime() const { return runtime_; }
  Signature signature_of(const Feeds& feeds, const Fetches& fetches, const Targets& targets) const;

  virtual Tensors run(const Signature& signature, const Feeds& feeds,
                      const RunOptions& options) = 0;
  virtual void run_async(const Feeds& feeds, const Fetches& fetches, const Targets& targets,
                         StepCallback done, const RunOptions& options) = 0;
  virtual std::vector<PlacedNode> placement(const Signature& signature) = 0;

  virtual int64_t step() const = 0;
  virtual uint64_t seed() const = 0;
  virtual const std::optional<Checkpoint>& restored() const = 0;
  /// By the name of its resource.
  virtual InputStats input_stats(const std::string& input) = 0;

  virtual Checkpoint snapshot() = 0;
  virtual void save(const SaveOptions& options) = 0;
  virtual void wait_for_save() = 0;
  virtual void close() = 0;

 protected:
  const SessionOptions& options() const { return options_; }
  /// The step's graph: pruned, and optimised unless this is for an initializer.
  Program program_of(const Signature& signature, bool initializes = false) const;
  /// Whether any node from this id on declares a resource.
  bool declares_any(size_t first_node) const;
  /// What the session runs by itself to give a variable its first value. Null if nothing.
  const Node* initializer_of(const Node& variable) const;
  /// Calls and destroys a callback, which has nobody to throw to.
  void call_safely(StepCallback& done, Result<Tensors> result) const;

 private:
  Graph graph_;
  SessionOptions options_;
  Runtime runtime_;
};

}  // namespace actorflow
