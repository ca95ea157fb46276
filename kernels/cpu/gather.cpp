#include <numeric>

#include "kernels/cpu/rows.hpp"
#include "kernels/cpu/wide_types.hpp"

namespace actorflow::cpu {
namespace {

Kernel gather(const KernelSetup& setup) {
  const Shape& params = setup.shape(0);
  const int axis = params.index_of(setup.input_count() == 3 ? *setup.integer(2) : 0);
  auto batch_dims = setup.attrs().get_or<int64_t>("batch_dims", 0);
  if (batch_dims < 0) batch_dims += setup.shape(1).rank();
  RowLayout layout = RowLayout::along(params, axis);
  layout.batches = extent(params, 0, static_cast<int>(batch_dims));
  layout.outer /= layout.batches;
  return [layout, shape = setup.outputs()[0].shape](KernelContext& c) {
    const IndexInput indices{c, 1};
    c.set_output(0, gather_rows(c, c.input(0), layout, indices.below(layout.rows), shape));
  };
}

/// Turns the coordinates along the last axis of an input into the numbers of rows.
class Coordinates {
 public:
  /// For `count` positions in the first `depth` axes of `whole`.
  Coordinates(size_t input, int64_t count, const Shape& whole, int64_t depth, bool skips_bad)
      : input_{input},
        count_{count},
        limits_{whole.slice(0, static_cast<int>(depth))},
        layout_{.rows = limits_.element_count(),
                .width = extent(whole, limits_.rank(), whole.rank())},
        skips_bad_{skips_bad} {}
  Coordinates(const KernelSetup& setup, size_t input, const Shape& whole)
      : Coordinates{input, extent(setup.shape(input), 0, setup.shape(input).rank() - 1), whole,
                    setup.shape(input)[-1],
                    setup.attrs().get_or<std::string>("bad_indices_policy", "") == "IGNORE"} {}

  const RowLayout& layout() const { return layout_; }

  /// A position outside the tensor gives -1, if it is not an error.
  IndexList rows(KernelContext& c) const {
    const IndexInput indices{c, input_};
    const int64_t* at = indices.all().data();
    const int depth = limits_.rank();
    IndexList numbers{c, count_};
    for (int64_t i = 0; i < count_; ++i, at += depth) {
      int64_t row = 0;
      for (int axis = 0; axis < depth && row >= 0; ++axis) {
        const int64_t limit = limits_.begin()[axis];
        row = at[axis] >= 0 && at[axis] < limit ? row * limit + at[axis] : -1;
      }
      if (row < 0 && !skips_bad_) {
        fail(ErrorCode::invalid_argument, "the index [{}], at position {}, is outside {}",
             fmt::join(at, at + depth, ", "), i, limits_);
      }
      numbers[i] = row;
    }
    return numbers;
  }

 private:
  size_t input_;
  int64_t count_;
  Shape limits_;
  RowLayout layout_;
  bool skips_bad_;
};

Kernel gather_nd(const KernelSetup& setup) {
  return [at = Coordinates{setup, 1, setup.shape(0)},
          shape = setup.outputs()[0].shape](KernelContext& c) {
    c.set_output(0, gather_rows(c, c.input(0), at.layout(), at.rows(c).all(), shape));
  };
}

Kernel scatter_nd(const KernelSetup& setup) {
  const Shape& shape = setup.outputs()[0].shape;
  return [at = Coordinates{setup, 0, shape}, shape](KernelContext& c) {
    Tensor result = zeros(c, c.input(1).dtype(), shape);
    fold_rows(c, Fold::sum, c.input(1), at.rows(c).all(), result);
    c.set_output(0, std::move(result));
  };
}

template <bool Adds>
Kernel scatter_into(const KernelSetup& setup) {
  return [at = Coordinates{setup, 1, setup.shape(0)}](KernelContext& c) {
    const IndexList rows = at.rows(c);
    const Tensor updates = c.input(2);
    Tensor result = writable(c, c.take_input(0));
    if constexpr (Adds) {
      fold_rows(c, Fold::sum, updates, rows.all(), result);
    } else {
      store_rows(updates, rows.all(), result);
    }
    c.set_output(0, std::move(result));
  };
}

Kernel sparse_to_dense(const KernelSetup& setup) {
  const Shape& shape = setup.outputs()[0].shape;
  const int64_t count = setup.shape(0).rank() > 0 ? setup.shape(0)[0] : 1;
  return [at = Coordinates{0, count, shape, shape.rank(), false}, shape, count,
          ordered = setup.attrs().get_or("validate_indices", true)](KernelContext& c) {
    const IndexList rows = at.rows(c);
    for (int64_t i = 1; ordered && i < count; ++i) {
      require(rows[i] > rows[i - 1], "the index at position {} is {}", i,
              rows[i] == rows[i - 1] ? "repeated" : "out of order");
    }
    const Tensor& values = c.input(2);
    Tensor result = filled(c, shape, c.input(3));
    store_rows(values.shape().rank() == 0 ? filled(c, {count}, values) : values, rows.all(),
               result);
    c.set_output(0, std::move(result));
  };
}

Kernel partition(const KernelSetup& setup) {
  const Shape& data = setup.shape(0);
  const RowLayout layout{.rows = setup.shape(1).element_count(),
                         .width = extent(data, setup.shape(1).rank(), data.rank())};
  return [layout, count = std::ssize(setup.outputs()),
          part = setup.outputs()[0].shape](KernelContext& c) mutable {
    const IndexInput input{c, 1};
    const RowNumbers partitions = input.below(count, "partition");
    // A counting sort: `next` is where each partition's next row goes, and at last where it ends.
    std::vector<int64_t> next(count);
    for (const int64_t partition : partitions) ++next[partition];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), int64_t{0});
    const IndexList order{c, layout.rows};
    for (int64_t row = 0; row < layout.rows; ++row) order[next[partitions[row]]++] = row;
    for (int64_t port = 0, begin = 0; port < count; begin = next[port++]) {
      part.set(0, next[port] - begin);
      c.set_output(port,
                   gather_rows(c, c.input(0), layout, order.all().subspan(begin, part[0]), part));
    }
  };
}

Kernel stitch(const KernelSetup& setup) {
  return [count = setup.input_count() / 2,
          shape = setup.outputs()[0].shape](KernelContext& c) mutable {
    std::vector<IndexInput> indices;
    int64_t last = -1;
    for (size_t i = 0; i < count; ++i) {
      for (const int64_t row : indices.emplace_back(c, i).below(INT64_MAX))
        last = std::max(last, row);
    }
    shape.set(0, last + 1);
    Tensor result = zeros(c, c.input(count).dtype(), shape);
    for (size_t i = 0; i < count; ++i) store_rows(c.input(count + i), indices[i].all(), result);
    c.set_output(0, std::move(result));
  };
}

}  // namespace

std::vector<KernelDef> gather_kernels() {
  return {
      {"DynamicPartition", partition},
      {"DynamicStitch", stitch},
      {"Gather", unless_empty(gather)},
      {"GatherNd", gather_nd},
      {"GatherV2", unless_empty(gather)},
      {"ParallelDynamicStitch", stitch},
      {"ScatterNd", widened(scatter_nd, widen_small)},
      {"SparseToDense", sparse_to_dense},
      {"TensorScatterAdd", widened(scatter_into<true>, widen_small)},
      {"TensorScatterUpdate", scatter_into<false>},
  };
}

}  // namespace actorflow::cpu
