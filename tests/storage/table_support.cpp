#include "tests/storage/table_support.hpp"

#include <fmt/format.h>
#include <iconv.h>

namespace actorflow::test {
namespace {

std::string text_of(const Tensor& scalar) {
  switch (scalar.dtype()) {
    case DType::string:
      return scalar.item<std::string>();
    case DType::int64:
      return std::to_string(scalar.item<int64_t>());
    case DType::float32:
      return fmt::to_string(scalar.item<float>());
    default:
      return fmt::to_string(scalar.item<double>());
  }
}

}  // namespace

Texts rows_of(DatasetIterator& iterator) {
  Texts rows;
  while (const auto element = iterator.next()) {
    std::string& row = rows.emplace_back();
    for (const Tensor& value : *element) row += text_of(value) + "|";
    row.pop_back();
  }
  return rows;
}

Texts rows_of(const Dataset& dataset) {
  DatasetIterator iterator = dataset.iterator();
  return rows_of(iterator);
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string encoded(std::string text, const char* encoding) {
  std::string bytes(text.size() * 4, '\0');
  char* from = text.data();
  char* to = bytes.data();
  size_t left = text.size();
  size_t room = bytes.size();
  iconv_t state = iconv_open(encoding, "UTF-8");
  iconv(state, &from, &left, &to, &room);
  iconv_close(state);
  REQUIRE(left == 0);
  bytes.resize(bytes.size() - room);
  return bytes;
}

TableText::TableText(std::string_view bytes, TableOptions options) : options_{std::move(options)} {
  put_file(path_, bytes);
}

Texts TableText::names() const {
  Texts names;
  for (const ColumnSurvey& column : survey().columns) names.push_back(column.name);
  return names;
}

Texts TableText::rows(const std::vector<TableColumn>& columns) const {
  return rows_of(read_table(path_, columns, options_));
}

Texts TableText::rows() const {
  std::vector<TableColumn> columns;
  for (const ColumnSurvey& column : survey().columns) columns.push_back(infer_column(column));
  return rows(columns);
}

}  // namespace actorflow::test
