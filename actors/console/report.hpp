#pragma once

#include <variant>

#include "schema/wire_message.hpp"

namespace actorflow {

/// A table that a process gives of itself. The cells of a column are all of one type.
struct Report {
  using Cell = std::variant<std::string, int64_t, double>;
  using Row = std::vector<Cell>;

  static Report from(const WireMessage& message);
  WireMessage to_message() const;

  /// Throws if there is no such column, or it has another type.
  template <class T>
  const T& get(const Row& row, std::string_view column) const {
    return std::get<T>(row.at(std::ranges::find(columns, column) - columns.begin()));
  }
  const std::string& text(const Row& row, std::string_view column) const {
    return get<std::string>(row, column);
  }

  std::vector<std::string> columns{};
  std::vector<Row> rows{};
  /// Sentences to show after it.
  std::vector<std::string> notes{};
};

/// Aligned lines: texts to the left, and numbers to the right.
std::string to_text(const Report& report);

}  // namespace actorflow
