#include "storage/tables/csv_syntax.hpp"

#include <actorflow/tables.hpp>

#include "storage/text/text_file.hpp"
#include "storage/text/text_framer.hpp"

namespace actorflow {
namespace {

bool is_padding(char c, char delimiter) { return is_space(c) && c != delimiter; }

/// Without the spaces around it, be they no-break spaces.
std::string_view trim_field(std::string_view field) {
  constexpr std::string_view no_break_space = "\u00A0";
  field = trim_spaces(field);
  while (field.starts_with(no_break_space))
    field = trim_spaces(field.substr(no_break_space.size()));
  while (field.ends_with(no_break_space))
    field = trim_spaces(field.substr(0, field.size() - no_break_space.size()));
  return field;
}

/// What a quote at the start of a field turns out to be.
struct Quote {
  enum Kind {
    field,    ///< It encloses the whole field.
    literal,  ///< It is part of the text, as in `"Hello" she said`.
    unclosed,
  };
  Kind kind = unclosed;
  /// Of the closing quote, and of the first byte after that which is not padding.
  size_t close = 0;
  size_t next = 0;
  bool has_escapes = false;
  bool has_line_breaks = false;
};

Quote read_quote(std::string_view text, size_t open, char delimiter) {
  Quote quote{.close = open, .next = text.size()};
  while (true) {
    quote.close = find_byte(text, quote.close + 1, '"', '\n', '\r');
    if (quote.close == text.size()) return quote;
    if (text[quote.close] != '"') {
      quote.has_line_breaks = true;
    } else if (quote.close + 1 < text.size() && text[quote.close + 1] == '"') {
      quote.has_escapes = true;
      ++quote.close;
    } else {
      break;
    }
  }
  quote.next = quote.close + 1;
  while (quote.next < text.size() && is_padding(text[quote.next], delimiter)) ++quote.next;
  if (quote.next == text.size() || text[quote.next] == delimiter ||
      is_line_break(text[quote.next])) {
    quote.kind = Quote::field;
  } else if (!quote.has_line_breaks &&
             find_byte(text.substr(0, quote.close), open, delimiter) == quote.close) {
    quote.kind = Quote::literal;
  }
  return quote;
}

bool starts_field(std::string_view row, size_t at, char delimiter) {
  while (at > 0 && is_padding(row[at - 1], delimiter)) --at;
  return at == 0 || row[at - 1] == delimiter;
}

/// Whether it has only empty fields. A lone `""` is how a table of one column writes no value.
bool is_blank(std::string_view row, char delimiter) {
  constexpr char dos_end_mark = '\x1A';
  for (size_t at = 0; at < row.size(); ++at) {
    const char c = row[at];
    if (c == '"' && row.substr(at).starts_with("\"\"") && starts_field(row, at, delimiter)) {
      ++at;
    } else if (c != delimiter && !is_space(c) && c != dos_end_mark) {
      return false;
    }
  }
  return trim_spaces(row) != "\"\"";
}

/// The search for a closing quote stops at the next quote that could open a field, so no byte is
/// searched from more than one unclosed quote, and skipping damage takes linear time.
TextRecordEnd find_row_end(std::string_view text, char delimiter) {
  TextRecordEnd end;
  size_t at = 0;
  while ((at = find_byte(text, at, '\n', '\r', '"')) < text.size() && text[at] == '"') {
    if (!starts_field(text, at, delimiter)) {
      ++at;
      continue;
    }
    const Quote quote = read_quote(text, at, delimiter);
    if (quote.kind == Quote::unclosed) {
      end.reached_end = quote.next == text.size();
      at = find_byte(text, at, '\n', '\r');
      break;
    }
    if (quote.has_line_breaks) {
      end.inner_line_breaks += count_line_breaks(text.substr(at, quote.close - at));
    }
    at = quote.next;
  }
  end.size = at;
  end.reached_end |= at == text.size();
  end.is_blank = is_blank(text.substr(0, at), delimiter);
  return end;
}

/// Whether a spreadsheet might evaluate it, even after dropping what is blank at its start.
bool looks_like_formula(std::string_view text) {
  if (text.starts_with('\t') || text.starts_with('\r')) return true;
  const auto* const first =
      std::ranges::find_if(text, [](char c) { return static_cast<uint8_t>(c) > ' '; });
  const std::string_view rest{first, text.end()};
  const std::initializer_list<std::string_view> signs{"=",      "+",      "-",      "@",
                                                      "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
  return std::ranges::any_of(signs, [&](std::string_view sign) { return rest.starts_with(sign); });
}

}  // namespace

std::unique_ptr<Framer> csv_framer(size_t max_record_bytes, char delimiter) {
  const auto find = [delimiter](std::string_view text) { return find_row_end(text, delimiter); };
  return std::make_unique<TextFramer<decltype(find)>>(max_record_bytes, find);
}

std::unique_ptr<Framer> empty_row_framer(size_t max_record_bytes, char delimiter) {
  const auto find = [delimiter](std::string_view text) {
    TextRecordEnd end = find_row_end(text, delimiter);
    end.is_blank = !end.is_blank || delimiter == ' ' ||
                   find_byte(text.substr(0, end.size), 0, delimiter) == end.size;
    return end;
  };
  return std::make_unique<TextFramer<decltype(find)>>(max_record_bytes, find);
}

const char* CsvSplitter::split(std::string_view row) {
  row = as_utf8(row, converted_);
  count_ = 0;
  quoted_ = 0;
  if (delimiter_ != ' ' && split_plain(row)) [[likely]]
    return nullptr;
  count_ = 0;
  const size_t nul = find_byte(row, 0, '\0');
  const char* const damage = split_quoted(row.substr(0, nul));
  if (nul == row.size()) return damage;
  if (damage == nullptr) --count_;
  return nul_damage;
}

void CsvSplitter::make_room(size_t more) {
  if (count_ + more > fields_.size()) fields_.resize(2 * (count_ + more));
}

bool CsvSplitter::split_plain(std::string_view row) {
  const char delimiter = delimiter_;
  size_t begin = 0;
  uint32_t spaces = 0;
  for (size_t at = 0; at < row.size(); at += scan_width) {
    if (match_bytes(row, at, '"', '\0') != 0) return false;
    const uint32_t delimiters = match_bytes(row, at, delimiter);
    spaces |= match_bytes(row, at, ' ', '\t', '\xA0') & ~delimiters;
    make_room(scan_width);
    std::string_view* field = fields_.data() + count_;
    for (uint32_t bits = delimiters; bits != 0; bits &= bits - 1) {
      const size_t end = at + std::countr_zero(bits);
      *field++ = {row.data() + begin, end - begin};
      begin = end + 1;
    }
    count_ = field - fields_.data();
  }
  make_room(1);
  fields_[count_++] = row.substr(begin);
  if (spaces != 0) {
    for (std::string_view& field : std::span{fields_}.first(count_)) field = trim_field(field);
  }
  return true;
}

const char* CsvSplitter::split_quoted(std::string_view row) {
  if (delimiter_ == ' ') row = trim_spaces(row);
  unescaped_.clear();
  unescaped_.reserve(row.size());
  for (size_t at = 0; at <= row.size(); ++at) {
    make_room(1);
    while (at < row.size() && (row[at] == ' ' || is_padding(row[at], delimiter_))) ++at;
    if (at < row.size() && row[at] == '"') {
      const Quote quote = read_quote(row, at, delimiter_);
      if (quote.kind == Quote::unclosed) {
        return "the quote that begins this field is not closed at the field's end, within the "
               "limit of a record. A quote inside quotes must be doubled";
      }
      if (quote.kind == Quote::field) {
        const std::string_view inside = row.substr(at + 1, quote.close - at - 1);
        fields_[count_++] = quote.has_escapes || quote.has_line_breaks ? unescape(inside) : inside;
        ++quoted_;
        at = quote.next;
        continue;
      }
    }
    const size_t end = find_byte(row, at, delimiter_);
    fields_[count_++] = trim_field(row.substr(at, end - at));
    at = end;
  }
  return nullptr;
}

std::string_view CsvSplitter::unescape(std::string_view quoted) {
  const size_t begin = unescaped_.size();
  for (size_t at = 0; at < quoted.size();) {
    const size_t end = find_byte(quoted, at, '"', '\r');
    unescaped_ += quoted.substr(at, end - at);
    if (end == quoted.size()) break;
    unescaped_ += quoted[end] == '"' ? '"' : '\n';
    at = quoted[end] == '"' ? end + 2 : after_line_break(quoted, end);
  }
  return std::string_view{unescaped_}.substr(begin);
}

void append_csv_text(std::string& row, std::string_view text, bool raw) {
  // A spreadsheet may cut fields at a semicolon or a tab, and find a formula after it.
  const bool needs_quotes =
      text.find_first_of(",;\t\"\n\r") != std::string_view::npos || trim_spaces(text) != text;
  if (needs_quotes) row += '"';
  if (!raw && looks_like_formula(text)) row += '\'';
  for (const char c : text) {
    if (c == '"') row += '"';
    row += c;
  }
  if (needs_quotes) row += '"';
}

}  // namespace actorflow
