#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

std::vector<Rows (*)()>& parts() {
  static std::vector<Rows (*)()> all;
  return all;
}

}  // namespace

TablePart::TablePart(std::initializer_list<Rows (*)()> groups) {
  parts().insert(parts().end(), groups);
}

Rows op_table() {
  Rows table;
  for (const auto part : parts()) std::ranges::move(part(), std::back_inserter(table));
  return table;
}

Tensor reals(const std::vector<double>& values) { return Tensor::of(values); }
Tensor reals(const std::vector<double>& values, const Shape& shape) {
  return Tensor::of(values, shape);
}
Tensor real(double value) { return Tensor::scalar(value); }
Tensor ints(const std::vector<int32_t>& values) { return Tensor::of(values); }
Tensor bools(const std::vector<bool>& values) { return Tensor::of(values); }

Tensor matrix() { return reals({1, 2, 3, 4, 5, 6}, {2, 3}); }
Tensor image() { return reals({1, 2, 3, 4, 5, 6, 7, 8, 9}, {1, 3, 3, 1}); }

Operation add(const std::string& op, const Outputs& inputs, const Attrs& attrs) {
  return inputs[0].graph().add(op, inputs, attrs);
}

Build raw(const std::string& op, const Attrs& attrs, size_t port) {
  return [=](In x) { return add(op, x, attrs).output(port); };
}

Output after(const Operation& operation, const std::function<Output()>& build) {
  const auto scope = operation.graph().control_dependencies({operation});
  return build();
}

OpRow unary(const std::string& op, Output (*build)(const Output&), double (*reference)(double),
            double low) {
  const Tensor x = random_tensor({3, 7}, 1, low, 2);
  std::vector<double> y = as_doubles(x);
  for (double& value : y) value = reference(value);
  return {op, {x}, [build](In in) { return build(in[0]); }, reals(y, x.shape())};
}

}  // namespace actorflow::test
