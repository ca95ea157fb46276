#include "ops/loop_values.hpp"

#include <actorflow/control_flow.hpp>

#include "ops/families/family.hpp"
#include "ops/graph_state.hpp"
#include "ops/placement/scopes.hpp"

namespace actorflow {
namespace {

TensorName name_of(const Output& output) { return {output.operation().name(), output.port()}; }

Output add_def(const Graph& graph, NodeDef def) {
  apply_device_scopes(graph, def);
  return GraphAccess::operation(graph, *GraphAccess::state(graph).add({std::move(def)})).output();
}

}  // namespace

LoopValue::LoopValue(const Output& first, const Shape& invariant, const std::string& frame_name,
                     int64_t parallel_iterations) {
  require(first.shape().is_compatible_with(invariant),
          "the loop's value \"{}\" begins as {}, which is not {}", first.name(), first.shape(),
          invariant);
  const Output enter = add_op(
      "Enter", {first}, {{"frame_name", frame_name}, {"parallel_iterations", parallel_iterations}});
  detail::GraphState& state = GraphAccess::state(first.graph());
  const TensorName next{state.claim_name("NextIteration")};
  merged_ = add_def(first.graph(), {.name = state.claim_name("Merge"),
                                    .op = "Merge",
                                    .inputs = {name_of(enter), next},
                                    .attrs = {{attr::invariant, invariant}}});
}

Output LoopValue::fork(const Output& goes_on) {
  const auto scope = independent_scope(merged_.graph(), name_prefix(merged_.graph()));
  const Branches sides = switch_on(merged_, goes_on);
  at_exit_ = sides.if_false;
  return sides.if_true;
}

Output LoopValue::close(const Output& next, const Operation& pivot) const {
  const Graph graph = merged_.graph();
  GraphAccess::node_in(graph, next);
  add_def(graph, {.name = merged_.operation().def().inputs[1].node,
                  .op = "NextIteration",
                  .inputs = {name_of(next)},
                  .control_inputs = {pivot.name()}});
  const auto scope = independent_scope(graph, name_prefix(graph));
  return add_op("Exit", {at_exit_});
}

Graph::Scope pivot_scope(const Operation& pivot) {
  Scopes scopes = current_scopes(pivot.graph());
  scopes.control_inputs = {pivot.name()};
  return enter_scopes(pivot.graph(), std::move(scopes));
}

Output body_pivot(const Output& goes_on) {
  const auto scope = independent_scope(goes_on.graph(), name_prefix(goes_on.graph()));
  return identity(switch_on(goes_on, goes_on).if_true, "body");
}

}  // namespace actorflow
