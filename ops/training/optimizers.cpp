#include <actorflow/optimizers.hpp>

#include <unordered_set>

#include <actorflow/gradients.hpp>
#include <actorflow/layers.hpp>

#include "ops/add_variable.hpp"
#include "ops/families/growing.hpp"
#include "ops/families/variables.hpp"
#include "ops/node.hpp"
#include "ops/placement/scopes.hpp"

namespace actorflow {
namespace {

Graph graph_of(const Gradients& gradients) {
  require(!gradients.empty(), "an optimizer needs at least one gradient");
  return gradients.front().variable.graph();
}

void require_fraction(std::string_view name, double value) {
  require(value >= 0 && value < 1, "{} must be from 0 to below 1, not {}", name, value);
}

void require_positive(std::string_view name, double value) {
  require(value > 0, "{} must be above 0, not {}", name, value);
}

/// What scales a vector down to length `limit`, given half its squared length.
Output shrink_factor(const Output& half_squared_length, double limit) {
  return limit / maximum(sqrt(2 * half_squared_length), limit);
}

/// The same gradient, with one row for each distinct index.
SparseRows merged(const SparseRows& rows) {
  if (rows.indices.operation().def().op == "Unique" && rows.indices.port() == 0) return rows;
  // Where the rows are made, so that fewer travel.
  const auto place = placed_like(rows.values.graph(), *edge_of(rows.values).node);
  const Operation distinct = rows.indices.graph().add("Unique", {rows.indices});
  const Output indices = distinct.output(0);
  return {indices,
          add_op("UnsortedSegmentSum", {rows.values, distinct.output(1), size_of(indices)})};
}

/// Applies `change`, which must take 0 to 0, to the elements of a gradient that need not be zero.
void transform(VariableGradient& pair, const std::function<Output(const Output&)>& change) {
  const auto place = placed_like(pair.gradient.graph(), *edge_of(pair.gradient).node);
  if (const auto sparse = sparse_rows_of(pair.gradient)) {
    const SparseRows rows = merged(*sparse);
    pair.gradient = densify({rows.indices, change(rows.values)}, row_count(pair.variable.handle()));
  } else {
    pair.gradient = change(pair.gradient);
  }
}

/// Builds one optimizer's step: its counter and learning rate, and an update for each variable.
class StepBuilder {
 public:
  StepBuilder(std::string_view name, const Gradients& gradients, const LearningRate& rate,
              const Clipping& clipping)
      : graph_{graph_of(gradients)},
        scope_{graph_.name_scope(name)},
        gradients_{clip(gradients, clipping)},
        outside_{current_scopes(graph_)},
        place_{placed_with(gradients[0].variable)},
        counter_{graph_.variable("step", Tensor::scalar<int64_t>(0),
                                 {.slot_of = gradients[0].variable})},
        step_{cast(counter_, DType::float64)},
        rate_{rate.at(step_)} {}

  const Gradients& gradients() const { return gradients_; }
  /// The steps made before this one, and the learning rate, as float64.
  const Output& step() const { return step_; }
  const Output& rate() const { return rate_; }

  /// The handle of a new slot of `variable`, for the next `update`.
  Output slot(const Variable& variable, std::string_view name, double initial = 0) {
    const std::string prefix = name_prefix(graph_);
    const auto scope = independent_scope(graph_, prefix + variable.name() + "/");
    const auto place = placed_with(variable);
    Shape shape = variable.shape();
    if (is_growing(variable)) shape.set(0, 0);
    const Output value = nn::constant(initial)(graph_, variable.dtype(), shape);
    slot_values_.push_back(initial);
    return add_variable(graph_, name, {variable.dtype(), variable.shape()}, value,
                        {.slot_of = variable})
        .handle();
  }

