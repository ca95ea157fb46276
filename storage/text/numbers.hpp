// Numbers as people write them.
#pragma once

#include <cstdint>
#include <string_view>

namespace actorflow {

/// What is known of a column's decimal mark. The other mark may separate thousands.
enum class Decimal : uint8_t {
  point,
  comma,
  /// 1.234 has a decimal point, so 1,5 is no number. But 1,234 is ambiguous.
  likely_point,
  /// Each value must tell, so 1,234 and 1.234 are both ambiguous.
  unknown,
};

enum class Parsed : uint8_t {
  ok,
  not_a_number,
  /// 1,234, where the decimal mark is not known.
  ambiguous,
  /// A number only with the other decimal mark.
  other_decimal,
  /// Digits with more to them: $12, 12 %, (12) or 12-.
  decorated,
  out_of_range,
  not_whole,
};

/// Besides what C reads in decimal, these take a typographic minus, spaces around the number, and
/// separators between thousands. An integer may be written as 12.0 or 1e3.
Parsed parse_number(std::string_view text, Decimal decimal, float& value);
Parsed parse_number(std::string_view text, Decimal decimal, double& value);
Parsed parse_number(std::string_view text, Decimal decimal, int64_t& value);

/// Up to this, float64 holds every integer.
inline constexpr int64_t exact_integer_limit = int64_t{1} << 53;

}  // namespace actorflow
