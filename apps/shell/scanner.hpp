#pragma once

#include <optional>
#include <string>
#include <vector>

#include <actorflow/error.hpp>

namespace actorflow::shell {

/// A mistake at one place in a command.
struct TypingError : Error {
  TypingError(size_t column, const std::string& message)
      : Error{ErrorCode::invalid_argument, message}, column{column} {}

  size_t column;
};

/// ". Did you mean ...?", or nothing.
std::string suggestion(std::string_view wrong, const std::vector<std::string>& names);

/// The commands of a line or a script, without comments.
std::vector<std::string> split_commands(std::string_view text);

/// Reads one command. Each call first skips spaces, and throws `TypingError`.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_{text} {}

  size_t column();
  void go_to(size_t column) { next_ = column; }
  bool at_end() { return column() == text_.size(); }
  /// 0 at the end.
  char peek() { return at_end() ? '\0' : text_[next_]; }
  std::string_view text() const { return text_; }

  /// A word must not go on after it.
  bool take(std::string_view token);
  void expect(std::string_view token);
  void expect_end();
  /// Letters, digits and underscores. Empty if none comes.
  std::string name();
  /// Likewise, with what else a node's name may have, or anything between backquotes.
  std::string path();
  /// Anything up to a space, or between quotes.
  std::string word(std::string_view what);
  std::string quoted();
  /// `is_whole` tells whether it was written as an integer.
  std::optional<double> number(bool* is_whole = nullptr);
  std::optional<int64_t> integer();
  int64_t expect_integer(std::string_view what);

  [[noreturn]] void fail(const std::string& message) { throw TypingError{column(), message}; }

 private:
  std::string take_while(bool (*belongs)(unsigned char));

  std::string_view text_;
  size_t next_ = 0;
};

}  // namespace actorflow::shell
