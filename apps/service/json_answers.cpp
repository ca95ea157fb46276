#include "apps/service/json_answers.hpp"

#include <openssl/evp.h>
#include <rapidjson/writer.h>

#include <cmath>

#include "schema/fail.hpp"

namespace actorflow::service {
namespace {

class AnswerWriter {
 public:
  explicit AnswerWriter(std::string_view key) {
    json_.StartObject();
    text(key);
  }

  std::string finish() {
    json_.EndObject();
    return {buffer_.GetString(), buffer_.GetSize()};
  }

  void rows(const NamedTensors& outputs) {
    const int64_t count = outputs.empty() ? 0 : outputs.begin()->second.shape()[0];
    json_.StartArray();
    for (int64_t row = 0; row < count; ++row) named(outputs, row);
    json_.EndArray();
  }

  /// One output goes without its name.
  void named(const NamedTensors& outputs, std::optional<int64_t> row = {}) {
    if (outputs.size() != 1) json_.StartObject();
    for (const auto& [name, tensor] : outputs) {
      if (outputs.size() != 1) text(name);
      is_binary_ = name.ends_with("_bytes");
      int64_t next = row ? *row * (tensor.size() / tensor.shape()[0]) : 0;
      nested(tensor, row ? 1 : 0, next);
    }
    if (outputs.size() != 1) json_.EndObject();
  }

 private:
  void text(std::string_view value) {
    json_.String(value.data(), static_cast<rapidjson::SizeType>(value.size()));
  }

  void base64(const std::string& bytes) {
    std::string encoded((bytes.size() + 2) / 3 * 4 + 1, '\0');
    encoded.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                                   reinterpret_cast<const unsigned char*>(bytes.data()),
                                   static_cast<int>(bytes.size())));
    json_.StartObject();
    text("b64");
    text(encoded);
    json_.EndObject();
  }

  /// With the fewest digits that give the same value.
  template <class T>
  void real(T value) {
    fmt::memory_buffer digits;
    if (std::isnan(value)) {
      digits.append(std::string_view{"NaN"});
    } else if (std::isinf(value)) {
      digits.append(std::string_view{value > 0 ? "Infinity" : "-Infinity"});
    } else {
      fmt::format_to(std::back_inserter(digits), "{}", value);
      if (std::string_view{digits.data(), digits.size()}.find_first_of(".e") == std::string::npos)
        digits.append(std::string_view{".0"});
    }
    json_.RawValue(digits.data(), digits.size(), rapidjson::kNumberType);
  }

  void element(const Tensor& tensor, int64_t index) {
    if (tensor.dtype() == DType::string) {
      const std::string& value = tensor.values<std::string>()[index];
      is_binary_ ? base64(value) : text(value);
    } else if (tensor.dtype() == DType::boolean) {
      json_.Bool(tensor.values<bool>()[index]);
    } else if (tensor.dtype() == DType::int64) {
      json_.Int64(tensor.values<int64_t>()[index]);
    } else if (tensor.dtype() == DType::uint64) {
      json_.Uint64(tensor.values<uint64_t>()[index]);
    } else if (tensor.dtype() == DType::float64) {
      real(tensor.values<double>()[index]);
    } else {
      real(tensor.values<float>()[index]);
    }
  }

  void nested(const Tensor& tensor, int axis, int64_t& next) {
    if (axis == tensor.shape().rank()) return element(tensor, next++);
    json_.StartArray();
    for (int64_t i = 0; i < tensor.shape()[axis]; ++i) nested(tensor, axis + 1, next);
    json_.EndArray();
  }

  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> json_{buffer_};
  bool is_binary_ = false;
};

/// In the dtypes that `AnswerWriter` knows.
NamedTensors widened(NamedTensors outputs) {
  for (auto& [name, tensor] : outputs) {
    const DType dtype = tensor.dtype();
    require(!is_complex(dtype) && size_of(dtype) > 0 && dtype != DType::variant,
            "the output {:?} is {}, which JSON cannot hold", name, dtype);
    if (is_integer(dtype) && dtype != DType::uint64) tensor = tensor.cast(DType::int64);
    if (is_floating(dtype) && dtype != DType::float64) tensor = tensor.cast(DType::float32);
  }
  return outputs;
}

}  // namespace

std::string rows_answer(const NamedTensors& outputs) {
  AnswerWriter writer{"predictions"};
  writer.rows(widened(outputs));
  return writer.finish();
}

std::string columns_answer(const NamedTensors& outputs) {
  AnswerWriter writer{"outputs"};
  writer.named(widened(outputs));
  return writer.finish();
}

}  // namespace actorflow::service
