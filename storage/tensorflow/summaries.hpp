// TensorFlow's `Summary` messages, serialized. To join two is to merge them.
#pragma once

#include <actorflow/tensor.hpp>

namespace actorflow::tensorflow {

std::string encode_scalar(std::string_view tag, double value);
std::string encode_histogram(std::string_view tag, const Tensor& values);
/// Throws unless they are [count, height, width, 1, 3 or 4].
void require_images(const Shape& shape);
std::string encode_images(std::string_view tag, const Tensor& images, int64_t most);

}  // namespace actorflow::tensorflow
