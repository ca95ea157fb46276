// The optimizers' updates. They are part of a step's commit, so all that could go wrong with one,
// an index out of range included, is found by its shape rule.
#include "ops/families/variables.hpp"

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
};

OpDef update_op(const std::string& name, const std::string& signature) {
  const auto rule = [signature, ftrl = name.find("Ftrl") != std::string::npos](ShapeContext& c) {
    check_inputs(c, signature);
    if (ftrl) check_ftrl(c, signature);
  };
  return {name, signature.size(), rule, no_gradient, Effect::commits};
}

}  // namespace

std::vector<OpDef> update_ops() {
  // The sparse forms of Adam and GradientDescent are not TensorFlow's.
  const std::vector<UpdateRule> rules{
      {"AdaMax", "vvvsssssg", false}, {"Adadelta", "vvvsssg"}, {"Adagrad", "vvsg"},
      {"AdagradV2", "vvssg"},         {"Adam", "vvvssssssg"},  {"CenteredRMSProp", "vvvvssssg"},
      {"Ftrl", "vvvgssss"},           {"FtrlV2", "vvvgsssss"}, {"GradientDescent", "vsg"},
      {"KerasMomentum", "vvsgs"},     {"Momentum", "vvsgs"},   {"RMSProp", "vvvssssg"},
  };
  std::vector<OpDef> ops;
  for (UpdateRule rule : rules) {
    ops.push_back(update_op("ResourceApply" + rule.name, rule.signature));
    if (!rule.has_sparse_form) continue;
    rule.signature.replace(rule.signature.find('g'), 1, "ri");
    ops.push_back(update_op("ResourceSparseApply" + rule.name, rule.signature));
  }
  return ops;
}

}  // namespace actorflow
