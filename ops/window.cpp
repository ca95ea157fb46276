#include "ops/window.hpp"

#include "ops/families/family.hpp"

namespace actorflow {
namespace {

/// Keeps every product of two of these numbers from overflowing.
constexpr int64_t largest = INT32_MAX;

/// Reads a list that has a number for each axis of the images.
ImageShape per_axis(std::string_view name, const Axes& list, bool channels_first) {
  const auto in_range = [](int64_t n) { return n >= 1 && n <= largest; };
  require(list.size() == 4 && list[0] == 1 && std::ranges::all_of(list, in_range),
          "\"{}\" must be four numbers of at least 1, with 1 for the batch, not [{}]", name,
          fmt::join(list, ", "));
  return ImageShape::of(Shape{list}, channels_first);
}

Size2d spatial_attr(const Attrs& attrs, std::string_view name) {
  const ImageShape list = per_axis(name, attrs.get<Axes>(name), has_channels_first(attrs));
  require(list.channels == 1, "\"{}\" must be 1 along the channels, not {}", name, list.channels);
  return {list.height, list.width};
}

Margins explicit_margins(const Attrs& attrs) {
  const auto& list = attrs.get<Axes>("explicit_paddings");
  const bool channels_first = has_channels_first(attrs);
  const size_t channels = channels_first ? 2 : 6;
  const auto in_range = [](int64_t n) { return n >= 0 && n <= largest; };
  require(list.size() == 8 && std::ranges::all_of(list, in_range) &&
              list[0] + list[1] + list[channels] + list[channels + 1] == 0,
          "\"explicit_paddings\" must be four pairs of sizes, with 0 for the batch and the "
          "channels, not [{}]",
          fmt::join(list, ", "));
  const size_t top = channels_first ? 4 : 2;
  return {list[top], list[top + 1], list[top + 2], list[top + 3]};
}

/// Works out the output's size and, for `same`, the padding.
void slide(WindowAxis& axis, bool same) {
  require(axis.size != 0 && std::max(axis.input, axis.size) <= largest,
          "the window is empty or too large");
  if (axis.input == any || axis.size == any) return;
  if (!same) {
    const int64_t padded = axis.input + axis.pad_before + axis.pad_after;
    require(axis.span() <= padded, "a window that spans {} does not fit in an image of size {}",
            axis.span(), padded);
    axis.output = (padded - axis.span()) / axis.stride + 1;
    return;
  }
  axis.output = (axis.input + axis.stride - 1) / axis.stride;
  const int64_t total =
      std::max<int64_t>((axis.output - 1) * axis.stride + axis.span() - axis.input, 0);
  axis.pad_before = total / 2;
  axis.pad_after = total - axis.pad_before;
}

Window over(const Attrs& attrs, const Shape& shape, Size2d size, Size2d strides,
            Size2d dilations = 1) {
  const auto& padding = attrs.get<std::string>("padding");
  require(padding == "SAME" || padding == "VALID" || padding == "EXPLICIT",
          "the padding must be SAME, VALID or EXPLICIT, not {}", padding);
  const Margins margins = padding == "EXPLICIT" ? explicit_margins(attrs) : Margins{};
  const bool channels_first = has_channels_first(attrs);
  const ImageShape images = ImageShape::of(shape, channels_first);
  Window window{.batch = images.batch,
                .rows{images.height, size.height, strides.height, dilations.height, margins.top,
                      margins.bottom},
                .columns{images.width, size.width, strides.width, dilations.width, margins.left,
                         margins.right},
                .input_channels = images.channels,
                .output_channels = images.channels,
                .channels_first = channels_first};
  slide(window.rows, padding == "SAME");
  slide(window.columns, padding == "SAME");
  return window;
}

void group_channels(Window& window, const Shape& filter) {
  const int64_t channels = window.input_channels;
  window.output_channels = filter[3];
  if (channels == any || filter[2] == any || channels == filter[2]) return;
  require(channels > 0 && filter[2] > 0 && channels % filter[2] == 0,
          "the filter {} takes {} channels, but the images have {}", filter, filter[2], channels);
  window.groups = channels / filter[2];
  require(filter[3] == any || filter[3] % window.groups == 0,
          "the filter {} takes {} channels, but the images have {}, and its outputs do not divide "
          "into {} groups",
          filter, filter[2], channels, window.groups);
}

void separate_channels(Window& window, const Shape& filter) {
  const auto channels = Shape{window.input_channels}.merge({filter[2]});
  require(channels.has_value(), "the filter {} takes {} channels, but the images have {}", filter,
          filter[2], window.input_channels);
  window.groups = (*channels)[0];
  window.output_channels = Shape{window.groups, filter[3]}.element_count();
}

}  // namespace

bool has_channels_first(const Attrs& attrs) {
  const auto format = attrs.get_or<std::string>("data_format", "NHWC");
  if (format == "NCHW" || format == "NCDHW") return true;
  require(format == "NHWC" || format == "NDHWC", "the layout must be NHWC or NCHW, not {}", format);
  return false;
}

std::string data_format(Layout layout) {
  return layout == Layout::channels_first ? "NCHW" : "NHWC";
}

ImageShape ImageShape::of(const Shape& shape, bool channels_first) {
  require(shape.is_compatible_with(Shape::of_rank(4)), "images must be {}, not {}",
          channels_first ? "[batch, channels, height, width]" : "[batch, height, width, channels]",
          shape);
  return channels_first ? ImageShape{shape[0], shape[2], shape[3], shape[1]}
                        : ImageShape{shape[0], shape[1], shape[2], shape[3]};
}

Window Window::of_convolution(const NodeDef& def, const Shape& images, const Shape& filter) {
  require(filter.is_compatible_with(Shape::of_rank(4)),
          "the filter must be [height, width, input channels, output channels], not {}", filter);
  const Attrs& attrs = def.attrs;
  Window window = over(attrs, images, {filter[0], filter[1]}, spatial_attr(attrs, "strides"),
                       attrs.contains("dilations") ? spatial_attr(attrs, "dilations") : 1);
  (def.op.starts_with("Depthwise") ? separate_channels : group_channels)(window, filter);
  return window;
}

Window Window::of_pool(const NodeView& node, const Shape& images) {
  const Attrs& attrs = node.attrs();
  require(!attrs.contains("dilations"), "a pool cannot be dilated");
  const auto list = [&](std::string_view name, size_t from_end) {
    return node.def().op.ends_with("V2") ? node.integers(node.input_count() - from_end)
                                         : attrs.get<Axes>(name);
  };
  const std::optional<Axes> size_list = list("ksize", 2);
  const std::optional<Axes> stride_list = list("strides", 1);
  if (!size_list || !stride_list) {
    Window window = over(attrs, images, any, 1);
    window.output_channels = any;
    return window;
  }

  const ImageShape size = per_axis("ksize", *size_list, has_channels_first(attrs));
  const ImageShape strides = per_axis("strides", *stride_list, has_channels_first(attrs));
  Window window = over(attrs, images, {size.height, size.width}, {strides.height, strides.width});
  for (const WindowAxis& axis : {window.rows, window.columns}) {
    require(std::max(axis.pad_before, axis.pad_after) <= axis.size,
            "a pool's padding cannot be wider than its window");
  }
  if (size.channels == 1 && strides.channels == 1) return window;

  require(!window.channels_first && size.channels == strides.channels &&
              size.height * size.width == 1 && strides.height * strides.width == 1 &&
              attrs.get<std::string>("padding") != "EXPLICIT",
          "a pool along the channels must be NHWC, span one pixel, and have strides of its size");
  if (window.input_channels == any) return window;
  require(window.input_channels % size.channels == 0, "a window of {} does not divide {} channels",
          size.channels, window.input_channels);
  window.output_channels /= size.channels;
  return window;
}

Attrs window_attrs(Size2d strides, Padding padding, const std::optional<Margins>& margins,
                   Layout layout) {
  Attrs attrs{{"strides", spatial(strides, layout)},
              {"padding", std::string{padding == Padding::same ? "SAME" : "VALID"}},
              {"data_format", data_format(layout)}};
  if (!margins) return attrs;
  require(padding == Padding::valid, "margins take the place of Padding::same: give one of them");
  Axes pairs{0, 0, margins->top, margins->bottom, margins->left, margins->right};
  pairs.insert(layout == Layout::channels_first ? pairs.begin() : pairs.end(), 2, 0);
  attrs.set("padding", std::string{"EXPLICIT"});
  attrs.set("explicit_paddings", pairs);
  return attrs;
}

std::vector<int64_t> spatial(Size2d size, Layout layout) {
  return layout == Layout::channels_first ? Axes{1, 1, size.height, size.width}
                                          : Axes{1, size.height, size.width, 1};
}

}  // namespace actorflow
