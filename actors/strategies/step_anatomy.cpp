#include "actors/strategies/step_anatomy.hpp"

#include <actorflow/gradients.hpp>
#include <actorflow/ops.hpp>

#include "ops/graph_state.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

const ResourceInfo* as_variable(const ValueInfo& info) {
  const bool is_variable = info.resource && info.resource->kind == ResourceInfo::Kind::variable;
  return is_variable ? info.resource.get() : nullptr;
}

const Node* find_dequeue(const TrainingModel& model) {
  require(!model.batch.empty(), "a strategy needs the model's batch");
  const Node& node = GraphAccess::node_in(model.loss.graph(), model.batch[0]);
  require(node.def.op == "QueueDequeueV2" && node.inputs[0].node->def.op == "InputQueue" &&
              node.frame == nullptr,
          "the batch must be what Input::next gave, but it is from {}", node.label());
  return &node;
}

/// Passes each gradient through a node of its own, where a copy can be given another.
Gradients marked_gradients(const Output& loss, std::vector<Contribution>& contributions) {
  Gradients gradients = compute_gradients(loss);
  const auto scope = independent_scope(loss.graph(), "_gradient/");
  for (auto& [variable, gradient] : gradients) {
    Contribution& contribution = contributions.emplace_back();
    contribution.variable = as_variable(edge_of(variable.handle()).info());
    if (const std::optional<SparseRows> sparse = sparse_rows_of(gradient)) {
      const SparseRows marked{identity(sparse->indices), identity(sparse->values)};
      contribution.rows = Inlet{edge_of(marked.indices).node};
      contribution.values = {edge_of(marked.values).node};
      // The count of rows must not depend on the batch, or the update would too.
      const Shape& shape = variable.shape();
      Graph graph = loss.graph();
      gradient = densify(marked, shape[0] != any ? graph.constant(shape[0])
                                                 : strided_slice(variable_shape(variable), {0}));
    } else {
      gradient = identity(gradient);
      contribution.values = {edge_of(gradient).node};
    }
  }
  return gradients;
}

/// A group would only make its devices wait for each other.
void add_ungrouped(const Node& target, NodeList& targets) {
  if (target.def.op != "NoOp") return targets.push_back(&target);
  for (const Node* member : target.control_inputs) add_ungrouped(*member, targets);
}

bool can_take_a_mean(const Node& node) {
  const std::string& op = node.def.op;
  return (op == "AssignVariableOp" || op == "AssignAddVariableOp" || op == "AssignSubVariableOp") &&
         node.frame == nullptr && !node.may_be_dead && is_floating(node.inputs[1].info().dtype);
}

class Dissection {
 public:
  Dissection(StepAnatomy& step, NodeList targets) : step_{step}, targets_{std::move(targets)} {
    for (const Contribution& contribution : step.contributions) {
      cuts_.insert(contribution.values);
      if (contribution.rows) cuts_.insert(*contribution.rows);
    }
  }

  void run() {
    const NodeList all = ancestry(targets_);
    const NodeList before_gradients = ancestry(results());
    NodeList assignments;
    for (const Node* node : all) {
      if (!can_take_a_mean(*node) ||
          std::ranges::binary_search(before_gradients, node->id, {}, &Node::id))
        continue;
      assignments.push_back(node);
      cuts_.insert({node, 1});
    }
    find_varying(all);
    for (const Node* node : assignments) {
      if (step_.varying.contains(node->inputs[1].node)) {
        step_.contributions.push_back({variable_tied_to(*node), {node, 1}});
      } else {
        cuts_.erase({node, 1});
      }
    }
    find_update();
    find_compute();
  }

 private:
  NodeList results() const {
    NodeList nodes{step_.loss.node, step_.dequeue};
    for (const Inlet& cut : cuts_) nodes.push_back(cut.source().node);
    return nodes;
  }