  /// Adds the dense or the sparse op of `rule`, whose inputs are the variable's handle, `before`,
  /// the gradient and `after`.
  void update(const std::string& rule, const VariableGradient& pair,
              const std::vector<Operand>& before, const std::vector<Operand>& after = {},
              Attrs attrs = {}) {
    std::vector<Output> inputs{pair.variable.handle()};
    for (const Operand& operand : before) inputs.push_back(input_for(pair.variable, operand));
    std::optional<SparseRows> rows = sparse_rows_of(pair.gradient);
    const bool grows = is_growing(pair.variable);
    require(rows || !grows,
            "the growing table \"{}\" can be trained only through lookups that are outside loops "
            "and branches",
            pair.variable.name());
    // Plain descent is linear in the gradient, so it can take a repeated row in parts.
    if (rows && (grows || rule != "GradientDescent")) {
      const auto outside = enter_scopes(graph_, outside_);
      rows = merged(*rows);
    }
    inputs.push_back(input_for(pair.variable, rows ? rows->values : pair.gradient));
    if (rows) inputs.push_back(rows->indices);
    for (const Operand& operand : after) inputs.push_back(input_for(pair.variable, operand));
    const auto place = placed_with(pair.variable);
    const std::string op = (rows ? "ResourceSparseApply" : "ResourceApply") + rule;
    updates_.push_back(
        grows ? growing_apply(pair.variable, rule, inputs, slot_values_, std::move(attrs))
              : graph_.add(op, inputs, std::move(attrs)));
    slot_values_.clear();
  }

  Operation finish() {
    updates_.push_back(graph_.add("AssignAddVariableOp", {counter_.handle(), ones_like(counter_)},
                                  {{attr::commit, true}}));
    add_companions();
    const auto outside = enter_scopes(graph_, outside_);
    return group(updates_, "train");
  }

 private:
  /// Scalars are given the variable's dtype, but no less than float32: in bfloat16, a decay of
  /// 0.999 would be 1.
  Output input_for(const Variable& variable, const Operand& operand) {
    const DType scalar_type = variable.dtype() == DType::float64 ? DType::float64 : DType::float32;
    const Output input = operand.like(as(scalar_type, rate_));
    return input.dtype() == DType::float64 ? as(scalar_type, input) : input;
  }

  /// Casts each scalar once, however many variables use it.
  Output as(DType dtype, const Output& scalar) {
    Output& result = casts_[{edge_of(scalar), dtype}];
    if (!result) result = cast(scalar, dtype);
    return result;
  }

  /// The updates that layers asked to have made with any training step through them.
  void add_companions() {
    std::vector<const Node*> roots;
    for (const VariableGradient& pair : gradients_) roots.push_back(edge_of(pair.gradient).node);
    std::unordered_set<std::string_view> used;
    for (const Node* node : ancestry(roots)) used.insert(node->def.name);
    for (const Node* node : nodes_of(graph_)) {
      if (used.contains(node->def.attrs.get_or<std::string>(attr::trains_with, ""))) {
        updates_.push_back(GraphAccess::operation(graph_, *node));
      }
    }
  }

  Graph graph_;
  Graph::Scope scope_;
  Gradients gradients_;
  Scopes outside_;
  /// The arithmetic on the counter is done where that lives.
  Graph::Scope place_;
  Variable counter_;
  Output step_;
  Output rate_;
  std::map<std::pair<Edge, DType>, Output> casts_;
  std::vector<double> slot_values_;
  std::vector<Operation> updates_;
};

}  // namespace

Gradients compute_gradients(const Output& loss, const std::vector<Variable>& variables) {
  const std::vector<Variable> chosen =
      variables.empty() ? loss.graph().trainable_variables() : variables;
  const std::vector<Output> found = gradients(loss, {chosen.begin(), chosen.end()});
  Gradients pairs;
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (found[i]) pairs.push_back({chosen[i], found[i]});
  }
  require(!pairs.empty(), "no gradient leads from \"{}\" to a trainable variable", loss.name());
  return pairs;
}

