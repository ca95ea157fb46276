#include "apps/shell/scanner.hpp"

#include <fmt/format.h>

#include <charconv>

#include "schema/spelling.hpp"

namespace actorflow::shell {
namespace {

bool is_in_name(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }
bool is_quote(char c) { return c == '"' || c == '\'' || c == '`'; }

}  // namespace

std::string suggestion(std::string_view wrong, const std::vector<std::string>& names) {
  const std::vector<std::string_view> views{names.begin(), names.end()};
  const auto nearest = nearest_name(wrong, views);
  return nearest ? fmt::format(". Did you mean `{}`?", *nearest) : "";
}

std::vector<std::string> split_commands(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::vector<std::string> commands(1);
  char quote = 0;
  bool is_comment = false;
  for (const char c : text) {
    const bool is_plain = quote == 0 && !is_comment;
    if (c == '\n' || c == '\r' || (c == ';' && is_plain)) {
      commands.emplace_back();
      quote = 0;
      is_comment = false;
    } else if (is_comment || (c == '#' && is_plain)) {
      is_comment = true;
    } else {
      quote = c == quote ? '\0' : (is_plain && is_quote(c) ? c : quote);
      if (!commands.back().empty() || (c != ' ' && c != '\t')) commands.back() += c;
    }
  }
  std::erase(commands, "");
  return commands;
}

size_t Scanner::column() {
  next_ = std::min(text_.find_first_not_of(" \t", next_), text_.size());
  return next_;
}

bool Scanner::take(std::string_view token) {
  const size_t end = column() + token.size();
  if (text_.substr(next_, token.size()) != token) return false;
  if (is_in_name(token.back()) && end < text_.size() && is_in_name(text_[end])) return false;
  next_ = end;
  return true;
}

void Scanner::expect(std::string_view token) {
  if (!take(token)) fail(fmt::format("`{}` should come here", token));
}

void Scanner::expect_end() {
  if (!at_end()) fail("the command should end here");
}

std::string Scanner::take_while(bool (*belongs)(unsigned char)) {
  const size_t first = column();
  while (next_ < text_.size() && belongs(text_[next_])) ++next_;
  return std::string{text_.substr(first, next_ - first)};
}

std::string Scanner::name() {
  return std::isdigit(static_cast<unsigned char>(peek())) != 0 ? "" : take_while(is_in_name);
}

std::string Scanner::path() {
  if (peek() == '`') return quoted();
  return take_while(
      [](unsigned char c) { return is_in_name(c) || c == '/' || c == ':' || c == '@'; });
}

std::string Scanner::word(std::string_view what) {
  if (at_end()) fail(fmt::format("{} should come here", what));
  if (is_quote(peek())) return quoted();
  return take_while([](unsigned char c) { return c != ' ' && c != '\t'; });
}

std::string Scanner::quoted() {
  const char quote = peek();
  const size_t end = text_.find(quote, next_ + 1);
  if (end == std::string_view::npos) fail("this quote is not closed");
  const size_t first = std::exchange(next_, end + 1) + 1;
  return std::string{text_.substr(first, end - first)};
}

std::optional<double> Scanner::number(bool* is_whole) {
  if (std::isdigit(static_cast<unsigned char>(peek())) == 0 && peek() != '.') return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(&text_[next_], text_.data() + text_.size(), value);
  if (error != std::errc{}) fail("this is not a number that float64 holds");
  const std::string_view digits{&text_[next_], end};
  if (is_whole != nullptr) *is_whole = digits.find_first_of(".eE") == std::string_view::npos;
  next_ += digits.size();
  return value;
}

std::optional<int64_t> Scanner::integer() {
  int64_t value = 0;
  const auto [end, error] =
      std::from_chars(text_.data() + column(), text_.data() + text_.size(), value);
  if (error == std::errc::result_out_of_range) fail("this number is too large");
  const size_t after = end - text_.data();
  if (error != std::errc{} || (after < text_.size() && (is_in_name(*end) || *end == '.')))
    return std::nullopt;
  next_ = after;
  return value;
}

int64_t Scanner::expect_integer(std::string_view what) {
  const std::optional<int64_t> value = integer();
  if (!value) fail(fmt::format("{} should come here", what));
  return *value;
}

}  // namespace actorflow::shell
