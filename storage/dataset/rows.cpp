#include "storage/dataset/rows.hpp"

#include <cstring>

#include "schema/memory.hpp"

namespace actorflow {
namespace {

Shape row_shape(const Tensor& stacked) { return stacked.shape().slice(1, stacked.shape().rank()); }

bool is_stacked_like(const Column& column, const Tensor& model) {
  const Shape& shape = column.stacked.shape();
  return column.stacked.has_value() &&
         std::equal(shape.begin() + 1, shape.end(), model.shape().begin() + 1, model.shape().end());
}

Tensor with_rows(const Tensor& model, int64_t count) {
  Shape shape = model.shape();
  shape.set(0, count);
  return Tensor::uninitialized(model.dtype(), shape);
}

/// `Size` is that of a row in bytes, or 0 for any size.
template <size_t Size>
void gather_bytes(std::span<const Rows> parts, std::span<const RowPlace> places, size_t column,
                  size_t size, char* target) {
  if (Size != 0) size = Size;
  for (const auto [part, row] : places) {
    const auto* rows = static_cast<const char*>(parts[part].columns[column].stacked.data());
    std::memcpy(target, rows + row * size, size);
    target += size;
  }
}

Tensor gather_stacked(std::span<const Rows> parts, std::span<const RowPlace> places, size_t column,
                      const Tensor& model) {
  Tensor result = with_rows(model, std::ssize(places));
  if (result.size() == 0) return result;
  const int64_t width = result.size() / std::ssize(places);
  if (model.dtype() == DType::string) {
    std::string* next = result.mutable_values<std::string>().data();
    for (const auto [part, row] : places) {
      const auto texts = parts[part].columns[column].stacked.values<std::string>();
      next = std::copy_n(texts.begin() + row * width, width, next);
    }
    return result;
  }
  const size_t size = width * size_of(model.dtype());
  const auto copy = size == 4 ? gather_bytes<4> : size == 8 ? gather_bytes<8> : gather_bytes<0>;
  copy(parts, places, column, size, static_cast<char*>(result.mutable_data()));
  return result;
}

Column gather_column(std::span<const Rows> parts, std::span<const RowPlace> places, size_t column) {
  const Tensor& model = parts[places.empty() ? 0 : places[0].part].columns[column].stacked;
  const auto is_alike = [&](RowPlace place) {
    return is_stacked_like(parts[place.part].columns[column], model);
  };
  if (model.has_value() && (parts.size() == 1 || std::ranges::all_of(places, is_alike)))
    return {gather_stacked(parts, places, column, model)};
  Column gathered;
  gathered.items.reserve(places.size());
  for (const auto [part, row] : places)
    gathered.items.push_back(parts[part].columns[column].at(row));
  return gathered;
}

Column concatenate_column(std::span<const Rows> parts, size_t column, int64_t count) {
  const Tensor& model = parts[0].columns[column].stacked;
  const auto is_alike = [&](const Rows& part) {
    return is_stacked_like(part.columns[column], model);
  };
  Column joined;
  if (!model.has_value() || !std::ranges::all_of(parts, is_alike)) {
    joined.items.reserve(count);
    for (const Rows& part : parts) {
      for (int64_t row = 0; row < part.count; ++row)
        joined.items.push_back(part.columns[column].at(row));
    }
    return joined;
  }
  joined.stacked = with_rows(model, count);
  void* next = joined.stacked.mutable_data();
  for (const Rows& part : parts) {
    const Tensor& rows = part.columns[column].stacked;
    copy_elements(rows.dtype(), rows.data(), next, rows.size());
    next = advance(next, rows.dtype(), rows.size());
  }
  return joined;
}

}  // namespace

Tensor Column::at(int64_t row) const {
  return stacked.has_value() ? stacked.rows(row, row + 1).reshaped(row_shape(stacked)) : items[row];
}

Rows Rows::of_element(Tensors element) {
  Rows rows{1, std::vector<Column>(element.size())};
  for (size_t i = 0; i < element.size(); ++i)
    rows.columns[i].items.push_back(std::move(element[i]));
  return rows;
}

Rows Rows::of_stacked(int64_t count, Tensors stacked) {
  Rows rows{count, std::vector<Column>(stacked.size())};
  for (size_t i = 0; i < stacked.size(); ++i) rows.columns[i].stacked = std::move(stacked[i]);
  return rows;
}

Tensors Rows::element(int64_t row) const {
  Tensors element;
  element.reserve(columns.size());
  for (const Column& column : columns) element.push_back(column.at(row));
  return element;
}

Rows Rows::slice(int64_t begin, int64_t end) const {
  Rows part{end - begin, std::vector<Column>(columns.size())};
  for (size_t i = 0; i < columns.size(); ++i) {
    const Column& whole = columns[i];
    if (whole.stacked.has_value()) {
      part.columns[i].stacked = whole.stacked.rows(begin, end);
    } else {
      part.columns[i].items.assign(whole.items.begin() + begin, whole.items.begin() + end);
    }
  }
  return part;
}

Rows gather(std::span<const Rows> parts, std::span<const RowPlace> places) {
  Rows rows{std::ssize(places)};
  for (size_t column = 0; column < parts[0].columns.size(); ++column)
    rows.columns.push_back(gather_column(parts, places, column));
  return rows;
}

Rows concatenate(std::span<const Rows> parts) {
  if (parts.size() == 1) return parts[0];
  Rows rows;
  for (const Rows& part : parts) rows.count += part.count;
  for (size_t column = 0; column < parts[0].columns.size(); ++column)
    rows.columns.push_back(concatenate_column(parts, column, rows.count));
  return rows;
}

}  // namespace actorflow
