// Raw records, as a program has them.
#pragma once

#include <map>
#include <variant>

#include <actorflow/tensor.hpp>

namespace actorflow {

/// One value of a record: nothing, a number, a text, or an array of either.
class Field {
 public:
  using Value = std::variant<std::monostate, bool, int64_t, double, std::string, Tensor>;

  /// A missing value.
  Field() = default;
  Field(bool flag) : value_{flag} {}
  template <std::integral T>
  Field(T number) {
    if constexpr (std::is_unsigned_v<T> && sizeof(T) == sizeof(int64_t)) {
      if (number > INT64_MAX) {
        value_ = std::to_string(number);  // An id must keep every digit.
        return;
      }
    }
    value_ = static_cast<int64_t>(number);
  }
  template <std::floating_point T>
  Field(T number) : value_{static_cast<double>(number)} {}
  Field(std::string text) : value_{std::move(text)} {}
  Field(std::string_view text) : value_{std::string{text}} {}
  Field(const char* text) : value_{std::string{text}} {}
  Field(Tensor array) : value_{std::move(array)} {}

  const Value& value() const { return value_; }

 private:
  Value value_;
};

/// A record's values, by column. The name "" stands for a model's only input.
using Instance = std::map<std::string, Field, std::less<>>;
using Instances = std::vector<Instance>;

}  // namespace actorflow
