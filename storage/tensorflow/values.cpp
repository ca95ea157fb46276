#include "storage/tensorflow/values.hpp"

#include <climits>
#include <cstring>

#include "schema/fail.hpp"
#include "schema/memory.hpp"

namespace actorflow::tensorflow {
namespace {

template <class T, class Field>
Tensor vector_of(const Field& field) {
  Tensor values = Tensor::uninitialized(dtype_of<T>, {field.size()});
  std::transform(field.begin(), field.end(), values.mutable_values<T>().begin(),
                 [](const auto& value) { return static_cast<T>(value); });
  return values;
}

Tensor from_bytes(DType dtype, const void* data, size_t size) {
  require(dtype != DType::string, "its strings are stored in a packed form that cannot be read");
  require(size % size_of(dtype) == 0, "{} bytes do not make {} values", size, dtype);
  // A file can hold any value in a boolean's byte.
  const DType stored = dtype == DType::boolean ? DType::uint8 : dtype;
  Tensor values = Tensor::uninitialized(stored, {static_cast<int64_t>(size / size_of(dtype))});
  copy_elements(stored, data, values.mutable_data(), values.size());
  return values.cast(dtype);
}

Tensor with_bits_of(DType dtype, const Tensor& parts) {
  return from_bytes(dtype, parts.data(), parts.byte_size());
}

Tensor listed_values(DType dtype, const wire::Tensor& stored) {
  switch (dtype) {
    case DType::float32:
      return vector_of<float>(stored.floats());
    case DType::float64:
      return vector_of<double>(stored.doubles());
    case DType::int64:
      return vector_of<int64_t>(stored.int64s());
    case DType::uint32:
      return vector_of<uint32_t>(stored.uint32s());
    case DType::uint64:
      return vector_of<uint64_t>(stored.uint64s());
    case DType::boolean:
      return vector_of<bool>(stored.bools());
    case DType::string:
      return vector_of<std::string>(stored.strings());
    case DType::complex64:
      return with_bits_of(dtype, vector_of<float>(stored.complex64_parts()));
    case DType::complex128:
      return with_bits_of(dtype, vector_of<double>(stored.complex128_parts()));
    case DType::float16:
    case DType::bfloat16:
      return with_bits_of(dtype, vector_of<uint16_t>(stored.half_bits()));
    default:
      return vector_of<int32_t>(stored.ints()).cast(dtype);
  }
}

}  // namespace

bool parse(std::string_view bytes, google::protobuf::MessageLite& message) {
  return bytes.size() < INT_MAX &&
         message.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

DType to_dtype(int number) {
  constexpr int reference_offset = 100;
  if (number > reference_offset) number -= reference_offset;
  try {
    return dtype_from_number(number);
  } catch (const Error&) {
    fail(ErrorCode::unimplemented,
         "TensorFlow's dtype number {} is unsupported, as are all quantized and 8-bit float types",
         number);
  }
}

Shape to_shape(const wire::Shape& shape) {
  if (shape.unknown_rank()) return Shape::unknown();
  Shape sizes;
  for (const auto& dimension : shape.dimensions()) sizes.push_back(dimension.size());
  return sizes;
}

StoredTensor::StoredTensor(const wire::Tensor& stored) : shape_{to_shape(stored.shape())} {
  const DType dtype = to_dtype(stored.dtype());
  require(dtype != DType::variant && dtype != DType::resource, "a constant cannot hold a {}",
          dtype);
  byte_size_of(dtype, shape_);
  const int64_t count = shape_.element_count();
  if (const std::string& content = stored.content(); !content.empty()) {
    listed_ = from_bytes(dtype, content.data(), content.size());
    require(listed_.size() == count, "it holds {} values for the shape {}", listed_.size(), shape_);
    return;
  }
  listed_ = listed_values(dtype, stored);
  if (listed_.size() == 0) listed_ = Tensor{dtype, {1}};
  if (listed_.size() > count) listed_ = listed_.rows(0, count);
}

size_t StoredTensor::repeated_bytes() const {
  const auto repeats = static_cast<size_t>(shape_.element_count() - listed_.size());
  if (repeats == 0) return 0;
  size_t each = size_of(listed_.dtype());
  if (listed_.dtype() == DType::string) each += listed_.values<std::string>().back().size();
  size_t bytes = 0;
  return __builtin_mul_overflow(repeats, each, &bytes) ? SIZE_MAX : bytes;
}

Tensor StoredTensor::expand() const {
  if (listed_.size() == shape_.element_count()) return listed_.reshaped(shape_);
  const DType dtype = listed_.dtype();
  Tensor whole = Tensor::uninitialized(dtype, shape_);
  void* data = whole.mutable_data();
  copy_elements(dtype, listed_.data(), data, listed_.size());
  const int64_t last = listed_.size() - 1;
  for (int64_t filled = last + 1; filled < whole.size();) {
    const int64_t count = std::min(filled - last, whole.size() - filled);
    copy_elements(dtype, advance(data, dtype, last), advance(data, dtype, filled), count);
    filled += count;
  }
  return whole;
}

Tensor StoredTensor::only_value() const {
  return listed_.size() == 1 ? listed_.reshaped({}) : Tensor{};
}

}  // namespace actorflow::tensorflow
