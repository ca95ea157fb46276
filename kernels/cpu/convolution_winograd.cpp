// Convolutions as 36 matrix products, one for each point of a transformed tile. A 3 by 3 filter
// takes a quarter of the multiplications, and a 5 by 5 one 0.36.
#include <bit>

#include "kernels/cpu/avx512.hpp"
#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/subnormals.hpp"
#include "kernels/cpu/winograd_transforms.hpp"
#include "kernels/team.hpp"

namespace actorflow::cpu {
namespace {

using namespace winograd;
using Role = Convolution::Role;

bool is_turned_off() {
  const char* setting = std::getenv("ACTORFLOW_WINOGRAD");
  return setting != nullptr && std::string_view{setting} == "0";
}

int64_t tiles_along(int64_t pixels, int64_t taps) { return parts_of(pixels, side + 1 - taps); }

/// A batch of images with channels last, whose tile (0, 0) begins `top` and `left` outside.
struct Images {
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t top = 0;
  int64_t left = 0;
};

/// For each point, a matrix with a row for each of some tiles.
struct Planes {
  /// With a cache line more, so that the 36 do not fall on the same sets of the cache.
  static int64_t stride_of(int64_t rows, int64_t channels) { return rows * channels + 16; }

  float* at(int64_t point, int64_t row = 0) const { return data + point * stride + row * channels; }

  float* data;
  int64_t stride;
  int64_t channels;
};

/// Where a tile lies in its image. It may reach outside.
struct Place {
  bool holds(int64_t row, int64_t column) const {
    return row >= rows.begin && row < rows.end && column >= columns.begin && column < columns.end;
  }
  bool is_whole(int64_t size) const { return holds(0, 0) && holds(size - 1, size - 1); }

  int64_t offset;
  /// The image, counted from the tile's corner.
  Span rows;
  Span columns;
};

template <class Transform>
void transform_in(const float* images, const Images& shape, const Place& place, float* to,
                  int64_t plane_stride) {
  with_most_lanes([=, channels = shape.channels, line = shape.width * shape.channels](auto lanes) {
    using Vector = typename VectorOf<lanes>::type;
    const bool is_whole = place.is_whole(Transform::from);
    for (int64_t channel = 0; channel < channels; channel += lanes) {
      const int64_t corner = place.offset + channel;
      const auto load = [=](int row, int column) {
        return load_floats<decltype(lanes)::value>(images +
                                                   (corner + row * line + column * channels));
      };
      const auto store = [=](int row, int column, const Vector& value) {
        store_floats(value, to + channel + (row * side + column) * plane_stride);
      };
      if (is_whole) {
        transform_tile<Transform>(load, store);
      } else {
        transform_tile<Transform>(
            [=](int row, int column) {
              return place.holds(row, column) ? load(row, column) : Vector{};
            },
            store);
      }
    }
  });
}

template <class Transform>
void transform_out(const float* from, int64_t plane_stride, const Images& shape, Place place,
                   float* images) {
  with_most_lanes([=, channels = shape.channels, line = shape.width * shape.channels](auto lanes) {
    for (int64_t channel = 0; channel < channels; channel += lanes) {
      transform_tile<Transform>(
          [=](int row, int column) {
            return load_floats<decltype(lanes)::value>(from + channel +
                                                       (row * side + column) * plane_stride);
          },
          [=](int row, int column, const auto& value) {
            if (row < place.rows.end && column < place.columns.end)
              store_floats(value, images + place.offset + channel + row * line + column * channels);
          });
    }
  });
}

template <int Taps>
class Winograd {
 public:
  /// The gradient of the images is a convolution too, with the filter turned round.
  Winograd(const Convolution& convolution, int threads)
      : is_reversed_{convolution.wanted == Role::images}, threads_{threads} {
    const Window& w = convolution.window;
    in_ = {w.rows.input, w.columns.input, w.input_channels, w.rows.pad_before,
           w.columns.pad_before};
    out_ = {w.rows.output, w.columns.output, w.output_channels};
    if (is_reversed_) {
      std::swap(in_, out_);
      in_.top = Taps - 1 - std::exchange(out_.top, 0);
      in_.left = Taps - 1 - std::exchange(out_.left, 0);
    }
    down_ = tiles_along(out_.height, Taps);
    across_ = tiles_along(out_.width, Taps);
    tiles_ = w.batch * down_ * across_;
  }

