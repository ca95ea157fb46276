// Resizing images, and trading their pixels for batch or channels.
#include <cmath>
#include <cstring>

#include "kernels/cpu/blocks.hpp"
#include "kernels/cpu/strided.hpp"
#include "ops/window.hpp"

namespace actorflow::cpu {
namespace {

/// Where a pixel of the resized image lies in the original. The arithmetic is in float32, as in
/// TensorFlow, since that decides which neighbour is the nearest.
class Sampling {
 public:
  struct Between {
    int64_t low;
    int64_t high;
    /// The share of `high`.
    float weight;
  };

  Sampling(const Attrs& attrs, int64_t original, int64_t resized)
      : last_{original - 1},
        corners_{attrs.get_or("align_corners", false)},
        center_{attrs.get_or("half_pixel_centers", false) ? 0.5F : 0.0F},
        scale_{corners_ && resized > 1
                   ? static_cast<float>(original - 1) / static_cast<float>(resized - 1)
                   : static_cast<float>(original) / static_cast<float>(resized)} {}

  int64_t nearest(int64_t index) const {
    const float place = (static_cast<float>(index) + center_) * scale_;
    return inside(corners_ ? std::round(place) : std::floor(place));
  }

  Between between(int64_t index) const {
    const float place = (static_cast<float>(index) + center_) * scale_ - center_;
    return {inside(std::floor(place)), inside(std::ceil(place)), place - std::floor(place)};
  }

 private:
  int64_t inside(float place) const {
    return std::clamp<int64_t>(static_cast<int64_t>(place), 0, last_);
  }

  int64_t last_;
  bool corners_;
  float center_;
  float scale_;
};

/// A resize relates an original and a resized batch. Its gradient goes the other way.
struct Resize {
  Resize(const Attrs& attrs, const Shape& original, const Shape& resized)
      : from{ImageShape::of(original)},
        to{ImageShape::of(resized)},
        rows{attrs, from.height, to.height},
        columns{attrs, from.width, to.width} {}

  /// The offset of a row of the original, in the image that the resized row `line` belongs to.
  int64_t source_row(int64_t line, int64_t row) const {
    return (line / to.height * from.height + row) * from.width * from.channels;
  }

  /// Calls `body(line)` for each resized row, counted through the batch.
  template <class Body>
  void for_each_line(KernelContext& c, int64_t cost, const Body& body) const {
    if (to.batch == 0 || to.channels == 0) return;
    c.parallel_for(to.batch * to.height, to.width * (cost * to.channels + 8),
                   [&](int64_t begin, int64_t end) {
                     for (int64_t line = begin; line < end; ++line) body(line);
                   });
  }

  /// Likewise, after clearing `originals` to be added to. Threads share no image.
  template <class T, class Body>
  void spread_lines(KernelContext& c, T* originals, const Body& body) const {
    if (to.batch == 0 || to.channels == 0) return;
    const int64_t size = from.height * from.width * from.channels;
    c.parallel_for(to.batch, 4 * to.height * to.width * to.channels,
                   [&](int64_t begin, int64_t end) {
                     std::fill(originals + begin * size, originals + end * size, T{0});
                     for (int64_t line = begin * to.height; line < end * to.height; ++line)
                       body(line);
                   });
  }

  /// Calls `pixel(offset, corners, down, right)` for each pixel of a resized row, with the offsets
  /// of the four around it in the original, and how far it lies from the first.
  template <class Pixel>
  void interpolate(int64_t line, const Pixel& pixel) const {
    const Sampling::Between y = rows.between(line % to.height);
    const int64_t top = source_row(line, y.low);
    const int64_t bottom = source_row(line, y.high);
    for (int64_t column = 0; column < to.width; ++column) {
      const Sampling::Between x = columns.between(column);
      const int64_t left = x.low * to.channels;
      const int64_t right = x.high * to.channels;
      pixel((line * to.width + column) * to.channels,
            std::array{top + left, top + right, bottom + left, bottom + right}, y.weight, x.weight);
    }
  }

