#include "storage/tables/cells.hpp"

#include <cmath>
#include <cwctype>
#include <locale>

#include "schema/fail.hpp"
#include "storage/text/scan.hpp"

namespace actorflow {
namespace {

using namespace std::string_view_literals;

const std::vector<std::string>& default_markers() {
  static const std::vector<std::string> markers{"?",    "N/A",  "n/a", "#N/A", "<NA>",
                                                "NULL", "null", "NaN", "nan",  "\\N"};
  return markers;
}

constexpr std::array missing_words{"NA"sv,   "na"sv,   "n.a."sv, "None"sv, "none"sv,
                                   "NONE"sv, "Null"sv, "-"sv,    "--"sv,   "."sv};

bool is_continuation(char c) { return (static_cast<uint8_t>(c) & 0xC0) == 0x80; }

/// For the characters of two bytes, which include the Latin, Greek and Cyrillic letters.
uint32_t lower_case(uint32_t code) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const uint32_t lower = unicode != nullptr ? towlower_l(code, unicode) : code;
  return lower >= 0x80 && lower < 0x800 ? lower : code;
}

}  // namespace

std::string fold_name(std::string_view name) {
  std::string folded{trim_spaces(name)};
  for (size_t i = 0; i < folded.size(); ++i) {
    const auto byte = static_cast<uint8_t>(folded[i]);
    if (byte >= 'A' && byte <= 'Z') {
      folded[i] = static_cast<char>(byte - 'A' + 'a');
    } else if (byte >= 0xC2 && byte < 0xE0 && is_continuation(folded[i + 1])) {
      const uint32_t lower = lower_case((byte & 0x1FU) << 6 | (folded[i + 1] & 0x3FU));
      folded[i] = static_cast<char>(0xC0 | lower >> 6);
      folded[++i] = static_cast<char>(0x80 | (lower & 0x3F));
    }
  }
  return folded;
}

std::optional<size_t> find_column(std::span<const std::string> names, std::string_view wanted) {
  if (const auto exact = std::ranges::find(names, wanted); exact != names.end()) {
    return exact - names.begin();
  }
  const std::string folded = fold_name(wanted);
  std::optional<size_t> found;
  for (size_t i = 0; i < names.size(); ++i) {
    if (fold_name(names[i]) != folded) continue;
    if (found) {
      fail(ErrorCode::invalid_argument, "the column {} could be {} or {}: write it as one of those",
           quote_value(wanted), quote_value(names[*found]), quote_value(names[i]));
    }
    found = i;
  }
  return found;
}

void fail_for_column(std::string_view file, std::span<const std::string> names,
                     std::string_view wanted, bool is_csv) {
  constexpr size_t most = 30;
  std::string list;
  for (const std::string& name : names.first(std::min(names.size(), most))) {
    list += (list.empty() ? "" : ", ") + quote_value(name);
  }
  if (names.size() > most) list += fmt::format(" and {} more", names.size() - most);
  fail(ErrorCode::not_found, "{} has no column {}. It has {}{}", file, quote_value(wanted),
       names.empty() ? "none" : list,
       is_csv ? ". If its header was not found, give --header or --title-lines" : "");
}

std::string quote_value(std::string_view text) {
  size_t size = std::min<size_t>(text.size(), 60);
  while (size > 0 && size < text.size() && is_continuation(text[size])) --size;
  std::string quoted = "\"";
  for (const char c : text.substr(0, size)) {
    if (const size_t at = "\n\r\t\""sv.find(c); at != std::string_view::npos) {
      quoted += {'\\', "nrt\""[at]};
    } else if (static_cast<uint8_t>(c) < ' ' || c == '\x7F') {
      quoted += fmt::format("\\x{:02x}", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + (size < text.size() ? "...\"" : "\"");
}

MissingValues::MissingValues(const TableOptions& options)
    : everywhere_{options.missing.value_or(default_markers())}, is_default_{!options.missing} {
  for (const std::string& marker : everywhere_) {
    lengths_[static_cast<uint8_t>(marker[0])] |= 1U << marker.size() % 8;
    double value = 0;
    if (!is_default_ && (parse_number(marker, Decimal::point, value) == Parsed::ok ||
                         parse_number(marker, Decimal::comma, value) == Parsed::ok)) {
      numbers_.push_back(value);
    }
  }
}

bool MissingValues::is_listed(std::string_view text) const {
  return std::ranges::find(everywhere_, text) != everywhere_.end();
}

bool MissingValues::among_numbers(std::string_view text, Decimal decimal) const {
  text = trim_spaces(text);
  double value = 0;
  if (!numbers_.empty() && parse_number(text, decimal, value) == Parsed::ok && has_number(value)) {
    return true;
  }
  return among_strings(text) || (is_default_ && text.size() <= 4 &&
                                 std::ranges::find(missing_words, text) != missing_words.end());
}

CellKind kind_of_integer(int64_t value) {
  return value > exact_integer_limit || value < -exact_integer_limit ? CellKind::long_integer
                                                                     : CellKind::integer;
}

CellKind kind_of_text(std::string_view text, const MissingValues& missing, Decimal decimal) {
  if (missing.among_strings(text)) return CellKind::missing;
  text = trim_spaces(text);
  double real = 0;
  const Parsed parsed = parse_number(text, decimal, real);
  if (parsed != Parsed::ok || std::isnan(real)) {
    if (parsed == Parsed::ok || missing.among_numbers(text, decimal)) return CellKind::missing_word;
    const bool is_text = parsed == Parsed::not_a_number || parsed == Parsed::out_of_range;
    return is_text ? CellKind::text : CellKind::amount;
  }
  if (missing.may_be_numbers() && missing.has_number(real)) return CellKind::missing_word;
  const char mark = decimal == Decimal::comma ? ',' : '.';
  if (real != std::trunc(real) || find_byte(text, 0, mark, 'e', 'E') < text.size() ||
      std::isinf(real)) {
    return CellKind::number;
  }
  if (text.size() > 1 && text[0] == '0' && is_digit(text[1])) return CellKind::code;
  if (std::abs(real) < static_cast<double>(exact_integer_limit)) return CellKind::integer;
  int64_t integer = 0;
  return parse_number(text, decimal, integer) == Parsed::ok ? kind_of_integer(integer)
                                                            : CellKind::code;
}

std::string* count_cell(ColumnSurvey& column, CellKind kind, int64_t width) {
  if (kind == CellKind::missing || width == 0) return nullptr;
  if (kind == CellKind::missing_word) {
    ++column.missing_words;
    return nullptr;
  }
  column.least_width = column.values == 0 ? width : std::min(column.least_width, width);
  column.most_width = std::max(column.most_width, width);
  column.values += width;
  std::string* example = &column.first_number;
  if (kind >= CellKind::amount) {
    ++column.texts;
    column.amounts += kind == CellKind::amount ? 1 : 0;
    example = &column.first_text;
  } else {
    ++column.numbers;
    column.integers += kind <= CellKind::long_integer ? 1 : 0;
    column.long_integers += kind == CellKind::long_integer ? 1 : 0;
    if (kind == CellKind::code) {
      ++column.codes;
      example = &column.first_code;
    }
  }
  return example->empty() ? example : nullptr;
}

}  // namespace actorflow
