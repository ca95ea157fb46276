#include <actorflow/control_flow.hpp>
#include <actorflow/layers.hpp>

#include "ops/families/family.hpp"
#include "ops/node.hpp"

namespace actorflow::nn {
namespace {

constexpr int64_t gate_count = 4;

void require_sequences(const Output& x, const Lstm& layer) {
  require(layer.units > 0 && layer.units <= INT32_MAX, "{} cannot have {} units", layer.name,
          layer.units);
  require(is_floating(x.dtype()) && x.shape().rank() == 3 && x.shape()[2] != any,
          "{} needs floating-point [batch, time, inputs] whose last size is known, but \"{}\" is "
          "{} {}",
          layer.name, x.name(), x.dtype(), x.shape());
}

/// So that it begins by remembering.
Output bias_with_open_forget_gate(const Graph& graph, DType dtype, const Shape& shape) {
  const Shape gate{shape[0] / gate_count};
  const Output closed = zeros()(graph, dtype, gate);
  return concat({closed, constant(1)(graph, dtype, gate), closed, closed}, 0);
}

}  // namespace

Output Lstm::operator()(const Output& x) { return (*this)(x, zero_state(x)).sequence; }

Lstm::State Lstm::zero_state(const Output& x) const {
  require_sequences(x, *this);
  const Output batch = slice(shape_of(x), {0}, {1});
  const Output zero = x.graph().constant(Tensor{x.dtype(), {}});
  const Output state = fill(concat({batch, index_list(x, {units})}, 0), zero);
  return {state, state};
}

Lstm::Result Lstm::operator()(const Output& x, const State& first) {
  require_sequences(x, *this);
  Graph graph = x.graph();
  const auto scope = graph.name_scope(name);
  if (!kernel) {
    const auto outside = independent_scope(graph, name_prefix(graph));
    const int64_t width = gate_count * units;
    kernel = graph.variable("kernel", initializer(graph, x.dtype(), {x.shape()[2], width}));
    recurrent_kernel =
        graph.variable("recurrent_kernel", initializer(graph, x.dtype(), {units, width}));
    bias = graph.variable("bias", bias_with_open_forget_gate(graph, x.dtype(), {width}));
  }

  // The inputs' share of the gates is one large product, ahead of the loop.
  Dense project{.units = gate_count * units, .name = "inputs", .kernel = kernel, .bias = bias};
  const Output shares = project(transpose(x, {1, 0, 2}));
  const auto step = [&](const Outputs& state, const Outputs& rows) {
    const Outputs gates = split(rows[0] + matmul(state[0], recurrent_kernel), gate_count, 1);
    const Output cell = sigmoid(gates[1]) * state[1] + sigmoid(gates[0]) * tanh(gates[2]);
    const Output hidden = sigmoid(gates[3]) * tanh(cell);
    return Scan{{hidden, cell}, {hidden}};
  };
  const Shape state_shape{x.shape()[0], units};
  const Scan all = scan({first.hidden, first.cell}, {shares}, step,
                        {.shapes = {state_shape, state_shape}, .name = "time"});
  return {transpose(all.outputs[0], {1, 0, 2}), {all.state[0], all.state[1]}};
}

}  // namespace actorflow::nn