  void convolve(KernelContext& c, float* result, const Finisher* finish) const {
    const int64_t filter_stride =
        Planes::stride_of(in_.channels, rounded_up(out_.channels, strip_kernel().panel_width));
    Tensor memory = c.temporary(DType::float32, {points * filter_stride});
    const Planes filter{memory.mutable_values<float>().data(), filter_stride, 0};
    c.parallel_for(in_.channels, points * out_.channels, [&](int64_t begin, int64_t end) {
      transform_filter(c.in<float>(Role::filter), {begin, end}, filter);
    });
    // A block reads the whole filter, so a large one wants more tiles beside it.
    const int64_t block = in_.channels * out_.channels > 64 * 64 ? 48 : 18;
    const float* images = c.in<float>(is_reversed_ ? Role::result : Role::images);
    const int64_t blocks = rounded_up(parts_of(tiles_, block), threads_);
    share_balanced(c, blocks, threads_, [&](int64_t index) {
      const Planes in{nullptr, Planes::stride_of(block, in_.channels), in_.channels};
      const Planes out{nullptr, Planes::stride_of(block, out_.channels), out_.channels};
      float* scratch = thread_scratch(points * (in.stride + out.stride));

      const Span tiles{tiles_ * index / blocks, tiles_ * (index + 1) / blocks};
      Lookahead ahead;
      const Span written = reach(out_, tiles, step);
      const Span read_next = reach(in_, {tiles.end, tiles.end + block}, side);
      ahead.add(result + written.begin, written.size());
      ahead.add(images + read_next.begin, read_next.size());
      if (finish != nullptr) finish->foresee(written.begin, written.size(), ahead);
      convolve_block(images, filter, tiles, {scratch, in.stride, in.channels},
                     {scratch + points * in.stride, out.stride, out.channels}, result, ahead);
      if (finish != nullptr) finish_tiles(tiles, result, *finish);
    });
  }

  /// The sums are made in groups of tiles, whose number depends on the sizes alone. Threads take
  /// whole groups. If those are too few, they share the tiles of each block, and then its points.
  void filter_gradient(KernelContext& c, float* result) const {
    const int64_t groups = gradient_groups();
    const int64_t block = groups == 1 ? 96 : 48;
    const int64_t stride = Planes::stride_of(in_.channels, out_.channels);
    Tensor memory = c.temporary(DType::float32, {groups, points * stride});
    float* const first = memory.mutable_values<float>().data();
    const auto sum_group = [&](int64_t group, int threads, float* space) {
      sum_tiles(c, {tiles_ * group / groups, tiles_ * (group + 1) / groups}, threads, block, space,
                {first + group * points * stride, stride, out_.channels});
    };
    const int64_t floats =
        points * (Planes::stride_of(block, in_.channels) + Planes::stride_of(block, out_.channels));
    if (groups > 1 && groups >= threads_) {
      share_balanced(c, groups, threads_,
                     [&](int64_t group) { sum_group(group, 1, thread_scratch(floats)); });
    } else {
      Tensor space = c.temporary(DType::float32, {floats});
      for (int64_t group = 0; group < groups; ++group)
        sum_group(group, threads_, space.mutable_values<float>().data());
    }
    collect_filter(c, {first, stride, out_.channels}, groups, result);
  }

 private:
  /// The side of the result that a tile gives.
  static constexpr int step = side + 1 - Taps;

  Place place(const Images& images, int64_t tile) const {
    const int64_t line = tile / across_;
    const int64_t row = line % down_ * step - images.top;
    const int64_t column = tile % across_ * step - images.left;
    return {((line / down_ * images.height + row) * images.width + column) * images.channels,
            {-row, images.height - row},
            {-column, images.width - column}};
  }

