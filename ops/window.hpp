// The layout of images, and how the window of a convolution or a pool slides over them.
#pragma once

#include <actorflow/op_registry.hpp>
#include <actorflow/ops/nn.hpp>

namespace actorflow {

/// By the attribute `data_format`. Throws if that names no layout.
bool has_channels_first(const Attrs& attrs);
/// The value of that attribute.
std::string data_format(Layout layout);

/// The sizes of a batch of images, in either layout.
struct ImageShape {
  /// Throws unless `shape` can have rank 4.
  static ImageShape of(const Shape& shape, bool channels_first = false);
  Shape shape(bool channels_first = false) const {
    return channels_first ? Shape{batch, channels, height, width}
                          : Shape{batch, height, width, channels};
  }

  int64_t batch;
  int64_t height;
  int64_t width;
  int64_t channels;
};

/// Along the height or the width. Where `input` or `size` is `any`, so is `output`.
struct WindowAxis {
  int64_t input = 0;
  int64_t size = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  int64_t output = any;

  int64_t span() const { return (size - 1) * dilation + 1; }
  /// The input position under tap `tap` of window `index`. In the padding, it is out of range.
  int64_t position(int64_t index, int64_t tap) const {
    return index * stride - pad_before + tap * dilation;
  }
  bool contains(int64_t position) const { return position >= 0 && position < input; }
};

struct Window {
  /// From a node and the shapes of its images and filter. Throws if they do not fit.
  static Window of_convolution(const NodeDef& def, const Shape& images, const Shape& filter);
  /// A "V2" op has its size and strides as its last two inputs.
  static Window of_pool(const NodeView& node, const Shape& images);

  Shape output_shape() const {
    return ImageShape{batch, rows.output, columns.output, output_channels}.shape(channels_first);
  }

  int64_t batch = 0;
  WindowAxis rows;
  WindowAxis columns;
  int64_t input_channels = 0;
  /// Fewer than the input's for a pool that spans channels.
  int64_t output_channels = 0;
  /// Each group of output channels sees one group of input channels. A depthwise filter lies in
  /// memory just as that of a convolution with one channel in each group.
  int64_t groups = 1;
  bool channels_first = false;
};

/// The attributes `strides`, `padding`, `explicit_paddings` and `data_format`.
Attrs window_attrs(Size2d strides, Padding padding, const std::optional<Margins>& margins,
                   Layout layout);
/// A number for each axis of the images: 1 for the batch and the channels.
std::vector<int64_t> spatial(Size2d size, Layout layout);

}  // namespace actorflow