Gradients clip(Gradients gradients, const Clipping& clipping) {
  require(clipping.value >= 0 && clipping.norm >= 0 && clipping.global_norm >= 0,
          "a limit on gradients cannot be negative");
  if (clipping.value == 0 && clipping.norm == 0 && clipping.global_norm == 0) return gradients;
  std::vector<Output> halves;
  for (VariableGradient& pair : gradients) {
    transform(pair, [&](Output x) {
      if (clipping.value > 0) x = clip(x, -clipping.value, clipping.value);
      if (clipping.norm > 0) x = x * shrink_factor(l2_loss(x), clipping.norm);
      if (clipping.global_norm > 0) halves.push_back(cast(l2_loss(x), DType::float64));
      return x;
    });
  }
  if (halves.empty()) return gradients;
  const Output factor = shrink_factor(add_n(halves), clipping.global_norm);
  for (VariableGradient& pair : gradients) {
    transform(pair, [&](const Output& x) { return x * cast(factor, x.dtype()); });
  }
  return gradients;
}

Operation Sgd::apply(const Gradients& gradients) const {
  StepBuilder step{"sgd", gradients, learning_rate, clipping};
  for (const VariableGradient& pair : step.gradients()) {
    step.update("GradientDescent", pair, {step.rate()});
  }
  return step.finish();
}

Operation Momentum::apply(const Gradients& gradients) const {
  require_fraction("momentum", momentum);
  StepBuilder step{"momentum", gradients, learning_rate, clipping};
  for (const VariableGradient& pair : step.gradients()) {
    step.update("Momentum", pair, {step.slot(pair.variable, "velocity"), step.rate()}, {momentum},
                {{"use_nesterov", nesterov}});
  }
  return step.finish();
}

Operation Adagrad::apply(const Gradients& gradients) const {
  require_positive("initial_accumulator", initial_accumulator);
  StepBuilder step{"adagrad", gradients, learning_rate, clipping};
  for (const VariableGradient& pair : step.gradients()) {
    step.update("Adagrad", pair,
                {step.slot(pair.variable, "accumulator", initial_accumulator), step.rate()});
  }
  return step.finish();
}

Operation RmsProp::apply(const Gradients& gradients) const {
  require_fraction("decay", decay);
  require_fraction("momentum", momentum);
  require_positive("epsilon", epsilon);
  StepBuilder step{"rmsprop", gradients, learning_rate, clipping};
  for (const VariableGradient& pair : step.gradients()) {
    step.update("RMSProp", pair,
                {step.slot(pair.variable, "mean_square"), step.slot(pair.variable, "velocity"),
                 step.rate(), decay, momentum, epsilon});
  }
  return step.finish();
}

Operation Adam::apply(const Gradients& gradients) const {
  require_fraction("beta1", beta1);
  require_fraction("beta2", beta2);
  require_positive("epsilon", epsilon);
  StepBuilder step{"adam", gradients, learning_rate, clipping};
  const Output count = step.step() + 1;
  const Output beta1_power = pow(beta1, count);
  const Output beta2_power = pow(beta2, count);
  for (const VariableGradient& pair : step.gradients()) {
    step.update("Adam", pair,
                {step.slot(pair.variable, "m"), step.slot(pair.variable, "v"), beta1_power,
                 beta2_power, step.rate(), beta1, beta2, epsilon});
  }
  return step.finish();
}

Operation Ftrl::apply(const Gradients& gradients) const {
  require_positive("initial_accumulator", initial_accumulator);
  StepBuilder step{"ftrl", gradients, learning_rate, clipping};
  for (const VariableGradient& pair : step.gradients()) {
    // At a steady rate the op's two forms agree, but only this one lets a schedule reach 0.
    step.update("Ftrl", pair,
                {step.slot(pair.variable, "accumulator", initial_accumulator),
                 step.slot(pair.variable, "linear")},
                {step.rate(), l1, l2, learning_rate_power}, {{"multiply_linear_by_lr", true}});
  }
  return step.finish();
}

}  // namespace actorflow
