#include "kernels/cpu/text.hpp"

#include <fast_float/fast_float.h>

#include <charconv>
#include <clocale>
#include <cstdio>

#include "schema/dispatch.hpp"

namespace actorflow::cpu {
namespace {

template <std::floating_point T>
bool parse_magnitude(std::string_view text, T& value) {
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  if (hexadecimal) text.remove_prefix(2);
  if (text.empty() || text[0] == '-') return false;
  if (!hexadecimal)
    return fast_float::from_chars(text.begin(), text.end(), value).ptr == text.end();
  const auto [end, error] =
      std::from_chars(text.begin(), text.end(), value, std::chars_format::hex);
  return end == text.end() && error == std::errc{};
}

template <class T>
bool parse_number(std::string_view text, void* numbers, int64_t index) {
  constexpr std::string_view spaces = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  text = text.substr(0, text.find_last_not_of(spaces) + 1);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T& value = static_cast<T*>(numbers)[index];
  if constexpr (std::is_integral_v<T>) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    return end == text.end() && error == std::errc{};
  } else {
    const bool negative = text.starts_with('-');
    if (!parse_magnitude(text.substr(negative ? 1 : 0), value)) return false;
    if (negative) value = -value;
    return true;
  }
}

/// Gives this thread the C locale while it lives.
class PlainLocale {
 public:
  PlainLocale() : before_{uselocale(plain())} {}
  PlainLocale(const PlainLocale&) = delete;
  PlainLocale& operator=(const PlainLocale&) = delete;
  ~PlainLocale() { uselocale(before_); }

 private:
  static locale_t plain() {
    static auto* const locale = newlocale(LC_ALL_MASK, "C", nullptr);
    return locale;
  }
  locale_t before_;
};

template <class... Values>
std::string printed(const std::string& format, Values... values) {
  std::array<char, 64> small{};
  const int size = std::snprintf(small.data(), small.size(), format.c_str(), values...);
  require(size >= 0, "cannot print a number as {:?}", format);
  if (size < std::ssize(small)) return {small.data(), static_cast<size_t>(size)};
  std::string text(size, '\0');
  std::snprintf(text.data(), text.size() + 1, format.c_str(), values...);
  return text;
}

template <class Wide, class Print>
void print_as(const Tensor& numbers, std::string* texts, const Print& print) {
  const Tensor wide = numbers.cast(dtype_of<Wide>);
  std::transform(wide.values<Wide>().begin(), wide.values<Wide>().end(), texts, print);
}

}  // namespace

NumberParser number_parser(DType dtype) {
  return dispatch(float_types + index_types + Types<uint32_t, uint64_t>{}, dtype,
                  []<class T>() -> NumberParser { return parse_number<T>; });
}

void print_numbers(const Tensor& numbers, const std::string& flags, char conversion,
                   std::string* texts) {
  const PlainLocale locale;
  const DType dtype = numbers.dtype();
  const bool is_unsigned = dtype == DType::uint8 || dtype == DType::uint16 ||
                           dtype == DType::uint32 || dtype == DType::uint64;
  if (is_complex(dtype)) {
    const std::string format = fmt::format("({0}{1},{0}{1})", flags, conversion);
    print_as<std::complex<double>>(numbers, texts, [&](std::complex<double> z) {
      return printed(format, z.real(), z.imag());
    });
  } else if (is_floating(dtype)) {
    const std::string format = flags + conversion;
    print_as<double>(numbers, texts, [&](double x) { return printed(format, x); });
  } else if (is_unsigned) {
    const std::string format = flags + "ju";
    print_as<uint64_t>(numbers, texts, [&](uintmax_t x) { return printed(format, x); });
  } else {
    const std::string format = flags + "jd";
    print_as<int64_t>(numbers, texts, [&](intmax_t x) { return printed(format, x); });
  }
}

const std::vector<std::string>& CsvSplitter::split(std::string_view record) {
  fields_.clear();
  std::string_view rest = record;
  for (int64_t column = 0; columns_.empty() || fields_.size() < columns_.size(); ++column) {
    const bool selected = columns_.empty() || columns_[fields_.size()] == column;
    rest.remove_prefix(std::min(rest.find_first_not_of("\r\n"), rest.size()));
    if (rest.empty()) {
      if (selected && record.ends_with(delimiter_)) fields_.emplace_back();
      break;
    }
    std::string field = quotes_ && rest[0] == '"' ? take_quoted(rest) : take_plain(rest);
    if (selected) fields_.push_back(std::move(field));
    if (rest.empty()) break;
    rest.remove_prefix(1);
  }
  return fields_;
}

std::string CsvSplitter::take_plain(std::string_view& rest) const {
  const std::string_view field = rest.substr(0, rest.find(delimiter_));
  require(field.find_first_of(quotes_ ? "\"\r\n" : "\r\n") == std::string_view::npos,
          "a field that is not in quotes cannot hold a quote or a line break");
  rest.remove_prefix(field.size());
  return std::string{field};
}

std::string CsvSplitter::take_quoted(std::string_view& rest) const {
  std::string field;
  while (true) {
    const size_t quote = rest.find('"', 1);
    require(quote != std::string_view::npos, "a field's quotes are not closed");
    field += rest.substr(1, quote - 1);
    rest.remove_prefix(quote + 1);
    if (rest.empty() || rest[0] == delimiter_) return field;
    require(rest[0] == '"', "a quote inside a field must be doubled");
    field += '"';
  }
}

}  // namespace actorflow::cpu
