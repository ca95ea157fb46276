// Einsum as one batched product. Each operand is first brought into a batch of matrices, and the
// result into the order of the output, with no copy where the order is right already.
#include "ops/einsum.hpp"

#include "kernels/cpu/nested.hpp"
#include "kernels/cpu/strided.hpp"

namespace actorflow::cpu {
namespace {

bool has(const Labels& labels, Label label) { return std::ranges::count(labels, label) > 0; }

Labels operator+(Labels a, const Labels& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// Each of `labels` that passes, once, in order.
Labels those_of(const Labels& labels, const std::function<bool(Label)>& passes) {
  Labels chosen;
  for (const Label label : labels) {
    if (!has(chosen, label) && passes(label)) chosen.push_back(label);
  }
  return chosen;
}

/// A tensor's labels, less those of its axes of size 1. So an axis that is broadcast becomes one
/// that only the other operand has.
Labels varying(const Labels& labels, const Shape& shape) {
  Labels kept;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) kept.push_back(labels[axis]);
  }
  return kept;
}

/// What the parts of one kernel are built from.
struct Problem {
  int64_t count(const Labels& labels) const { return axes.shape_of(labels).element_count(); }

  /// How to walk a dense tensor with the axes `stored`, in the order `wanted`. The strides of a
  /// repeated label add up, which walks a diagonal.
  StridedCopy::Place place(const Labels& stored, const Labels& wanted) const {
    const Strides dense = dense_strides(axes.shape_of(stored));
    StridedCopy::Place place;
    for (size_t axis = 0; axis < stored.size(); ++axis) {
      place.strides[std::ranges::find(wanted, stored[axis]) - wanted.begin()] += dense[axis];
    }
    return place;
  }

  const KernelSetup& setup;
  DType dtype;
  EinsumAxes axes;
};

/// Puts a tensor's axes in the order `kept`, and sums over the others.
class Arrangement {
 public:
  Arrangement(const Problem& problem, const Labels& stored, const Labels& kept, const Shape& result)
      : result_{result} {
    const Labels summed = those_of(stored, [&](Label label) { return !has(kept, label); });
    const Labels order = kept + summed;
    rows_ = {problem.count(kept), problem.count(summed)};
    if (order != stored) {
      copy_.emplace(problem.dtype, problem.axes.shape_of(order), problem.place(stored, order),
                    problem.place(order, order));
    }
    if (!summed.empty()) {
      sum_ = NestedOp{
          problem.setup, "Sum", {{problem.dtype, rows_}, constant_input(Tensor::scalar(1))}};
    }
  }

  const Shape& shape() const { return result_; }

  Tensor operator()(KernelContext& c, const Tensor& input) const {
    Tensor rows = copy_ ? c.temporary(input.dtype(), rows_) : input.reshaped(rows_);
    if (copy_) (*copy_)(c, input.data(), rows.mutable_data());
    return (sum_ ? (*sum_)(c, std::move(rows)) : rows).reshaped(result_);
  }

 private:
  Shape rows_;
  Shape result_;
  std::optional<StridedCopy> copy_;
  std::optional<NestedOp> sum_;
};

/// One side of the product, which has the axes `batch`, then `rows` and `columns` in either order.
struct Factor {
  Factor(const Problem& problem, size_t input, const Labels& stored, const Labels& batch,
         const Labels& rows, const Labels& columns, bool may_transpose)
      : input{input},
        transposed{may_transpose && stored != batch + rows + columns &&
                   stored == batch + columns + rows},
        arrange{problem,
                stored,
                transposed ? stored : batch + rows + columns,
                {problem.count(batch), problem.count(transposed ? columns : rows),
                 problem.count(transposed ? rows : columns)}} {}

  Tensor operator()(KernelContext& c) const { return arrange(c, c.input(input)); }

  size_t input;
  bool transposed;
  Arrangement arrange;
};

/// The output's elements, with the axes `order`.
struct Contraction {
  Labels order;
  std::function<Tensor(KernelContext&)> compute;
};

Contraction of_one(const Problem& problem, const Labels& output) {
  const Labels order = those_of(output, [](Label) { return true; });
  const Arrangement arrange{problem,
                            varying(problem.axes.inputs[0], problem.setup.shape(0)),
                            order,
                            {problem.count(order)}};
  return {order, [arrange](KernelContext& c) { return arrange(c, c.input(0)); }};
}

Contraction of_two(const Problem& problem, const Labels& output) {
  std::array<Labels, 2> stored;
  for (const size_t i : {0, 1}) stored[i] = varying(problem.axes.inputs[i], problem.setup.shape(i));
  // The operand that gives the output its last axis goes on the right.
  const size_t first = output.empty() || has(stored[1], output.back()) ? 0 : 1;
  const Labels& a = stored[first];
  const Labels& b = stored[1 - first];
  const Labels batch = those_of(output, [&](Label l) { return has(a, l) && has(b, l); });
  const Labels rows = those_of(output, [&](Label l) { return !has(b, l); });
  const Labels columns = those_of(output, [&](Label l) { return !has(a, l); });
  const Labels inner = those_of(a, [&](Label l) { return has(b, l) && !has(output, l); });

  // The batched product conjugates what it transposes, so complex operands are always copied.
  const bool may_transpose = !is_complex(problem.dtype);
  const Factor left{problem, first, a, batch, rows, inner, may_transpose};
  const Factor right{problem, 1 - first, b, batch, inner, columns, may_transpose};
  const NestedOp multiply{
      problem.setup,
      "BatchMatMulV2",
      {{problem.dtype, left.arrange.shape()}, {problem.dtype, right.arrange.shape()}},
      {{"adj_x", left.transposed}, {"adj_y", right.transposed}}};
  return {batch + rows + columns, [=](KernelContext& c) { return multiply(c, left(c), right(c)); }};
}

Kernel einsum(const KernelSetup& setup) {
  const Problem problem{setup, setup.dtype(0), EinsumAxes{setup}};
  const Shape& shape = setup.outputs()[0].shape;
  const Labels output = varying(*problem.axes.output, shape);
  const auto [order, compute] = (setup.input_count() == 1 ? of_one : of_two)(problem, output);
  if (order == output) {
    return [compute = compute, shape](KernelContext& c) {
      c.set_output(0, compute(c).reshaped(shape));
    };
  }
  const StridedCopy copy{problem.dtype, problem.axes.shape_of(order), problem.place(order, order),
                         problem.place(output, order)};
  const bool writes_diagonal = order.size() < output.size();
  return [compute = compute, copy, writes_diagonal, clear = filling(problem.dtype, shape),
          zero = Tensor{problem.dtype, {}}](KernelContext& c) {
    void* out = c.allocate(0);
    if (writes_diagonal) clear(c, zero.data(), out);
    copy(c, compute(c).data(), out);
  };
}

}  // namespace

std::vector<KernelDef> einsum_kernels() { return {{"Einsum", widened(einsum)}}; }

}  // namespace actorflow::cpu
