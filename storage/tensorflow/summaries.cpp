#include "storage/tensorflow/summaries.hpp"

#include <stb/stb_image_write.h>

#include <cmath>
#include <protozero/pbf_writer.hpp>

#include "schema/fail.hpp"

namespace actorflow::tensorflow {
namespace {

using protozero::pbf_writer;

/// A summary of one value, whose fields after the tag `fill` writes.
template <class Fill>
std::string encode_value(std::string_view tag, const Fill& fill) {
  std::string bytes;
  pbf_writer summary{bytes};
  pbf_writer value{summary, 1};
  value.add_string(1, tag.data(), tag.size());
  fill(value);
  value.commit();
  return bytes;
}

/// Floats are scaled as TensorFlow does: the largest to 255 or, if any is negative, 0 to 128.
std::vector<uint8_t> pixels_of(const Tensor& image) {
  if (image.dtype() == DType::uint8) return image.to_vector<uint8_t>();
  const std::vector<double> values = image.cast(DType::float64).to_vector<double>();
  double least = 0;
  double most = 0;
  for (const double value : values) {
    if (std::isfinite(value))
      std::tie(least, most) = std::pair{std::min(least, value), std::max(most, value)};
  }
  const double extent = std::max(most, -least);
  const double scale = extent < 1e-6 ? 0 : (least < 0 ? 127 : 255) / extent;
  std::vector<uint8_t> pixels;
  pixels.reserve(values.size());
  for (const double value : values) {
    pixels.push_back(
        std::isfinite(value) ? static_cast<uint8_t>(value * scale + (least < 0 ? 128 : 0)) : 255);
  }
  return pixels;
}

std::string png_of(const Tensor& image, int height, int width, int channels) {
  std::string png;
  const auto append = [](void* text, void* data, int size) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(data), size);
  };
  if (stbi_write_png_to_func(append, &png, width, height, channels, pixels_of(image).data(), 0) ==
      0)
    fail(ErrorCode::resource_exhausted, "cannot encode an image");
  return png;
}

}  // namespace

std::string encode_scalar(std::string_view tag, double value) {
  return encode_value(tag,
                      [&](pbf_writer& fields) { fields.add_float(2, static_cast<float>(value)); });
}

std::string encode_histogram(std::string_view tag, const Tensor& values) {
  std::vector<double> numbers = values.cast(DType::float64).to_vector<double>();
  std::erase_if(numbers, [](double number) { return !std::isfinite(number); });
  if (numbers.empty()) return {};
  const auto [lowest, highest] = std::minmax_element(numbers.begin(), numbers.end());
  const double least = *lowest;
  const double most = *highest;
  const double width = most / 30 - least / 30;
  std::vector<double> counts(width > 0 ? 30 : 1);
  double sum = 0;
  double squares = 0;
  for (const double number : numbers) {
    const double place = width > 0 ? number / width - least / width : 0;
    ++counts[static_cast<size_t>(std::clamp(place, 0.0, static_cast<double>(counts.size() - 1)))];
    sum += number;
    squares += number * number;
  }
  std::vector<double> limits(counts.size(), most);
  for (size_t i = 0; i + 1 < limits.size(); ++i)
    limits[i] = least + width * static_cast<double>(i + 1);
  return encode_value(tag, [&](pbf_writer& fields) {
    pbf_writer histogram{fields, 5};
    protozero::pbf_tag_type field = 0;
    for (const double total : {least, most, static_cast<double>(numbers.size()), sum, squares})
      histogram.add_double(++field, total);
    histogram.add_packed_double(6, limits.begin(), limits.end());
    histogram.add_packed_double(7, counts.begin(), counts.end());
  });
}

void require_images(const Shape& shape) {
  constexpr int64_t longest_side = 8192;
  if (!shape.has_rank()) return;
  const auto is_side = [](int64_t size) { return size != 0 && size <= longest_side; };
  require(shape.rank() == 4 && is_side(shape[1]) && is_side(shape[2]) && shape[3] != 0 &&
              shape[3] != 2 && shape[3] <= 4,
          "images must be [count, height, width, 1, 3 or 4], with sides from 1 to {}, not {}",
          longest_side, shape);
}

std::string encode_images(std::string_view tag, const Tensor& images, int64_t most) {
  const Shape& shape = images.shape();
  require_images(shape);
  const std::array sizes{static_cast<int>(shape[1]), static_cast<int>(shape[2]),
                         static_cast<int>(shape[3])};
  std::string bytes;
  for (int64_t i = 0; i < std::min(most, shape[0]); ++i) {
    const std::string name =
        most > 1 ? fmt::format("{}/image/{}", tag, i) : fmt::format("{}/image", tag);
    bytes += encode_value(name, [&](pbf_writer& fields) {
      pbf_writer image{fields, 4};
      for (protozero::pbf_tag_type field = 1; field <= 3; ++field)
        image.add_int32(field, sizes[field - 1]);
      image.add_bytes(4, png_of(images.rows(i, i + 1), sizes[0], sizes[1], sizes[2]));
    });
  }
  return bytes;
}

}  // namespace actorflow::tensorflow
