// How the window of a convolution or a pool slides over an image.
#pragma once

#include <actorflow/graph_def.hpp>

namespace actorflow {

/// Along the height or the width. Where `input` or `size` is `any`, so is `output`.
struct WindowAxis {
  int64_t input = 0;
  int64_t size = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  int64_t output = any;

  /// The input position under tap `tap` of window `index`. In the padding, it is out of range.
  int64_t position(int64_t index, int64_t tap) const {
    return index * stride - pad_before + tap * dilation;
  }
  bool contains(int64_t position) const { return position >= 0 && position < input; }
};

struct Window {
  /// From a node's attributes and the shapes of its images and filter. Throws if they do not fit.
  static Window of_convolution(const Attrs& attrs, const Shape& images, const Shape& filter);
  static Window of_pool(const Attrs& attrs, const Shape& images);

  Shape output_shape() const { return {batch, rows.output, columns.output, output_channels}; }

  int64_t batch = 0;
  WindowAxis rows;
  WindowAxis columns;
  int64_t input_channels = 0;
  int64_t output_channels = 0;
};

}  // namespace actorflow
