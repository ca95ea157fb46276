// The optimizers' updates. They are part of a step's commit, so all that could go wrong with one,
// an index out of range included, is found by its shape rule.
#include "ops/families/updates.hpp"

#include "ops/families/growing.hpp"
#include "ops/families/variables.hpp"
#include "ops/growing_layout.hpp"
#include "ops/node.hpp"

namespace actorflow {
namespace {

void check_scalar(const NodeView& node, size_t input) {
  const DType dtype = node.variable_type(0).dtype;
  require((node.dtype(input) == dtype || node.dtype(input) == DType::float32) &&
              node.shape(input).is_compatible_with({}),
          "input {} must be a {} scalar, not {} {}", input, dtype, node.dtype(input),
          node.shape(input));
}

/// The indices follow the gradient's rows.
void check_sparse_gradient(const NodeView& node, size_t input) {
  with_rank(node, input + 1, 1);
  require_rows_of_variable(node, input, input + 1);
  const int64_t rows = node.variable_type(0).shape[0];
  const auto indices = node.integers(input + 1);
  if (!indices || rows == any) return;
  for (const int64_t index : *indices) {
    require(index >= 0 && index < rows, "the index {} is out of range for a variable of {} rows",
            index, rows);
  }
}

/// `signature` has a letter for each input: a (v)ariable or slot, a (s)calar, the (g)radient, or
/// its (r)ows and their (i)ndices.
void check_inputs(const NodeView& node, std::string_view signature) {
  require_dtype(node.variable_type(0).dtype, domain::floating);
  for (size_t i = 1; i < signature.size(); ++i) {
    if (signature[i] == 'v') {
      require_fits_variable(node, node.variable_type(i).dtype, node.variable_type(i).shape);
    }
    if (signature[i] == 's') check_scalar(node, i);
    if (signature[i] == 'g') require_fits_variable(node, node.dtype(i), node.shape(i));
    if (signature[i] == 'r') check_sparse_gradient(node, i);
  }
}

/// The scalars are the learning rate, the penalties, and the rate's power.
void check_ftrl(const NodeView& node, std::string_view signature) {
  const auto known_or = [&](size_t input, double fallback) {
    const Tensor* value = node.value(input);
    return value == nullptr ? fallback : value->cast(DType::float64).item<double>();
  };
  const size_t rate = signature.find('s');
  const size_t power = signature.size() - 1;
  require(node.attrs().get_or("multiply_linear_by_lr", false) || known_or(rate, 1) > 0,
          "the learning rate must be above 0");
  for (size_t penalty = rate + 1; penalty < power; ++penalty) {
    require(known_or(penalty, 0) >= 0, "the l1 and l2 penalties cannot be negative");
  }
  require(known_or(power, 0) <= 0, "the learning rate's power cannot be positive");
}

struct UpdateRule {
  std::string name;
  std::string signature;
  bool has_sparse_form = true;

