#include <cmath>
#include <limits>

#include "schema/fail.hpp"
#include "storage/tables/cells.hpp"

namespace actorflow {
namespace {

std::string explain(Parsed parsed, std::string_view text, DType dtype) {
  const std::string value = quote_value(text);
  switch (parsed) {
    case Parsed::ambiguous:
      return value +
             " is ambiguous: its mark may be decimal, or separate thousands. Give the decimal "
             "mark (--decimal)";
    case Parsed::other_decimal:
      return value +
             " is not a number with the decimal mark that the file has. If that mark is wrong, "
             "give it (--decimal)";
    case Parsed::decorated:
      return value + " is not a plain number: write it without a unit or brackets, its sign first";
    case Parsed::out_of_range:
      return fmt::format("{} is too large for {}", value, dtype);
    case Parsed::not_whole:
      return value + " is not a whole number";
    default:
      return value + " is not a number";
  }
}

bool is_required(const TableColumn& column) {
  return column.required || column.dtype == DType::int64;
}

}  // namespace

RowBuilder::RowBuilder(const std::vector<TableColumn>& columns, const MissingValues& missing,
                       size_t most_rows)
    : missing_{missing} {
  const auto rows = static_cast<int64_t>(most_rows);
  slots_.reserve(columns.size());
  for (const TableColumn& column : columns) {
    Tensor values = Tensor::uninitialized(
        column.dtype, column.width == 1 ? Shape{rows} : Shape{rows, column.width});
    void* const data = values.mutable_data();
    slots_.push_back({&column, std::move(values), data});
  }
}

template <class T>
T& RowBuilder::next_value(Slot& slot) {
  return static_cast<T*>(slot.data)[rows_ * slot.column->width + slot.filled++];
}

bool RowBuilder::refuse(const Slot& slot, std::string problem) {
  problem_ = std::move(problem);
  problem_column_ = &slot - slots_.data();
  return false;
}

[[gnu::cold, gnu::noinline]] bool RowBuilder::refuse_more(const Slot& slot) {
  return refuse(slot, fmt::format("it has more values than the {} expected", slot.column->width));
}

[[gnu::cold, gnu::noinline]] bool RowBuilder::refuse_text(const Slot& slot, Parsed parsed,
                                                          std::string_view text) {
  return refuse(slot, explain(parsed, text, slot.column->dtype));
}

bool RowBuilder::has_room(const Slot& slot) {
  if (slot.filled < slot.column->width) [[likely]] {
    return true;
  }
  return refuse_more(slot);
}

[[gnu::noinline]] bool RowBuilder::add_missing(Slot& slot, std::string_view text) {
  if (is_required(*slot.column)) {
    return refuse(slot, text.empty() ? "the value is missing"
                                     : fmt::format("the value is missing ({})", quote_value(text)));
  }
  if (slot.column->dtype == DType::string) {
    next_value<std::string>(slot).clear();
  } else if (slot.column->dtype == DType::float32) {
    next_value<float>(slot) = std::numeric_limits<float>::quiet_NaN();
  } else {
    next_value<double>(slot) = std::numeric_limits<double>::quiet_NaN();
  }
  return true;
}

bool RowBuilder::add_string(Slot& slot, std::string_view text) {
  if (missing_.among_strings(text)) return add_missing(slot, text);
  if (slot.column->objection) {
    std::string objection = slot.column->objection(text);
    if (!objection.empty()) return refuse(slot, std::move(objection));
  }
  // Appending is quicker than assigning, which allows for overlap.
  std::string& value = next_value<std::string>(slot);
  value.clear();
  value.append(text);
  return true;
}

template <class T>
bool RowBuilder::add_parsed(Slot& slot, std::string_view text) {
  if (text.empty() || (missing_.may_be_numbers() && missing_.among_numbers(text, slot.decimal))) {
    return add_missing(slot, text);
  }
  T value{};
  const Parsed parsed = parse_number(text, slot.decimal, value);
  if (parsed == Parsed::ok && !std::isnan(value)) [[likely]] {
    next_value<T>(slot) = value;
    return true;
  }
  if (parsed == Parsed::ok || missing_.among_numbers(text, slot.decimal))
    return add_missing(slot, text);
  return refuse_text(slot, parsed, text);
}

bool RowBuilder::add_text(size_t column, std::string_view text) {
  Slot& slot = slots_[column];
  if (!has_room(slot)) return false;
  switch (slot.column->dtype) {
    case DType::float32:
      return add_parsed<float>(slot, text);
    case DType::float64:
      return add_parsed<double>(slot, text);
    case DType::int64:
      return add_parsed<int64_t>(slot, text);
    default:
      return add_string(slot, text);
  }
}

bool RowBuilder::add_integer(size_t column, int64_t value) {
  Slot& slot = slots_[column];
  if (!has_room(slot)) return false;
  if (missing_.has_number(value)) return add_missing(slot, fmt::to_string(value));
  switch (slot.column->dtype) {
    case DType::float32:
      next_value<float>(slot) = static_cast<float>(value);
      return true;
    case DType::float64:
      next_value<double>(slot) = static_cast<double>(value);
      return true;
    case DType::int64:
      next_value<int64_t>(slot) = value;
      return true;
    default:
      return add_string(slot, fmt::to_string(value));
  }
}

template <class T>
bool RowBuilder::add_real(Slot& slot, T value) {
  if (!has_room(slot)) return false;
  if (std::isnan(value)) return add_missing(slot, "NaN");
  if (missing_.has_number(value)) return add_missing(slot, fmt::to_string(value));

  const auto refuse_as = [&](Parsed parsed) {
    return refuse_text(slot, parsed, fmt::to_string(value));
  };
  switch (slot.column->dtype) {
    case DType::float32:
      if (std::isinf(static_cast<float>(value)) && !std::isinf(value)) {
        return refuse_as(Parsed::out_of_range);
      }
      next_value<float>(slot) = static_cast<float>(value);
      return true;
    case DType::float64:
      next_value<double>(slot) = value;
      return true;
    case DType::int64:
      if (value != std::trunc(value)) return refuse_as(Parsed::not_whole);
      if (std::abs(value) >= static_cast<T>(exact_integer_limit)) {
        return refuse_as(Parsed::out_of_range);
      }
      next_value<int64_t>(slot) = static_cast<int64_t>(value);
      return true;
    default:
      return add_string(slot, fmt::to_string(value));
  }
}

bool RowBuilder::add_number(size_t column, double value) { return add_real(slots_[column], value); }

bool RowBuilder::add_number(size_t column, float value) { return add_real(slots_[column], value); }

bool RowBuilder::end_row() {
  for (Slot& slot : slots_) {
    const int64_t width = slot.column->width;
    if (slot.filled != width) [[unlikely]] {
      if (slot.filled > 0) {
        return refuse(slot, fmt::format("it has {} of the {} values expected", slot.filled, width));
      }
      while (slot.filled < width) {
        if (!add_missing(slot, {})) return false;
      }
    }
    slot.filled = 0;
  }
  ++rows_;
  return true;
}

void RowBuilder::drop_row() {
  for (Slot& slot : slots_) slot.filled = 0;
}

Rows RowBuilder::finish() && {
  Tensors stacked;
  stacked.reserve(slots_.size());
  for (const Slot& slot : slots_) stacked.push_back(slot.values.rows(0, rows_));
  return Rows::of_stacked(rows_, std::move(stacked));
}

}  // namespace actorflow
