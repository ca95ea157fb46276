#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace actorflow {

/// The number that `text` spells, with a decimal point, or a comma that cannot be one between
/// thousands. "true" and "false", in any letter case, are 1 and 0.
std::optional<long double> numeric_value(std::string_view text);

/// Numbered words. It is immutable and cheap to copy.
class Vocabulary {
 public:
  explicit Vocabulary(std::vector<std::string> words = {});

  const std::vector<std::string>& words() const;
  /// The word that is `text`, or else the only one that differs from it just by letter case or that
  /// has its value, as "1" has that of "1.0". Fractions match so only if every word is a number.
  std::optional<int32_t> find(std::string_view text) const;
  /// The first word that differs from `text` at most by letter case, spaces or full stops at its
  /// end. Null if there is none.
  const std::string* resembling(std::string_view text) const;

 private:
  struct Index;
  std::shared_ptr<const Index> index_;
};

/// Such as `"a", "b" and 3 more`.
std::string list_values(const std::vector<std::string>& values, size_t most);
/// How a text that is not `word` resembles it, such as "a full stop at the end".
std::string_view describe_difference(std::string_view text, std::string_view word);

}  // namespace actorflow
