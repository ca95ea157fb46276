// Variables are read and changed in place. The shape of one that has no value may be open, so
// kernels ask for the variable, which throws, before they rely on it.
#include "kernels/cpu/by_size.hpp"
#include "kernels/cpu/nested.hpp"
#include "kernels/cpu/variable_rows.hpp"
#include "kernels/invocation.hpp"

namespace actorflow::cpu {
namespace {

Kernel read(const KernelSetup& /*setup*/) {
  return [](KernelContext& c) { c.set_output(0, c.variable(0)); };
}

Kernel is_initialized(const KernelSetup& /*setup*/) {
  return [](KernelContext& c) { *c.out<bool>() = c.is_initialized(0); };
}

Kernel variable_shape(const KernelSetup& setup) {
  const Shape shape = setup.variable_type(0).shape;
  const Tensor sizes =
      Tensor::of<int64_t>({shape.begin(), shape.end()}, {std::max(shape.rank(), 0)});
  return [sizes = sizes.cast(setup.outputs()[0].dtype)](KernelContext& c) {
    c.variable(0);
    c.set_output(0, sizes);
  };
}

Kernel gather(const KernelSetup& setup) {
  const TensorType type = setup.variable_type(0);
  if (!type.shape.is_known()) return [](KernelContext& c) { c.variable(0); };
  const auto batch = setup.attrs().get_or<int64_t>("batch_dims", 0);
  const NestedOp lookup{setup,
                        "GatherV2",
                        {{type.dtype, type.shape},
                         {setup.dtype(1), setup.shape(1)},
                         constant_input(Tensor::scalar(batch))},
                        {{"batch_dims", batch}}};
  return [lookup](KernelContext& c) { c.set_output(0, lookup(c, c.variable(0), c.input(1))); };
}

Kernel assign(const KernelSetup& /*setup*/) {
  return [](KernelContext& c) { c.assign_variable(0, c.take_input(1)); };
}

/// Combines `count` elements of a variable with as many values.
using CombineLoop = void (*)(void* variable, const void* values, int64_t count);
using ChooseLoop = CombineLoop (*)(DType);

template <auto Combine, class TypeList>
CombineLoop combining(DType dtype) {
  return dispatch(TypeList{} + half_types, dtype, []<class T>() -> CombineLoop {
    return [](void* variable, const void* values, int64_t count) {
      using Wide = std::conditional_t<is_half_v<T>, float, T>;
      auto* to = static_cast<T*>(variable);
      const auto* from = static_cast<const T*>(values);
      for (int64_t i = 0; i < count; ++i) {
        to[i] = static_cast<T>(Combine(static_cast<Wide>(to[i]), static_cast<Wide>(from[i])));
      }
    };
  });
}

constexpr auto add = [](auto a, auto b) { return plus(a, b); };
constexpr auto subtract = [](auto a, auto b) { return minus(a, b); };
constexpr auto multiply = [](auto a, auto b) { return times(a, b); };
constexpr auto keep_larger = [](auto a, auto b) { return larger(a, b); };
constexpr auto keep_smaller = [](auto a, auto b) { return smaller(a, b); };
using Numbers = decltype(number_types);
using Reals = decltype(real_types);

CombineLoop replacing(DType dtype) {
  return dispatch_by_size(dtype, []<class T>() -> CombineLoop {
    return [](void* variable, const void* values, int64_t count) {
      std::copy_n(static_cast<const T*>(values), count, static_cast<T*>(variable));
    };
  });
}

KernelFactory accumulate(ChooseLoop choose) {
  return [choose](const KernelSetup& setup) -> Kernel {
    return [loop = choose(setup.dtype(1)), size = size_of(setup.dtype(1))](KernelContext& c) {
      auto* variable = static_cast<std::byte*>(c.mutable_variable(0));
      const auto* values = static_cast<const std::byte*>(c.input(1).data());
      c.parallel_for(c.input(1).size(), 1, [&](int64_t begin, int64_t end) {
        loop(variable + begin * size, values + begin * size, end - begin);
      });
    };
  };
}

Tensor repeated(KernelContext& c, const Tensor& scalar, int64_t count) {
  Tensor row = c.temporary(scalar.dtype(), {count});
  auto* elements = static_cast<std::byte*>(row.mutable_data());
  const CombineLoop copy = replacing(scalar.dtype());
  const size_t size = scalar.byte_size();
  for (int64_t i = 0; i < count; ++i) copy(elements + i * size, scalar.data(), 1);
  return row;
}

void scatter_rows(KernelContext& c, CombineLoop loop) {
  const RowIndices indices{c.input(1)};
  const int64_t rows = c.variable(0).shape()[0];
  for (int64_t i = 0; i < indices.size(); ++i) {
    require(indices[i] >= 0 && indices[i] < rows,
            "the index {} is out of range for a variable of {} rows", indices[i], rows);
  }
  const int64_t width = row_width(c.variable(0));
  if (indices.size() == 0 || width == 0) return;

  const bool is_scalar = c.input(2).shape().rank() == 0;
  const Tensor values = is_scalar ? repeated(c, c.input(2), width) : c.input(2);
  const size_t row_bytes = width * size_of(values.dtype());
  const auto* from = static_cast<const std::byte*>(values.data());
  auto* to = static_cast<std::byte*>(KernelAccess::mutable_rows(c, 0, c.input(1)));
  indices.for_each(c, width, [&](int64_t position, int64_t row) {
    loop(to + row * row_bytes, is_scalar ? from : from + position * row_bytes, width);
  });
}

KernelFactory scatter(ChooseLoop choose) {
  return [choose](const KernelSetup& setup) -> Kernel {
    return [loop = choose(setup.dtype(2))](KernelContext& c) { scatter_rows(c, loop); };
  };
}

}  // namespace

std::vector<KernelDef> variable_kernels() {
  return {
      {"ReadVariableOp", read},
      {"ResourceGather", gather},
      {"VarIsInitializedOp", is_initialized},
      {"VariableShape", variable_shape},
      {"AssignVariableOp", assign},
      {"AssignAddVariableOp", accumulate(combining<add, Numbers>)},
      {"AssignSubVariableOp", accumulate(combining<subtract, Numbers>)},
      {"ResourceScatterAdd", scatter(combining<add, Numbers>)},
      {"ResourceScatterMax", scatter(combining<keep_larger, Reals>)},
      {"ResourceScatterMin", scatter(combining<keep_smaller, Reals>)},
      {"ResourceScatterMul", scatter(combining<multiply, Numbers>)},
      {"ResourceScatterSub", scatter(combining<subtract, Numbers>)},
      {"ResourceScatterUpdate", scatter(replacing)},
  };
}

}  // namespace actorflow::cpu