  bool follows_varying(const Node& node) const {
    const auto varies = [&](const Node* source) { return step_.varying.contains(source); };
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (varies(node.inputs[i].node) && !cuts_.contains({&node, i})) return true;
    }
    const bool only_waits = node.def.op == "NoOp" || cuts_.contains({&node, 1});
    return varies(node.back_edge) ||
           (!only_waits && std::ranges::any_of(node.control_inputs, varies));
  }

  /// It goes round again for the sake of loops.
  void find_varying(const NodeList& nodes) {
    step_.varying = {step_.dequeue};
    for (size_t known = 0; std::exchange(known, step_.varying.size()) < step_.varying.size();) {
      for (const Node* node : nodes) {
        if (follows_varying(*node)) step_.varying.insert(node);
      }
    }
  }

  void find_update() {
    for (const Node* target : targets_) {
      if (!step_.varying.contains(target)) step_.update_targets.push_back(target);
    }
    std::unordered_set<const Node*> seen;
    for (NodeList open = targets_; !open.empty();) {
      const Node* node = open.back();
      open.pop_back();
      if (node == nullptr || !seen.insert(node).second) continue;
      const bool varies = step_.varying.contains(node);
      (varies ? step_.replica_targets : step_.update).push_back(node);
      if (varies) continue;
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        if (!cuts_.contains({node, i})) open.push_back(node->inputs[i].node);
      }
      open.insert(open.end(), node->control_inputs.begin(), node->control_inputs.end());
      open.push_back(node->back_edge);
    }
    step_.update = as_set(std::move(step_.update));
  }

  void find_compute() {
    NodeList roots = results();
    roots.insert(roots.end(), step_.replica_targets.begin(), step_.replica_targets.end());
    step_.compute = ancestry(roots);
    for (const Node* node : step_.compute) {
      require(!cuts_.contains({node, 0}) && !cuts_.contains({node, 1}),
              "a strategy cannot run a node that needs both the batch and the update, as one "
              "after {} does",
              node->label());
      if (changes_variable(*node)) step_.changed_by_replicas.insert(variable_tied_to(*node)->name);
    }
  }

  StepAnatomy& step_;
  NodeList targets_;
  std::set<Inlet> cuts_;
};

}  // namespace

StepAnatomy StepAnatomy::of(const TrainingModel& model) {
  require(model.optimizer != nullptr, "a strategy needs an optimizer");
  require(model.loss.shape().is_compatible_with({}),
          "the loss must be the mean over the batch, but \"{}\" is {}", model.loss.name(),
          model.loss.shape());
  StepAnatomy step{model.loss.graph(), find_dequeue(model), edge_of(model.loss)};
  for (const Output& tensor : model.fed) step.fed.insert(&GraphAccess::node_in(step.graph, tensor));
  const Operation train = model.optimizer(marked_gradients(model.loss, step.contributions));
  NodeList targets;
  add_ungrouped(GraphAccess::node_in(step.graph, train), targets);
  for (const Operation& update : model.updates)
    add_ungrouped(GraphAccess::node_in(step.graph, update), targets);
  Dissection{step, as_set(std::move(targets))}.run();
  return step;
}

Dataset StepAnatomy::global_batches() const {
  const std::string& input = dequeue->inputs[0].node->def.name;
  auto stage = GraphAccess::state(graph).dataset(input);
  require(stage != nullptr, "the input \"{}\" has no dataset: use Input::bind", input);
  return Dataset{std::move(stage)};
}

bool StepAnatomy::is_shared(const Node& node) const {
  const bool is_plain_read = node.def.op == "ReadVariableOp" && node.control_inputs.empty() &&
                             node.inputs[0].node->effect() == Effect::declares;
  return is_plain_read || node.effect() == Effect::declares ||
         node.def.op.starts_with("Placeholder") || fed.contains(&node);
}

const ResourceInfo* variable_tied_to(const Node& node) {
  const bool gives_handles =
      !node.outputs.empty() && std::ranges::all_of(node.outputs, [&](const ValueInfo& output) {
        return as_variable(output) != nullptr && output.resource == node.outputs[0].resource;
      });
  if (gives_handles) return as_variable(node.outputs[0]);
  const Effect effect = node.effect();
  if (effect != Effect::reads && effect != Effect::writes && effect != Effect::commits)
    return nullptr;
  for (const Edge input : node.inputs) {
    if (const ResourceInfo* variable = as_variable(input.info())) return variable;
  }
  return nullptr;
}

bool changes_variable(const Node& node) {
  return (node.effect() == Effect::writes || node.effect() == Effect::commits) &&
         variable_tied_to(node) != nullptr;
}

}  // namespace actorflow