  /// Calls `pixel(offset, offset in the original)` for each pixel of a resized row.
  template <class Pixel>
  void pick(int64_t line, const Pixel& pixel) const {
    const int64_t row = source_row(line, rows.nearest(line % to.height));
    for (int64_t column = 0; column < to.width; ++column) {
      pixel((line * to.width + column) * to.channels, row + columns.nearest(column) * to.channels);
    }
  }

  ImageShape from;
  ImageShape to;
  Sampling rows;
  Sampling columns;
};

Resize forwards(const KernelSetup& setup) {
  return {setup.attrs(), setup.shape(0), setup.outputs()[0].shape};
}
Resize backwards(const KernelSetup& setup) {
  return {setup.attrs(), setup.outputs()[0].shape, setup.shape(0)};
}

Kernel bilinear(const KernelSetup& setup) {
  return [resize = forwards(setup)](KernelContext& c) {
    const Tensor images = converted(c, c.input(0), DType::float32);
    const float* in = images.values<float>().data();
    float* out = c.out<float>();
    const int64_t channels = resize.to.channels;
    resize.for_each_line(c, 4, [&](int64_t line) {
      resize.interpolate(line, [=](int64_t at, const auto& corners, float down, float right) {
        float* __restrict pixel = out + at;
        for (int64_t i = 0; i < channels; ++i) {
          const auto along = [&](int64_t a, int64_t b) {
            return in[a + i] + (in[b + i] - in[a + i]) * right;
          };
          const float top = along(corners[0], corners[1]);
          pixel[i] = top + (along(corners[2], corners[3]) - top) * down;
        }
      });
    });
  };
}

constexpr auto bilinear_grad = []<class T>(const KernelSetup& setup) {
  return [resize = backwards(setup)](KernelContext& c) {
    const float* dy = c.in<float>(0);
    T* dx = c.out<T>();
    const int64_t channels = resize.to.channels;
    resize.spread_lines(c, dx, [&](int64_t line) {
      resize.interpolate(line, [=](int64_t at, const auto& corners, float down, float right) {
        for (size_t corner = 0; corner < 4; ++corner) {
          const float share =
              (corner < 2 ? 1 - down : down) * (corner % 2 == 0 ? 1 - right : right);
          for (int64_t i = 0; i < channels; ++i) dx[corners[corner] + i] += dy[at + i] * share;
        }
      });
    });
  };
};

Kernel nearest(const KernelSetup& setup) {
  return [resize = forwards(setup), size = size_of(setup.dtype(0))](KernelContext& c) {
    const auto* in = static_cast<const std::byte*>(c.input(0).data());
    auto* out = static_cast<std::byte*>(c.allocate(0));
    resize.for_each_line(c, 1, [&](int64_t line) {
      resize.pick(line, [&](int64_t at, int64_t source) {
        std::memcpy(out + at * size, in + source * size, resize.to.channels * size);
      });
    });
  };
}

constexpr auto nearest_grad = []<class T>(const KernelSetup& setup) {
  return [resize = backwards(setup)](KernelContext& c) {
    const T* dy = c.in<T>(0);
    T* dx = c.out<T>();
    resize.spread_lines(c, dx, [&](int64_t line) {
      resize.pick(line, [=, channels = resize.to.channels](int64_t at, int64_t source) {
        for (int64_t i = 0; i < channels; ++i) dx[source + i] += dy[at + i];
      });
    });
  };
};

enum class Direction { from_space, to_space };

/// Copies between a tensor in space and its batched form, one position of the block at a time.
class BatchMove {
 public:
  BatchMove(const KernelSetup& setup, Direction direction)
      : direction_{direction},
        space_{direction == Direction::from_space ? setup.shape(0) : setup.outputs()[0].shape},
        batched_{direction == Direction::from_space ? setup.outputs()[0].shape : setup.shape(0)},
        block_{setup.sizes(1)},
        margins_{*setup.integers(2)},
        zero_{setup.dtype(0), {}} {}

