#include "actors/jobs/table/vocabulary.hpp"

#include <charconv>
#include <cmath>
#include <unordered_map>

#include "schema/fail.hpp"
#include "storage/tables/cells.hpp"

namespace actorflow {
namespace {

std::string loose_form(std::string_view text) {
  std::string loose = fold_name(text);
  std::erase_if(loose, [](char letter) { return letter == ' ' || letter == '\t'; });
  while (loose.ends_with('.')) loose.pop_back();
  return loose;
}

template <class Number>
std::optional<Number> parse_all(std::string_view text) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value);
  return result.ptr == end && result.ec == std::errc{} ? std::optional{value} : std::nullopt;
}

}  // namespace

std::optional<long double> numeric_value(std::string_view text) {
  std::string plain = fold_name(text);
  if (plain == "true" || plain == "false") return plain == "true" ? 1 : 0;
  if (plain.starts_with('+')) plain.erase(0, 1);
  // Long whole numbers, such as ids, would run together as doubles.
  if (plain.find_first_not_of("-0123456789") == std::string::npos) return parse_all<int64_t>(plain);
  if (plain.find(',') != std::string::npos) {
    double number = 0;
    if (parse_number(plain, Decimal::unknown, number) != Parsed::ok) return std::nullopt;
    return number;
  }
  const std::optional<double> value = parse_all<double>(plain);
  if (!value || !std::isfinite(*value) || plain.ends_with('.')) return std::nullopt;
  return *value;
}

struct Vocabulary::Index {
  std::vector<std::string> words;
  std::unordered_map<std::string_view, int32_t> exact;
  /// Empty if two words have one value, since spelling then matters.
  std::unordered_map<long double, int32_t> by_value;
  /// Nothing where several words have the form.
  std::unordered_map<std::string, std::optional<int32_t>> folded;
  std::unordered_map<std::string, int32_t> loose;
};

Vocabulary::Vocabulary(std::vector<std::string> words) {
  const auto index = std::make_shared<Index>();
  index->words = std::move(words);
  size_t numbers = 0;
  for (int32_t number = 0; const std::string& word : index->words) {
    index->exact.emplace(word, number);
    if (const auto value = numeric_value(word)) {
      index->by_value.emplace(*value, number);
      ++numbers;
    }
    const auto [entry, is_new] = index->folded.emplace(fold_name(word), number);
    if (!is_new) entry->second.reset();
    index->loose.emplace(loose_form(word), number++);
  }
  if (index->by_value.size() < numbers) index->by_value.clear();
  if (numbers < index->words.size()) {
    std::erase_if(index->by_value,
                  [](const auto& entry) { return entry.first != std::floor(entry.first); });
  }
  index_ = index;
}

const std::vector<std::string>& Vocabulary::words() const { return index_->words; }

std::optional<int32_t> Vocabulary::find(std::string_view text) const {
  if (const auto same = index_->exact.find(text); same != index_->exact.end()) return same->second;
  if (const auto like = index_->folded.find(fold_name(text)); like != index_->folded.end())
    return like->second;
  const auto value = index_->by_value.empty() ? std::nullopt : numeric_value(text);
  const auto equal = value ? index_->by_value.find(*value) : index_->by_value.end();
  return equal == index_->by_value.end() ? std::nullopt : std::optional{equal->second};
}

const std::string* Vocabulary::resembling(std::string_view text) const {
  const auto similar = index_->loose.find(loose_form(text));
  return similar == index_->loose.end() ? nullptr : &index_->words[similar->second];
}

std::string list_values(const std::vector<std::string>& values, size_t most) {
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(most, values.size()); ++i)
    shown.push_back(quote_value(values[i]));
  return fmt::format("{}{}", fmt::join(shown, ", "),
                     values.size() > most ? fmt::format(" and {} more", values.size() - most) : "");
}

std::string_view describe_difference(std::string_view text, std::string_view word) {
  return text.ends_with('.') == word.ends_with('.') ? "letter case or spaces"
                                                    : "a stray full stop (\".\") at the end";
}

}  // namespace actorflow
