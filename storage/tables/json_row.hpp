// One line of JSON Lines, as cells.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace actorflow {

/// A null is NaN. Strings last until the next line is read.
using JsonValue = std::variant<double, int64_t, bool, std::string_view>;

/// Reads objects. The members of a nested object are named "outer.inner", nested lists are
/// flattened, and a list that holds an object is one string, its JSON.
class JsonRowReader {
 public:
  struct Cell {
    /// The number of its name. Names are numbered as they first come.
    uint32_t name;
    uint32_t first_value;
    uint32_t count;
  };

  JsonRowReader();
  JsonRowReader(const JsonRowReader&) = delete;
  JsonRowReader& operator=(const JsonRowReader&) = delete;
  ~JsonRowReader();

  /// Gives what is wrong with the line, or else nothing.
  std::string read(std::string_view line);

  std::span<const Cell> cells() const;
  std::span<const JsonValue> values(const Cell& cell) const;
  const std::deque<std::string>& names() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace actorflow
