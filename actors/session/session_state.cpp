#include "actors/session/session_state.hpp"

#include "actors/state/fence.hpp"
#include "ops/graph_state.hpp"
#include "ops/passes/rewriter.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

bool needs_the_caller(const Node* initializer) {
  return std::ranges::any_of(ancestry({initializer}), [](const Node* node) {
    return node->def.op == "Placeholder" || node->effect() == Effect::queue;
  });
}

bool is_in_container(const Node* node) {
  return node->effect() == Effect::declares &&
         !node->def.attrs.get_or<std::string>("container", "").empty();
}

Program program_of(const Graph& graph, const Signature& signature) {
  const auto operation = [&](const Node* node) { return GraphAccess::operation(graph, *node); };
  const auto output = [&](Edge edge) { return output_of(graph, edge); };
  Program program{graph};
  std::ranges::transform(signature.feeds, std::back_inserter(program.feeds), output);
  std::ranges::transform(signature.fetches, std::back_inserter(program.fetches), output);
  std::ranges::transform(signature.targets, std::back_inserter(program.targets), operation);
  return program;
}

/// Calls and destroys a callback, which has nobody to throw to.
void call_safely(StepCallback& done, Result<Tensors> result, const WarningHandler& warn) {
  try {
    std::exchange(done, nullptr)(std::move(result));
  } catch (...) {
    if (warn) warn(Error::from_current_exception().at("a step's callback threw").what());
  }
}

}  // namespace

using detail::RuntimeAccess;
using detail::SessionState;

SessionState::SessionState(const Graph& graph, const SessionOptions& options)
    : graph_{graph},
      options_{options},
      runtime_{options.runtime ? *options.runtime : Runtime{}},
      persistence_{options},
      resources_{RuntimeAccess::state(runtime_), persistence_.seed()},
      environment_{RuntimeAccess::state(runtime_), resources_, options.batch_ops, options.check_numerics},
      executables_{options.max_cached_plans},
      steps_{options.max_steps_in_flight} {
  persistence_.require_same_model(GraphAccess::state(graph_).nodes());
  persistence_.restore_counters(resources_);
  catch_up();
}

void SessionState::adopt_input(const Node& node) {
  const auto [resource, is_new] = resources_.declare(node);
  require(is_new, "{} has the name of another queue or input", node.label());
  const auto threads = static_cast<int>(node.def.attrs.get_or<int64_t>("threads", 0));
  const IteratorOptions options{.seed = resources_.seed(),
                                .threads = threads > 0 ? threads : runtime_.threads(),
                                .on_warning = options_.on_warning};
  const auto dataset = [this, &node] { return GraphAccess::state(graph_).dataset(node.def.name); };
  resources_.start_input(resource.info,
                         {node.def.name, dataset, options, persistence_.take_bookmark(node)});
}

void SessionState::adopt(const Node& node, std::vector<const Node*>& initializers) {
  if (node.def.op == "InputQueue") return adopt_input(node);
  const bool is_variable = node.declares(ResourceInfo::Kind::variable);
  Tensor stored = is_variable ? persistence_.take_variable(node) : Tensor{};
  const auto contents =
      node.declares(ResourceInfo::Kind::queue) ? persistence_.take_queue(node) : std::nullopt;
  const auto [resource, is_new] = resources_.declare(node);
  if (contents && is_new) {
    resource.queue->send(QueueServer::Import{std::make_shared<QueueContents>(*contents)});
  }
  if (!is_variable) return;

  // One that is shared keeps the value that it has.
  std::optional<Fence> fence;
  if (!is_new)
    fence.emplace(std::vector{&*resource.variable}, Fence::Queues{}, Fence::Access::write);
  Tensor& value = resource.variable->cell.value;
  if (!value.has_value()) value = std::move(stored);
  const Node* initializer = GraphAccess::state(graph_).initializer_of(node);
  if (!value.has_value() && options_.initialize && initializer != nullptr &&
      !needs_the_caller(initializer)) {
    initializers.push_back(initializer);
  }
}

void SessionState::adopt_new_nodes() {
  const std::vector<const Node*> nodes = GraphAccess::state(graph_).nodes(adopted_nodes_);
  // One node's failure must not leave the others without their values.
  std::optional<Error> failure;
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      if (!failure) failure = Error::from_current_exception();
    }
  };
  std::unique_lock sharing{environment_.runtime.containers.adoption_mutex, std::defer_lock};
  if (std::ranges::any_of(nodes, is_in_container)) sharing.lock();
  std::vector<const Node*> initializers;
  for (const Node* node : nodes) {
    if (node->effect() == Effect::declares) attempt([&] { adopt(*node, initializers); });
  }
  // One at a time, in order, since one may read the variables before it.
  std::ranges::sort(initializers, {}, &Node::id);
  for (const Node* initializer : initializers) {
    attempt([&] { run(compile({{}, {}, {initializer}}, false), {}, {}, false); });
  }
  adopted_nodes_ += nodes.size();
  if (failure) throw Error{*failure};
}

