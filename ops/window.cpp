#include "ops/window.hpp"

#include "ops/families/family.hpp"

namespace actorflow {
namespace {

/// Keeps every product of two of these numbers from overflowing.
constexpr int64_t largest = INT32_MAX;

Axes spatial_list(const Attrs& attrs, std::string_view name) {
  const auto& list = attrs.get<Axes>(name);
  require(list.size() == 4 && list[0] == 1 && list[3] == 1 && std::min(list[1], list[2]) >= 1 &&
              std::max(list[1], list[2]) <= largest,
          "\"{}\" must be [1, height, width, 1] with both at least 1, not [{}]", name,
          fmt::join(list, ", "));
  return list;
}

WindowAxis slide(const Attrs& attrs, size_t axis, int64_t input, int64_t size) {
  WindowAxis window{input, size, spatial_list(attrs, "strides")[axis]};
  if (attrs.contains("dilations")) window.dilation = spatial_list(attrs, "dilations")[axis];
  const auto& padding = attrs.get<std::string>("padding");
  require(padding == "SAME" || padding == "VALID", "the padding must be SAME or VALID, not {}",
          padding);
  require(size != 0 && std::max(input, size) <= largest, "the window is empty or too large");
  if (input == any || size == any) return window;

  const int64_t span = (size - 1) * window.dilation + 1;
  if (padding == "VALID") {
    require(span <= input, "a window that spans {} does not fit in an image of size {}", span,
            input);
    window.output = (input - span) / window.stride + 1;
    return window;
  }
  window.output = (input + window.stride - 1) / window.stride;
  const int64_t total = std::max<int64_t>((window.output - 1) * window.stride + span - input, 0);
  window.pad_before = total / 2;
  window.pad_after = total - window.pad_before;
  return window;
}

Window over(const Attrs& attrs, const Shape& images, int64_t height, int64_t width) {
  require_channels_last(attrs);
  require(images.is_compatible_with(Shape::of_rank(4)),
          "images must be [batch, height, width, channels], not {}", images);
  return {images[0], slide(attrs, 1, images[1], height), slide(attrs, 2, images[2], width),
          images[3], images[3]};
}

}  // namespace

Window Window::of_convolution(const Attrs& attrs, const Shape& images, const Shape& filter) {
  require(filter.is_compatible_with(Shape::of_rank(4)),
          "the filter must be [height, width, input channels, output channels], not {}", filter);
  Window window = over(attrs, images, filter[0], filter[1]);
  require(Shape{images[3]}.is_compatible_with({filter[2]}),
          "the filter {} takes {} channels, but the images {} have {}", filter, filter[2], images,
          images[3]);
  window.output_channels = filter[3];
  return window;
}

Window Window::of_pool(const Attrs& attrs, const Shape& images) {
  require(!attrs.contains("dilations"), "a pool cannot be dilated");
  const Axes size = spatial_list(attrs, "ksize");
  return over(attrs, images, size[1], size[2]);
}

}  // namespace actorflow
