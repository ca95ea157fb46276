#include "storage/tables/json_row.hpp"

#include <simdjson.h>

#include <charconv>
#include <cmath>
#include <unordered_map>

#include "schema/fail.hpp"
#include "storage/tables/cells.hpp"
#include "storage/text/text_file.hpp"

namespace actorflow {
namespace {

using simdjson::dom::element;
using simdjson::dom::element_type;

/// What Python writes and JSON lacks becomes what it has: NaN a null, and an infinity or an integer
/// past 64 bits a string, which a column of numbers can still parse.
std::string as_standard_word(std::string_view word) {
  if (word == "NaN") return "null";
  int64_t integer = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), integer);
  const bool too_long = end == word.end() && error == std::errc::result_out_of_range;
  if (too_long || word == "Infinity" || word == "-Infinity") return fmt::format("\"{}\"", word);
  return std::string{word};
}

std::string as_standard_json(std::string_view line) {
  std::string json;
  while (!line.empty()) {
    size_t size = std::max<size_t>(line.find_first_of("\"{}[],: \t"), 1);
    if (line.front() == '"') {
      while (size < line.size() && line[size] != '"') size += line[size] == '\\' ? 2 : 1;
      ++size;
    }
    const std::string_view word = line.substr(0, size);
    json += as_standard_word(word);
    line.remove_prefix(word.size());
  }
  return json;
}

}  // namespace

struct JsonRowReader::State {
  struct Name {
    /// The last row that had it.
    int64_t row = -1;
    /// The name that came next then.
    uint32_t follower = 0;
  };

  simdjson::error_code parse(std::string_view line, element& root) {
    padded.assign(line).append(simdjson::SIMDJSON_PADDING, ' ');
    return parser.parse(padded.data(), line.size(), false).get(root);
  }

  uint32_t number_of_path() {
    const uint32_t guess = cells.empty() ? 0 : uses[cells.back().name].follower;
    if (guess < names.size() && names[guess] == path) return guess;
    auto found = numbers.find(path);
    if (found == numbers.end()) {
      found = numbers.emplace(names.emplace_back(path), uses.size()).first;
      uses.emplace_back();
    }
    if (!cells.empty()) uses[cells.back().name].follower = found->second;
    return found->second;
  }

  /// False if it holds an object.
  bool add_values(const element& value) {
    switch (value.type()) {
      case element_type::OBJECT:
        return false;
      case element_type::ARRAY:
        for (const element item : simdjson::dom::array{value}) {
          if (!add_values(item)) return false;
        }
        break;
      case element_type::INT64:
        values.emplace_back(int64_t{value});
        break;
      case element_type::UINT64:
        add_json_text(value);
        break;
      case element_type::DOUBLE:
        values.emplace_back(double{value});
        break;
      case element_type::STRING:
        values.emplace_back(value.get_string().value());
        break;
      case element_type::BOOL:
        values.emplace_back(bool{value});
        break;
      case element_type::NULL_VALUE:
        values.emplace_back(std::nan(""));
        break;
    }
    return true;
  }

  void add_json_text(const element& value) {
    values.emplace_back(std::string_view{texts.emplace_back(simdjson::minify(value))});
  }

  /// Gives what is wrong, or else nothing.
  std::string add_members(simdjson::dom::object object) {
    // Each name repeats those of the objects around it, so long ones could fill the memory.
    constexpr size_t longest_name = 1024;
    const size_t outer = path.size();
    for (const simdjson::dom::key_value_pair member : object) {
      path.resize(outer);
      path += member.key;
      if (path.size() > longest_name)
        return fmt::format("the name {} is longer than {} bytes", quote_value(path), longest_name);
      if (member.value.is_object()) {
        path += '.';
        if (std::string problem = add_members(member.value); !problem.empty()) return problem;
        continue;
      }
      const uint32_t name = number_of_path();
      if (std::exchange(uses[name].row, row) == row)
        return fmt::format("the row has {} twice", quote_value(path));
      const auto first = static_cast<uint32_t>(values.size());
      if (!add_values(member.value)) {
        values.resize(first);
        add_json_text(member.value);
      }
      cells.push_back({name, first, static_cast<uint32_t>(values.size()) - first});
    }
    return {};
  }

  simdjson::dom::parser parser;
  std::string padded;
  int64_t row = 0;
  std::string path;
  std::vector<Cell> cells;
  std::vector<JsonValue> values;
  /// What the values that are not the parser's point into.
  std::deque<std::string> texts;

  std::deque<std::string> names;
  std::vector<Name> uses;
  std::unordered_map<std::string_view, uint32_t> numbers;
};

JsonRowReader::JsonRowReader() : state_{std::make_unique<State>()} {}
JsonRowReader::~JsonRowReader() = default;

std::string JsonRowReader::read(std::string_view line) {
  State& state = *state_;
  ++state.row;
  state.path.clear();
  state.cells.clear();
  state.values.clear();
  state.texts.clear();
  element root;
  simdjson::error_code error = state.parse(line, root);
  if (error != simdjson::SUCCESS) {
    std::string converted;
    error = state.parse(as_standard_json(as_utf8(line, converted)), root);
  }
  if (error != simdjson::SUCCESS)
    return fmt::format("{} is not valid JSON: {}", quote_value(line),
                       simdjson::error_message(error));
  if (!root.is_object()) return fmt::format("{} is not a JSON object", quote_value(line));
  return state.add_members(root);
}

std::span<const JsonRowReader::Cell> JsonRowReader::cells() const { return state_->cells; }

std::span<const JsonValue> JsonRowReader::values(const Cell& cell) const {
  return std::span{state_->values}.subspan(cell.first_value, cell.count);
}

const std::deque<std::string>& JsonRowReader::names() const { return state_->names; }

}  // namespace actorflow