  std::string sparse_signature() const {
    require(has_sparse_form, "{} has no sparse form", name);
    return std::string{signature}.replace(signature.find('g'), 1, "ri");
  }
};

const std::vector<UpdateRule>& update_rules() {
  // The sparse forms of Adam and GradientDescent are not TensorFlow's.
  static const std::vector<UpdateRule> rules{
      {"AdaMax", "vvvsssssg", false}, {"Adadelta", "vvvsssg"}, {"Adagrad", "vvsg"},
      {"AdagradV2", "vvssg"},         {"Adam", "vvvssssssg"},  {"CenteredRMSProp", "vvvvssssg"},
      {"Ftrl", "vvvgssss"},           {"FtrlV2", "vvvgsssss"}, {"GradientDescent", "vsg"},
      {"KerasMomentum", "vvsgs"},     {"Momentum", "vvsgs"},   {"RMSProp", "vvvssssg"},
  };
  return rules;
}

const UpdateRule& rule_of(const NodeView& node) {
  const auto& name = node.attrs().get<std::string>("rule");
  const auto rule = std::ranges::find(update_rules(), name, &UpdateRule::name);
  require(rule != update_rules().end(), "there is no optimizer rule \"{}\"", name);
  return *rule;
}

void check_update(const NodeView& node, const UpdateRule& rule, std::string_view signature) {
  require(node.input_count() == signature.size(), "{} takes {} inputs, not {}", rule.name,
          signature.size(), node.input_count());
  check_inputs(node, signature);
  if (rule.name.starts_with("Ftrl")) check_ftrl(node, signature);
}

OpDef update_op(std::string_view prefix, const UpdateRule& rule, const std::string& signature) {
  return {std::string{prefix} + rule.name, signature.size(),
          [rule, signature](ShapeContext& c) { check_update(c, rule, signature); }, no_gradient,
          Effect::commits};
}

/// It takes the inputs of the update that it tries.
void trial_shape(ShapeContext& c) {
  const auto& form = c.attrs().get<std::string>("form");
  if (form == "keyed") return check_keyed_update(c);
  require(form == "dense" || form == "sparse", "the form must be dense, sparse or keyed");
  const UpdateRule& rule = rule_of(c);
  check_update(c, rule, form == "dense" ? rule.signature : rule.sparse_signature());
}

constexpr std::string_view dense_prefix = "ResourceApply";
constexpr std::string_view sparse_prefix = "ResourceSparseApply";

}  // namespace

void check_keyed_update(const NodeView& node) {
  const UpdateRule& rule = rule_of(node);
  const std::string signature = rule.sparse_signature();
  const size_t count = signature.size() + growing::index_variables.size();
  require(node.input_count() == count, "{} takes {} inputs, not {}", rule.name, count,
          node.input_count());
  check_growing_index(node);
  const size_t keys = signature.find('i');
  const int64_t units = check_growing_keys(node, keys);
  const Shape wanted{with_rank(node, keys, 1)[0], units};
  require(node.dtype(keys - 1) == DType::float32 && node.shape(keys - 1).is_compatible_with(wanted),
          "its values must be float32 {}, not {} {}", wanted, node.dtype(keys - 1),
          node.shape(keys - 1));
  const size_t slots = signature.rfind('v');
  require(node.attrs().get<std::vector<double>>("slot_values").size() == slots,
          "it needs a first value for each of {} slots", slots);
  for (size_t i = 1; i < signature.size(); ++i) {
    if (signature[i] == 's') check_scalar(node, i);
    if (signature[i] != 'v') continue;
    const TensorType slot = node.variable_type(i);
    require(slot.dtype == DType::float32 && slot.shape.rank() == 2 && slot.shape[1] == units,
            "a slot must be float32 {}, not {} {}", Shape{any, units}, slot.dtype, slot.shape);
  }
  if (rule.name.starts_with("Ftrl")) check_ftrl(node, signature);
}

std::vector<Operation> finite_update_checks(const Operation& training_step) {
  Graph graph = training_step.graph();
  std::vector<Operation> checks;
  for (const Node* node : ancestry({&GraphAccess::node(training_step)})) {
    const std::string& op = node->def.op;
    Attrs attrs = node->def.attrs;
    if (op == "GrowingApply") attrs.set("form", std::string{"keyed"});
    for (const std::string_view prefix : {dense_prefix, sparse_prefix}) {
      if (!op.starts_with(prefix)) continue;
      attrs.set("form", std::string{prefix == dense_prefix ? "dense" : "sparse"});
      attrs.set("rule", op.substr(prefix.size()));
    }
    if (!attrs.contains("form")) continue;
    Outputs inputs;
    for (const Edge input : node->inputs) inputs.push_back(output_of(graph, input));
    checks.push_back(graph.add("CheckUpdate", inputs, std::move(attrs)));
  }
  return checks;
}

std::vector<OpDef> update_ops() {
  std::vector<OpDef> ops{
      {"CheckUpdate", Arity::at_least(3), trial_shape, no_gradient, Effect::reads}};
  for (const UpdateRule& rule : update_rules()) {
    ops.push_back(update_op(dense_prefix, rule, rule.signature));
    if (rule.has_sparse_form)
      ops.push_back(update_op(sparse_prefix, rule, rule.sparse_signature()));
  }
  return ops;
}

}  // namespace actorflow
