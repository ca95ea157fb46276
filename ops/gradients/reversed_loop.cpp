#include "ops/gradients/reversed_loop.hpp"

#include "ops/families/family.hpp"
#include "ops/graph_state.hpp"

namespace actorflow {
namespace {

const Frame* frame_of(const Output& x) { return edge_of(x).node->output_frame; }

Graph::Scope scope_without_controls(const Graph& graph) {
  return independent_scope(graph, name_prefix(graph));
}

/// Live when `enter` is about to run.
Output copy_of_entry(Graph& graph, const Node& enter) {
  const auto bare = scope_without_controls(graph);
  std::vector<Operation> controls;
  for (const Node* control : enter.control_inputs) {
    controls.push_back(GraphAccess::operation(graph, *control));
  }
  const auto scope = graph.control_dependencies(controls);
  return identity(output_of(graph, enter.inputs[0]), "forward_begin");
}

}  // namespace

const Node& ReversedLoop::merge_of(const Node& exit) {
  const Edge side = exit.inputs[0];
  const Node& fork = *side.node;
  if (fork.def.op != "Switch" || side.port != 0 || !fork.inputs[0].node->merges_loop ||
      fork.inputs[0].node->inputs[0].node->def.op != "Enter" ||
      fork.inputs[1].node->def.op != "LoopCond") {
    fail(ErrorCode::unimplemented, "{} must come from a Switch of a Merge by a LoopCond",
         exit.label());
  }
  return *fork.inputs[0].node;
}

const Node& ReversedLoop::condition_of(const FrameLayout::Contents& loop) {
  merge_of(*loop.exits.at(0));
  return *loop.exits[0]->inputs[0].node->inputs[1].node;
}

ReversedLoop::ReversedLoop(Graph graph, const FrameLayout::Contents& forward, ReversedLoop* outer,
                           const Outputs& firsts, const std::vector<Shape>& shapes)
    : graph_{std::move(graph)},
      forward_{forward.exits.at(0)->frame},
      outer_{outer},
      frame_name_{name_prefix(graph_)},
      forward_begin_{copy_of_entry(graph_, *merge_of(*forward.exits[0]).inputs[0].node)},
      forward_goes_on_{output_of(graph_, {&condition_of(forward), 0})},
      forward_pivot_{body_pivot(forward_goes_on_)} {
  Outputs entering = firsts;
  {
    const auto scope = scope_without_controls(graph_);
    LoopValue counter = add_forward_value(graph_.constant(int64_t{0}));
    forward_index_ = counter.fork(forward_goes_on_);
    entering.push_back(counter.close(forward_index_ + 1, forward_pivot_));
  }
  for (Output& value : entering) value = outer_ != nullptr ? outer_->relay(value) : value;
  begin_ = graph_.add("IdentityN", entering, {}, "begin");

  const auto scope = scope_without_controls(graph_);
  LoopValue remaining{begin_.output(firsts.size()), {}, frame_name_, forward_->parallel_iterations};
  goes_on_ = add_op("LoopCond", {remaining.merged() > 0});
  pivot_ = body_pivot(goes_on_);
  index_ = remaining.fork(goes_on_) - 1;
  remaining.close(index_, pivot_);
  for (size_t i = 0; i < firsts.size(); ++i) add_value(begin_.output(i), shapes[i]);
}

LoopValue ReversedLoop::add_forward_value(const Output& first) const {
  const auto outside = pivot_scope(forward_begin_);
  return {first, {}, forward_->name, forward_->parallel_iterations};
}

Output ReversedLoop::add_value(const Output& first, const Shape& shape) {
  const auto outside = pivot_scope(begin_);
  values_.emplace_back(first, shape, frame_name_, forward_->parallel_iterations);
  return current_.emplace_back(values_.back().fork(goes_on_));
}

Outputs ReversedLoop::close(const Outputs& next) const {
  Outputs last;
  for (size_t i = 0; i < values_.size(); ++i) last.push_back(values_[i].close(next.at(i), pivot_));
  return last;
}

bool ReversedLoop::is_reversed(const Frame* frame) const {
  return frame == forward_ || (outer_ != nullptr && outer_->is_reversed(frame));
}

Output ReversedLoop::relay(const Output& x) {
  Edge edge = edge_of(x);
  // What is the same in every iteration needs no list.
  while (is_reversed(edge.node->output_frame) && !edge.node->inputs.empty() &&
         (is_constant_enter(*edge.node) || edge.info().resource)) {
    const bool by_port = edge.node->def.op == "IdentityN" || edge.node->def.op == "CallResults";
    edge = edge.node->inputs[by_port ? edge.port : 0];
  }
  const Output source = output_of(graph_, edge);
  if (!is_reversed(frame_of(source))) return source;
  if (edge.node->def.op == "Const") return graph_.constant(edge.info().value);
  return frame_of(source) == forward_ ? recall(source) : outer_->relay(source);
}

Output ReversedLoop::recall(const Output& x) {
  const Edge edge = edge_of(x);
  if (const auto known = recalled_.find(edge); known != recalled_.end()) return known->second;
  const auto scope = scope_without_controls(graph_);
  LoopValue history = add_forward_value(graph_.add("EmptyHistory").output());
  const Output longer =
      add_op("RecordIteration", {history.fork(forward_goes_on_), forward_index_, x});
  Output whole = history.close(longer, forward_pivot_);
  if (outer_ != nullptr) whole = outer_->relay(whole);
  Attrs type{{"dtype", x.dtype()}, {"shape", x.shape()}};
  if (edge.info().sizes) type.set("sizes", *edge.info().sizes);
  return recalled_[edge] = add_op("RecallIteration", {whole, index_}, type);
}

Graph::Scope ReversedLoop::body_scope() {
  Scopes scopes = current_scopes(graph_);
  scopes.control_inputs.clear();
  // A node of forward tensors alone stays in the forward loop, which may spare a list of large
  // ones.
  scopes.adapt_inputs = [this](Outputs& inputs) {
    const auto is_apart = [&](const Output& x) {
      return is_reversed(frame_of(x)) && std::ranges::any_of(inputs, [&](const Output& other) {
               return !is_within(frame_of(x), frame_of(other)) &&
                      !is_within(frame_of(other), frame_of(x));
             });
    };
    if (std::ranges::none_of(inputs, is_apart)) return;
    for (Output& input : inputs) input = relay(input);
  };
  return enter_scopes(graph_, std::move(scopes));
}

}  // namespace actorflow