  /// The elements from the first that these tiles touch to the last.
  Span reach(const Images& images, Span tiles, int64_t size) const {
    if (tiles.begin >= std::min(tiles.end, tiles_)) return {};
    const int64_t line = images.width * images.channels;
    const int64_t all = tiles_ / (down_ * across_) * images.height * line;
    const int64_t last = place(images, std::min(tiles.end, tiles_) - 1).offset;
    return {std::clamp<int64_t>(place(images, tiles.begin).offset, 0, all),
            std::clamp<int64_t>(last + (size - 1) * line + size * images.channels, 0, all)};
  }

  int64_t gradient_groups() const {
    constexpr int64_t most_sums = 32 * 64;  // For each point, to stay in a core's own cache.
    const int64_t sums = in_.channels * out_.channels;
    const int64_t room = tiles_ * (in_.channels + out_.channels) / sums / 16;
    if (sums > most_sums) return 1;
    return std::bit_floor<uint64_t>(std::clamp<int64_t>(std::min(room, tiles_ / 96), 1, 16));
  }

  /// `space` holds the planes of a block of tiles, of the images and of the gradient.
  void sum_tiles(KernelContext& c, Span tiles, int threads, int64_t block, float* space,
                 const Planes& sums) const {
    const Planes in{space, Planes::stride_of(block, in_.channels), in_.channels};
    const Planes out{in.at(points), Planes::stride_of(block, out_.channels), out_.channels};
    const float* images = c.in<float>(Role::images);
    const float* gradient = c.in<float>(Role::result);
    for (int64_t first = tiles.begin; first < tiles.end; first += block) {
      const int64_t count = std::min(block, tiles.end - first);
      share_balanced(c, count, threads, [&](int64_t i) {
        transform_in<Spread>(images, in_, place(in_, first + i), in.at(0, i), in.stride);
        transform_in<Evaluate<step>>(gradient, out_, place(out_, first + i), out.at(0, i),
                                     out.stride);
      });
      const Span next{first + block, first + 2 * block};
      const std::array upcoming{std::pair{images, reach(in_, next, side)},
                                std::pair{gradient, reach(out_, next, step)}};
      share_balanced(c, points, threads, [&](int64_t point) {
        Lookahead ahead;
        for (const auto& [array, part] : upcoming)
          ahead.add(array + part.begin + part.size() * point / points, part.size() / points);
        multiply_rows({.depth = count,
                       .columns = out.channels,
                       .a = in.at(point),
                       .a_row = 1,
                       .a_step = in.channels,
                       .b = out.at(point),
                       .b_step = out.channels,
                       .b_panel = strip_kernel().panel_width,
                       .c = sums.at(point),
                       .c_row = out.channels,
                       .adds = first > tiles.begin,
                       .ahead = &ahead},
                      in.channels);
      });
    }
  }

  /// Into panels, for these channels of the input.
  void transform_filter(const float* filter, Span inputs, const Planes& to) const {
    const int64_t width = strip_kernel().panel_width;
    const int64_t tap_size = in_.channels * out_.channels;
    for (int64_t i = inputs.begin; i < inputs.end; ++i) {
      for (int64_t o = 0; o < out_.channels; o += native_lanes) {
        const auto load = [&](int row, int column) {
          const int tap = row * Taps + column;
          if (!is_reversed_) return load_floats(filter + tap * tap_size + i * out_.channels + o);
          const float* from = filter + (Taps * Taps - 1 - tap) * tap_size + o * in_.channels + i;
          Floats values;
          for (int lane = 0; lane < native_lanes; ++lane) values[lane] = from[lane * in_.channels];
          return values;
        };
        const int64_t at = (o / width * in_.channels + i) * width + o % width;
        transform_tile<Evaluate<Taps>>(load, [&](int row, int column, Floats value) {
          store_floats(value * (weights[row] * weights[column]), to.at(row * side + column) + at);
        });
      }
    }
  }

