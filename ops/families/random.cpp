// Random tensors.
#include "ops/families/family.hpp"

namespace actorflow {
namespace {

void random_shape(ShapeContext& c) {
  c.output(require_dtype(c.attrs().get<DType>("dtype"), domain::floating), exact_sizes(c, 0));
}

}  // namespace

std::vector<OpDef> random_ops() {
  return {
      {"RandomStandardNormal", 1, random_shape, no_gradient, Effect::random},
      {"RandomUniform", 1, random_shape, no_gradient, Effect::random},
      {"TruncatedNormal", 1, random_shape, no_gradient, Effect::random},
  };
}

Output random_uniform(const Output& sizes, DType dtype) {
  return add_op("RandomUniform", {sizes}, {{"dtype", dtype}});
}
Output random_normal(const Output& sizes, DType dtype) {
  return add_op("RandomStandardNormal", {sizes}, {{"dtype", dtype}});
}
Output truncated_normal(const Output& sizes, DType dtype) {
  return add_op("TruncatedNormal", {sizes}, {{"dtype", dtype}});
}

}  // namespace actorflow
