// Saving tensors to checkpoint folders, and restoring them, from inside a step.
#include "ops/families/family.hpp"

namespace actorflow {
namespace {

void require_strings(const NodeView& node, size_t input, const Shape& shape) {
  require(node.dtype(input) == DType::string && node.shape(input).is_compatible_with(shape),
          "input {} must be string {}, not {} {}", input, shape, node.dtype(input),
          node.shape(input));
}

/// Its inputs are the folder, the names and then the tensors.
void save_shape(ShapeContext& c) {
  require_strings(c, 0, {});
  require_strings(c, 1, {static_cast<int64_t>(c.input_count()) - 2});
  for (size_t i = 2; i < c.input_count(); ++i) require_dtype(c.dtype(i), domain::all);
}

void restore_shape(ShapeContext& c) {
  require_strings(c, 0, {});
  require_strings(c, 1, {});
  c.output(require_dtype(c.attrs().get<DType>("dt"), domain::all), Shape::unknown());
}

}  // namespace

std::vector<OpDef> file_ops() {
  constexpr OpTraits files{.uses_files = true};
  return {
      {"Restore", 2, restore_shape, no_gradient, Effect::local, files},
      {"Save", Arity::at_least(3), save_shape, no_gradient, Effect::writes, files},
  };
}

Operation save(const Output& folder, const std::map<std::string, Output>& tensors) {
  std::vector<std::string> names;
  Outputs inputs{folder, {}};
  for (const auto& [name, tensor] : tensors) {
    names.push_back(name);
    inputs.push_back(tensor);
  }
  inputs[1] = folder.graph().constant(Tensor::of(names));
  return folder.graph().add("Save", inputs);
}

Output restore(const Output& folder, std::string_view name, DType dtype) {
  return add_op("Restore", {folder, folder.graph().constant(std::string{name})}, {{"dt", dtype}});
}

}  // namespace actorflow
