#include "actors/console/report.hpp"

#include <cmath>

#include "schema/fail.hpp"

namespace actorflow {

namespace {

using Texts = std::vector<std::string>;

std::string shown(const Report::Cell& cell, const std::string& column) {
  const bool is_for_pasting = column == "pid" || column == "step";
  if (const auto* whole = std::get_if<int64_t>(&cell))
    return is_for_pasting ? std::to_string(*whole) : fmt::format("{}", fmt::group_digits(*whole));
  if (const auto* real = std::get_if<double>(&cell))
    return std::abs(*real) >= 100 ? fmt::format("{:.0f}", *real) : fmt::format("{:.3g}", *real);
  std::string text = std::get<std::string>(cell);
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' '; }, '?');
  return text;
}

}  // namespace

Report Report::from(const WireMessage& message) {
  Report report{.columns = message.fields.get<Texts>("columns"),
                .notes = message.fields.get<Texts>("notes")};
  if (message.tensors.empty()) return report;
  require(message.tensors.size() == report.columns.size(), "a report lacks columns");
  report.rows.resize(message.tensors[0].size());
  for (const Tensor& column : message.tensors) {
    require(column.size() == std::ssize(report.rows), "a report's columns differ in length");
    const auto append = [&](auto cells) {
      for (size_t row = 0; row < cells.size(); ++row) report.rows[row].emplace_back(cells[row]);
    };
    if (column.dtype() == DType::string) {
      append(column.values<std::string>());
    } else {
      column.dtype() == DType::int64 ? append(column.values<int64_t>())
                                     : append(column.values<double>());
    }
  }
  return report;
}

WireMessage Report::to_message() const {
  WireMessage message{.fields = {{"columns", columns}, {"notes", notes}}};
  for (size_t column = 0; column < columns.size() && !rows.empty(); ++column) {
    const auto gather = [&]<class T>(const T& /*first*/) {
      Tensor cells{dtype_of<T>, {std::ssize(rows)}};
      auto next = cells.mutable_values<T>().begin();
      for (const Row& row : rows) *next++ = std::get<T>(row.at(column));
      return cells;
    };
    message.tensors.push_back(std::visit(gather, rows[0].at(column)));
  }
  return message;
}

std::string to_text(const Report& report) {
  std::vector<Texts> lines;
  if (!report.rows.empty()) lines.push_back(report.columns);
  for (const Report::Row& row : report.rows)
    std::ranges::transform(row, report.columns, std::back_inserter(lines.emplace_back()), shown);
  std::vector<size_t> widths(report.columns.size());
  for (const Texts& line : lines) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text;
  for (const Texts& line : lines) {
    for (size_t i = 0; i < widths.size(); ++i) {
      const bool is_text = std::holds_alternative<std::string>(report.rows[0][i]);
      text += fmt::format(fmt::runtime(is_text ? "{:<{}}  " : "{:>{}}  "), line[i], widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  for (const std::string& note : report.notes) text += note + '\n';
  return text;
}

}  // namespace actorflow
