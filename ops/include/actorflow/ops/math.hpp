// Arithmetic, comparisons, reductions and matrix products. Two operands broadcast as in NumPy.
#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

Output operator+(const Operand& a, const Operand& b);
Output operator-(const Operand& a, const Operand& b);
Output operator*(const Operand& a, const Operand& b);
/// For floating-point and complex numbers; integers have `floor_div`.
Output operator/(const Operand& a, const Operand& b);
Output operator-(const Output& x);
/// Zero where `b` is zero.
Output divide_no_nan(const Operand& a, const Operand& b);
Output floor_div(const Operand& a, const Operand& b);
/// Has the sign of `b`.
Output floor_mod(const Operand& a, const Operand& b);
Output pow(const Operand& base, const Operand& exponent);
Output maximum(const Operand& a, const Operand& b);
Output minimum(const Operand& a, const Operand& b);
Output squared_difference(const Operand& a, const Operand& b);
Output clip(const Output& x, const Operand& low, const Operand& high);
/// The sum of tensors of one shape.
Output add_n(const std::vector<Output>& terms);

Output abs(const Output& x);
Output sign(const Output& x);
Output floor(const Output& x);
Output square(const Output& x);
Output sqrt(const Output& x);
Output rsqrt(const Output& x);
Output reciprocal(const Output& x);
Output exp(const Output& x);
Output log(const Output& x);
Output log1p(const Output& x);
Output sin(const Output& x);
Output cos(const Output& x);
Output tanh(const Output& x);
Output sigmoid(const Output& x);

Output equal(const Operand& a, const Operand& b);
Output not_equal(const Operand& a, const Operand& b);
Output operator<(const Operand& a, const Operand& b);
Output operator<=(const Operand& a, const Operand& b);
Output operator>(const Operand& a, const Operand& b);
Output operator>=(const Operand& a, const Operand& b);
Output logical_and(const Output& a, const Output& b);
Output logical_or(const Output& a, const Output& b);
Output logical_not(const Output& x);
/// Elements of `a` where `condition` holds, and of `b` elsewhere.
Output select(const Output& condition, const Operand& a, const Operand& b);
Output cast(const Output& x, DType dtype);

/// Negative axes count from the end.
using Axes = std::vector<int64_t>;

/// Over all axes.
Output sum(const Output& x);
Output mean(const Output& x);
Output max(const Output& x);
Output min(const Output& x);
/// Over `axes`, which `keep_dims` leaves in place with size 1.
Output sum(const Output& x, const Axes& axes, bool keep_dims = false);
Output mean(const Output& x, const Axes& axes, bool keep_dims = false);
Output max(const Output& x, const Axes& axes, bool keep_dims = false);
Output min(const Output& x, const Axes& axes, bool keep_dims = false);
/// The first position of the largest or smallest element, as int64.
Output argmax(const Output& x, int64_t axis);
Output argmin(const Output& x, int64_t axis);

struct MatMulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
};
Output matmul(const Output& a, const Output& b, const MatMulOptions& options = {});

}  // namespace actorflow
