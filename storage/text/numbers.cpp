#include "storage/text/numbers.hpp"

#include <fast_float/fast_float.h>

#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>

#include "storage/text/scan.hpp"

namespace actorflow {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view typographic_minus = "\u2212";
constexpr std::string_view no_break_space = "\u00A0";
constexpr std::array group_separators{" "sv, "'"sv, "\u00A0"sv, "\u202F"sv, "\u2009"sv, "\u2019"sv};
constexpr std::array decorations{"$"sv, "%"sv, "\u20AC"sv, "\u00A3"sv, "\u00A5"sv, "\u20B9"sv,
                                 "("sv, ")"sv, "-"sv,      " "sv,      "\u00A0"sv, "\u202F"sv};

bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
bool is_foreign_letter(char c) { return is_letter(c) && c != 'e' && c != 'E'; }

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool remove_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

/// Moves the digits at the front of `text` to `plain`, and counts them.
size_t take_digits(std::string_view& text, std::string& plain) {
  const auto count = static_cast<size_t>(std::ranges::find_if_not(text, is_digit) - text.begin());
  plain += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

/// Likewise for the groups of three that follow the first digits. False if they are irregular.
bool take_groups(std::string_view& text, char mark, std::string& plain) {
  std::string_view separator = mark == '.' ? "," : ".";
  for (const std::string_view other : group_separators) {
    if (text.starts_with(other)) separator = other;
  }
  while (remove_prefix(text, separator)) {
    if (take_digits(text, plain) != 3) return false;
  }
  return true;
}

/// As C writes it, if `text` is a number that has `mark` as its decimal mark.
std::optional<std::string> plain_form(std::string_view text, char mark) {
  std::string plain;
  if (remove_prefix(text, "-") || remove_prefix(text, typographic_minus)) {
    plain = "-";
  } else {
    remove_prefix(text, "+");
  }
  const bool may_be_grouped = !text.starts_with('0');
  size_t digits = take_digits(text, plain);
  if (may_be_grouped && digits >= 1 && digits <= 3 && !take_groups(text, mark, plain)) return {};
  if (remove_prefix(text, {&mark, 1})) {
    plain += '.';
    digits += take_digits(text, plain);
  }
  if (digits == 0) return {};
  if (remove_prefix(text, "e") || remove_prefix(text, "E")) {
    plain += text.starts_with('-') ? "e-" : "e";
    if (!remove_prefix(text, "-")) remove_prefix(text, "+");
    if (take_digits(text, plain) == 0) return {};
  }
  if (!text.empty()) return {};
  return plain;
}

bool is_decorated(std::string_view text) {
  const size_t size = text.size();
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view decoration : decorations) {
      remove_prefix(text, decoration);
      remove_suffix(text, decoration);
    }
  }
  return text.size() < size && (plain_form(text, '.') || plain_form(text, ','));
}

Parsed to_plain(std::string_view text, Decimal decimal, std::string& plain) {
  text = trim_spaces(text);
  remove_prefix(text, no_break_space);
  remove_suffix(text, no_break_space);
  if (std::ranges::none_of(text, is_digit) || std::ranges::any_of(text, is_foreign_letter))
    return Parsed::not_a_number;
  const auto with_point = plain_form(text, '.');
  const auto with_comma = plain_form(text, ',');
  if (!with_point && !with_comma) {
    return is_decorated(text) ? Parsed::decorated : Parsed::not_a_number;
  }
  bool takes_point = decimal == Decimal::point;
  if (decimal == Decimal::likely_point || decimal == Decimal::unknown) {
    const bool is_settled =
        decimal == Decimal::likely_point && text.find(',') == std::string_view::npos;
    if (with_point && with_comma && with_point != with_comma && !is_settled) {
      return Parsed::ambiguous;
    }
    takes_point = with_point || decimal == Decimal::likely_point;
  }
  const auto& chosen = takes_point ? with_point : with_comma;
  if (!chosen) return Parsed::other_decimal;
  plain = *chosen;
  return Parsed::ok;
}

template <class T>
[[gnu::flatten]] bool parse_plain(std::string_view text, char mark, T& value) {
  const fast_float::parse_options options{fast_float::chars_format::general, mark};
  const auto result = fast_float::from_chars_advanced(text.begin(), text.end(), value, options);
  return result.ptr == text.end() && result.ec == std::errc{};
}

template <class T>
[[gnu::noinline]] Parsed parse_unusual(std::string_view text, Decimal decimal, T& value) {
  text = trim_spaces(text);
  if (text.empty() || is_letter(text[0])) {
    const bool may_be_special = "iInN"sv.find(text.substr(0, 1)) != std::string_view::npos;
    return may_be_special && parse_plain(text, '.', value) ? Parsed::ok : Parsed::not_a_number;
  }
  if (std::ranges::none_of(text, is_digit)) {
    remove_prefix(text, "+");
    return parse_plain(text, '.', value) ? Parsed::ok : Parsed::not_a_number;
  }
  std::string plain;
  if (const Parsed parsed = to_plain(text, decimal, plain); parsed != Parsed::ok) return parsed;
  return parse_plain(plain, '.', value) && std::isfinite(value) ? Parsed::ok : Parsed::out_of_range;
}

template <class T>
Parsed parse_float(std::string_view text, Decimal decimal, T& value) {
  const bool may_be_grouped =
      decimal == Decimal::unknown && text.size() > 4 && text[text.size() - 4] == '.';
  if (!may_be_grouped && parse_plain(text, decimal == Decimal::comma ? ',' : '.', value) &&
      std::isfinite(value)) [[likely]] {
    return Parsed::ok;
  }
  return parse_unusual(text, decimal, value);
}

[[gnu::noinline]] Parsed parse_unusual_integer(std::string_view text, Decimal decimal,
                                               int64_t& value) {
  std::string plain;
  if (const Parsed parsed = to_plain(text, decimal, plain); parsed != Parsed::ok) return parsed;
  const char* const end = plain.data() + plain.size();
  const auto [rest, error] = std::from_chars(plain.data(), end, value);
  if (plain.find('e') == std::string::npos && error != std::errc::invalid_argument) {
    if (error != std::errc{}) return Parsed::out_of_range;
    const bool is_whole = std::all_of(rest, end, [](char c) { return c == '.' || c == '0'; });
    return is_whole ? Parsed::ok : Parsed::not_whole;
  }
  double real = 0;
  parse_plain(plain, '.', real);
  if (std::abs(real) >= static_cast<double>(exact_integer_limit)) return Parsed::out_of_range;
  value = static_cast<int64_t>(real);
  return static_cast<double>(value) == real ? Parsed::ok : Parsed::not_whole;
}

}  // namespace

Parsed parse_number(std::string_view text, Decimal decimal, float& value) {
  return parse_float(text, decimal, value);
}

Parsed parse_number(std::string_view text, Decimal decimal, double& value) {
  return parse_float(text, decimal, value);
}

[[gnu::flatten]] Parsed parse_number(std::string_view text, Decimal decimal, int64_t& value) {
  const auto result = std::from_chars(text.begin(), text.end(), value);
  if (result.ptr == text.end() && result.ec == std::errc{}) [[likely]] {
    return Parsed::ok;
  }
  return parse_unusual_integer(text, decimal, value);
}

}  // namespace actorflow