void SessionState::catch_up() {
  const std::lock_guard lock{adoption_mutex_};
  adopt_new_nodes();
}

bool SessionState::has_new_resources() const {
  return std::ranges::any_of(GraphAccess::state(graph_).nodes(adopted_nodes_),
                             [](const Node* node) { return node->effect() == Effect::declares; });
}

Signature SessionState::signature_of(const Feeds& feeds, const Fetches& fetches,
                                     const Targets& targets) const {
  const auto edge = [&](const Output& output) {
    return Edge{&GraphAccess::node_in(graph_, output), output.port()};
  };
  Signature signature;
  for (const Feed& feed : feeds) signature.feeds.push_back(edge(feed.tensor));
  for (const Output& fetch : fetches) signature.fetches.push_back(edge(fetch));
  for (const Operation& target : targets)
    signature.targets.push_back(&GraphAccess::node_in(graph_, target));
  return signature;
}

std::shared_ptr<Executable> SessionState::compile(const Signature& signature, bool optimized) {
  const Program whole = program_of(graph_, signature);
  const Program program =
      optimized ? optimize_leaving_unused(whole, runtime_.evaluator()) : prune(whole);
  const PlanOptions options{environment_.runtime.device.name, options_.soft_placement,
                            options_.batch_ops};
  return std::make_shared<Executable>(Plan::compile(signature, program, resources_, options));
}

std::shared_ptr<Executable> SessionState::executable_for(const Signature& signature) {
  std::shared_ptr<Executable> executable = executables_.find(signature);
  if (executable) return executable;
  if (has_new_resources()) catch_up();
  return compile_and_keep(signature);
}

std::shared_ptr<Executable> SessionState::compile_and_keep(const Signature& signature) {
  // Folding would hide the node that makes a NaN of constants.
  auto executable = compile(signature, options_.optimize && !options_.check_numerics);
  executables_.add(executable);
  return executable;
}

Tensors SessionState::run(const Signature& signature, const Feeds& feeds,
                          const RunOptions& options) {
  return run(executable_for(signature), feeds, options);
}

Tensors SessionState::run(const std::shared_ptr<Executable>& executable, const Feeds& feeds,
                          const RunOptions& options, bool within_limit) {
  const auto step = std::make_shared<Step>(environment_, executable, feeds);
  const StepRegistry::Ticket ticket = steps_.admit(step, within_limit);
  Result<Tensors> result = step->run(options);
  steps_.dismiss(ticket);
  return std::move(result).value();
}

void SessionState::launch(const std::shared_ptr<Executable>& executable, const Feeds& feeds,
                          StepCallback& done, const RunOptions& options) {
  const auto step = std::make_shared<Step>(environment_, executable, feeds);
  const StepRegistry::Ticket ticket = steps_.admit(step);
  step->launch(options, [this, ticket, done = std::move(done)](Result<Tensors> result) mutable {
    call_safely(done, std::move(result), options_.on_warning);
    steps_.dismiss(ticket);
  });
}

void SessionState::run_async(const Feeds& feeds, const Fetches& fetches, const Targets& targets,
                             StepCallback done, const RunOptions& options) {
  try {
    const Signature signature = signature_of(feeds, fetches, targets);
    if (const auto executable = executables_.find(signature))
      return launch(executable, feeds, done, options);
    if (!has_new_resources()) return launch(compile_and_keep(signature), feeds, done, options);
    const StepRegistry::Ticket place = steps_.admit(nullptr);
    late_starter_.post([this, place, signature, feeds, done = std::move(done), options]() mutable {
      try {
        launch(executable_for(signature), feeds, done, options);
      } catch (...) {
        call_safely(done, Error::from_current_exception(), options_.on_warning);
      }
      steps_.dismiss(place);
    });
  } catch (...) {
    report_later(std::move(done), Error::from_current_exception());
  }
}

void SessionState::report_later(StepCallback done, const Error& error) {
  steps_.begin_refusal();
  environment_.runtime.device.lanes.post([this, done = std::move(done), error]() mutable {
    call_safely(done, error, options_.on_warning);
    steps_.end_refusal();
  });
}

Checkpoint SessionState::snapshot() {
  const std::lock_guard lock{adoption_mutex_};
  adopt_new_nodes();
  return persistence_.snapshot(resources_);
}

void SessionState::save(const SaveOptions& options) {
  const std::lock_guard lock{adoption_mutex_};
  adopt_new_nodes();
  persistence_.save(resources_, options);
}

void SessionState::close() {
  steps_.close();
  for (const auto& named : resources_.inputs()) named.second->stop();
  persistence_.close();
}

}  // namespace actorflow
