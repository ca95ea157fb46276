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
/// Zero where `b` is zero.
Output multiply_no_nan(const Operand& a, const Operand& b);
/// `x / y`, `x * log(y)` and `x * log1p(y)`, but zero where `x` is zero.
Output xdivy(const Operand& x, const Operand& y);
Output xlogy(const Operand& x, const Operand& y);
Output xlog1py(const Operand& x, const Operand& y);
Output floor_div(const Operand& a, const Operand& b);
/// Has the sign of `b`.
Output floor_mod(const Operand& a, const Operand& b);
/// Rounds towards zero.
Output truncate_div(const Operand& a, const Operand& b);
/// Has the sign of `a`.
Output truncate_mod(const Operand& a, const Operand& b);
Output atan2(const Operand& y, const Operand& x);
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
Output ceil(const Output& x);
/// Halves go to the even neighbour.
Output round(const Output& x);
Output square(const Output& x);
Output sqrt(const Output& x);
Output rsqrt(const Output& x);
Output reciprocal(const Output& x);
Output exp(const Output& x);
Output expm1(const Output& x);
Output log(const Output& x);
Output log1p(const Output& x);
Output sin(const Output& x);
Output cos(const Output& x);
Output tan(const Output& x);
Output asin(const Output& x);
Output acos(const Output& x);
Output atan(const Output& x);
Output sinh(const Output& x);
Output cosh(const Output& x);
Output tanh(const Output& x);
Output asinh(const Output& x);
Output acosh(const Output& x);
Output atanh(const Output& x);
Output sigmoid(const Output& x);
Output erf(const Output& x);
Output erfc(const Output& x);
Output lgamma(const Output& x);
Output digamma(const Output& x);
Output is_nan(const Output& x);
Output is_inf(const Output& x);
Output is_finite(const Output& x);

Output make_complex(const Operand& real, const Operand& imaginary);
Output real_part(const Output& x);
Output imaginary_part(const Output& x);
Output angle(const Output& x);
Output conjugate(const Output& x);

Output bitwise_and(const Operand& a, const Operand& b);
Output bitwise_or(const Operand& a, const Operand& b);
Output bitwise_xor(const Operand& a, const Operand& b);
Output bitwise_not(const Output& x);
/// The distance is held between 0 and one less than the dtype's bits.
Output shift_left(const Operand& x, const Operand& distance);
Output shift_right(const Operand& x, const Operand& distance);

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
/// Whole rows of `a` or `b`, which have one shape, by a list of conditions.
Output select_rows(const Output& condition, const Output& a, const Output& b);
Output cast(const Output& x, DType dtype);

/// Negative axes count from the end.
using Axes = std::vector<int64_t>;

/// Over all axes.
Output sum(const Output& x);
Output mean(const Output& x);
Output max(const Output& x);
Output min(const Output& x);
Output product(const Output& x);
Output all_true(const Output& x);
Output any_true(const Output& x);
/// Over `axes`, which `keep_dims` leaves in place with size 1.
Output sum(const Output& x, const Axes& axes, bool keep_dims = false);
Output mean(const Output& x, const Axes& axes, bool keep_dims = false);
Output max(const Output& x, const Axes& axes, bool keep_dims = false);
Output min(const Output& x, const Axes& axes, bool keep_dims = false);
Output product(const Output& x, const Axes& axes, bool keep_dims = false);
Output all_true(const Output& x, const Axes& axes, bool keep_dims = false);
Output any_true(const Output& x, const Axes& axes, bool keep_dims = false);
/// The first position of the largest or smallest element, as int64.
Output argmax(const Output& x, int64_t axis);
Output argmin(const Output& x, int64_t axis);

struct CumulativeOptions {
  /// Whether each result leaves out its own element.
  bool exclusive = false;
  bool reverse = false;
};
Output cumsum(const Output& x, int64_t axis = 0, const CumulativeOptions& options = {});
Output cumprod(const Output& x, int64_t axis = 0, const CumulativeOptions& options = {});

/// Row `i` of the result reduces the rows of `x` whose id is `i`. The ids must be sorted. An empty
/// segment gives 0, or 1 for a product.
Output segment_sum(const Output& x, const Output& ids);
Output segment_mean(const Output& x, const Output& ids);
Output segment_max(const Output& x, const Output& ids);
Output segment_min(const Output& x, const Output& ids);
Output segment_product(const Output& x, const Output& ids);
/// Likewise for the rows `indices` of `x`. The gradient is sparse.
Output sparse_segment_sum(const Output& x, const Output& indices, const Output& ids);
Output sparse_segment_mean(const Output& x, const Output& indices, const Output& ids);
/// The sum over the square root of the number of rows.
Output sparse_segment_sqrt_n(const Output& x, const Output& indices, const Output& ids);
/// Into `count` rows, for ids in any order, whose shape begins that of `x`. A negative id is left
/// out. An empty segment's maximum is the dtype's lowest number, and its minimum the highest.
Output unsorted_segment_sum(const Output& x, const Output& ids, const Operand& count);
Output unsorted_segment_max(const Output& x, const Output& ids, const Operand& count);
Output unsorted_segment_min(const Output& x, const Output& ids, const Operand& count);
Output unsorted_segment_product(const Output& x, const Output& ids, const Operand& count);

struct MatMulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
};
Output matmul(const Output& a, const Output& b, const MatMulOptions& options = {});

}  // namespace actorflow