  void operator()(KernelContext& c) const {
    void* out = c.allocate(0);
    if (direction_ == Direction::from_space && batched_.element_count() > space_.element_count()) {
      filling(zero_.dtype(), batched_)(c, zero_.data(), out);
    }
    if (space_.element_count() == 0) return;
    for (int64_t position = 0; position < block_.element_count(); ++position) {
      copy_of(position)(c, c.input(0).data(), out);
    }
  }

 private:
  StridedCopy copy_of(int64_t position) const {
    Shape part = space_;
    Strides space_begin{};
    Strides batched_begin{position * space_[0]};
    for (int axis = block_.rank(); axis > 0; --axis) {
      const int64_t step = block_[axis - 1];
      // Where index 0 of the batched form lies in space. Before 0 is the margin.
      const int64_t start = position % step - margins_[2 * (axis - 1)];
      position /= step;
      batched_begin[axis] = start < 0 ? (step - 1 - start) / step : 0;
      space_begin[axis] = std::min(start + batched_begin[axis] * step, space_[axis]);
      part.set(axis, (space_[axis] - space_begin[axis] + step - 1) / step);
    }
    StridedCopy::Place from = StridedCopy::within(space_, space_begin);
    for (int axis = 0; axis < block_.rank(); ++axis) from.strides[axis + 1] *= block_[axis];
    StridedCopy::Place to = StridedCopy::within(batched_, batched_begin);
    if (direction_ == Direction::to_space) std::swap(from, to);
    return {zero_.dtype(), part, from, to};
  }

  Direction direction_;
  Shape space_;
  Shape batched_;
  Shape block_;
  std::vector<int64_t> margins_;
  Tensor zero_;
};

KernelFactory batch_move(Direction direction) {
  return [=](const KernelSetup& setup) -> Kernel { return BatchMove{setup, direction}; };
}

KernelFactory depth_move(Direction direction) {
  return [=](const KernelSetup& setup) -> Kernel {
    if (setup.shape(0).element_count() == 0) return [](KernelContext& c) { c.allocate(0); };
    const bool from_space = direction == Direction::from_space;
    const bool channels_first = has_channels_first(setup.attrs());
    const auto block = setup.attrs().get<int64_t>("block_size");
    const auto [batch, height, width, channels] =
        ImageShape::of(from_space ? setup.shape(0) : setup.outputs()[0].shape, channels_first);
    // The axes of the image in space, and where each lies in its deep form.
    const int64_t rows = height / block;
    const int64_t columns = width / block;
    const Shape space = channels_first ? Shape{batch, channels, rows, block, columns, block}
                                       : Shape{batch, rows, block, columns, block, channels};
    const std::array order =
        channels_first ? std::array{0, 3, 4, 1, 5, 2} : std::array{0, 1, 3, 2, 4, 5};
    Shape deep = space;
    for (int axis = 0; axis < space.rank(); ++axis) deep.set(order[axis], space[axis]);
    StridedCopy::Place from = StridedCopy::within(space);
    StridedCopy::Place to;
    for (int axis = 0; axis < space.rank(); ++axis)
      to.strides[axis] = dense_strides(deep)[order[axis]];
    if (!from_space) std::swap(from, to);
    return [copy = StridedCopy{setup.dtype(0), space, from, to}](KernelContext& c) {
      copy(c, c.input(0).data(), c.allocate(0));
    };
  };
}

}  // namespace

std::vector<KernelDef> resampling_kernels() {
  return {
      {"BatchToSpaceND", batch_move(Direction::to_space)},
      {"DepthToSpace", depth_move(Direction::to_space)},
      {"ResizeBilinear", bilinear},
      {"ResizeBilinearGrad", typed(float_types, bilinear_grad, 1)},
      {"ResizeNearestNeighbor", nearest},
      {"ResizeNearestNeighborGrad", typed(float_types, nearest_grad)},
      {"SpaceToBatchND", batch_move(Direction::from_space)},
      {"SpaceToDepth", depth_move(Direction::from_space)},
  };
}

}  // namespace actorflow::cpu