  void convolve_block(const float* images, const Planes& filter, Span tiles, const Planes& in,
                      const Planes& out, float* result, Lookahead& ahead) const {
    const int64_t width = strip_kernel().panel_width;
    for (int64_t i = 0; i < tiles.size(); ++i) {
      transform_in<Spread>(images, in_, place(in_, tiles.begin + i), in.at(0, i), in.stride);
    }
    [[maybe_unused]] const FlushSubnormals flush;
    for (int point = 0; point < points; ++point) {
      multiply_rows({.depth = in.channels,
                     .columns = out.channels,
                     .a = in.at(point),
                     .a_row = in.channels,
                     .b = filter.at(point),
                     .b_step = width,
                     .b_panel = width * in.channels,
                     .c = out.at(point),
                     .c_row = out.channels,
                     .ahead = &ahead},
                    tiles.size());
    }
    for (int64_t i = 0; i < tiles.size(); ++i) {
      transform_out<Collect<step>>(out.at(0, i), out.stride, out_, place(out_, tiles.begin + i),
                                   result);
    }
  }

  void finish_tiles(Span tiles, const float* result, const Finisher& finish) const {
    const int64_t line = out_.width * out_.channels;
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const int64_t count = std::min(across_ - tile % across_, tiles.end - tile);
      const Place first = place(out_, tile);
      const int64_t rows = std::min<int64_t>(step, first.rows.end);
      const int64_t length = std::min(count * step, first.columns.end) * out_.channels;
      if (length == line) finish(first.offset, rows * line, result + first.offset);
      for (int64_t row = 0; row < rows && length < line; ++row) {
        finish(first.offset + row * line, length, result + first.offset + row * line);
      }
      tile += count;
    }
  }

  void collect_filter(KernelContext& c, const Planes& sums, int64_t groups, float* result) const {
    const int64_t tap_size = in_.channels * out_.channels;
    c.parallel_for(points, (groups - 1) * tap_size, [&](int64_t begin, int64_t end) {
      for (int64_t point = begin; point < end; ++point) {
        float* total = sums.at(point);
        for (int64_t group = 1; group < groups; ++group)
          std::transform(total, total + tap_size, sums.at(group * points + point), total,
                         std::plus{});
      }
    });
    c.parallel_for(tap_size / native_lanes, 16 * points, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin * native_lanes; at < end * native_lanes; at += native_lanes) {
        transform_tile<Collect<Taps>>(
            [&](int row, int column) {
              return load_floats(sums.at(row * side + column) + at) *
                     (weights[row] * weights[column]);
            },
            [&](int row, int column, Floats value) {
              store_floats(value, result + (row * Taps + column) * tap_size + at);
            });
      }
    });
  }

  bool is_reversed_;
  int threads_;
  Images in_{};
  Images out_{};
  int64_t down_ = 0;
  int64_t across_ = 0;
  int64_t tiles_ = 0;
};

template <int Taps>
Producer producer(const Convolution& convolution, int threads) {
  const Winograd<Taps> plan{convolution, threads};
  if (convolution.wanted != Role::filter) return {std::bind_front(&Winograd<Taps>::convolve, plan)};
  return {[plan](KernelContext& c, float* result, const Finisher* /*finish*/) {
    plan.filter_gradient(c, result);
  }};
}

}  // namespace

bool suits_winograd(const Window& w) {
  const int64_t taps = w.rows.size;
  const auto is_plain = [&](const WindowAxis& axis) {
    return axis.size == taps && axis.stride == 1 && axis.dilation == 1 &&
           std::max(axis.pad_before, axis.pad_after) < taps;
  };
  if (is_turned_off() || (taps != 3 && taps != 5) || !is_plain(w.rows) || !is_plain(w.columns) ||
      w.groups != 1 || w.input_channels % most_lanes != 0 || w.output_channels % most_lanes != 0) {
    return false;
  }
  // Fewer tiles do not repay transforming the filter, and small images waste much of each tile.
  constexpr int64_t least_tiles = 48;
  const int64_t tiles = tiles_along(w.rows.output, taps) * tiles_along(w.columns.output, taps);
  return w.batch * tiles >= least_tiles &&
         2 * tiles * points <= w.rows.output * w.columns.output * taps * taps;
}

Producer winograd_convolution(const Convolution& convolution, int thread_budget) {
  const int threads = threads_for_products(convolution.work() / 2, thread_budget);
  return convolution.window.rows.size == 3 ? producer<3>(convolution, threads)
                                           : producer<5>(convolution, threads);
}

}  // namespace actorflow::cpu
