#include "actors/online/record_format.hpp"

#include <cmath>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

using Labels = LossSpec::Labels;

Shape record_shape(const Shape& batch) { return batch.slice(1, batch.rank()); }

/// Axes of size 1 may be left out or added.
bool is_same_array(const Shape& a, const Shape& b) {
  const auto real_sizes = [](const Shape& shape) {
    std::vector<int64_t> sizes{shape.begin(), shape.end()};
    std::erase(sizes, 1);
    return sizes;
  };
  return a == b || real_sizes(a) == real_sizes(b);
}

std::string_view trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t");
  return first == text.npos ? "" : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

/// Turns single values into the cells of a column.
struct CellReader {
  double number(std::monostate /*nothing*/) const {
    require(is_table, "it must be a number, not null");
    return NAN;
  }
  double number(const std::string& text) const {
    double value = NAN;
    const bool is_read = is_table && (missing.among_numbers(trimmed(text)) ||
                                      parse_number(text, Decimal::point, value) == Parsed::ok);
    if (!is_read) fail(ErrorCode::invalid_argument, "{} is not a number", quote_value(text));
    return number(value);
  }
  double number(double value) const { return is_table && missing.has_number(value) ? NAN : value; }
  double number(int64_t value) const { return number(static_cast<double>(value)); }
  double number(bool flag) const { return flag ? 1 : 0; }

  std::string text(std::monostate /*nothing*/) const { return {}; }
  std::string text(const std::string& given) const {
    const std::string_view word = trimmed(given);
    return std::string{missing.among_strings(word) ? "" : word};
  }
  std::string text(double value) const {
    return std::isnan(value) ? "" : text(fmt::format("{}", value));
  }
  std::string text(int64_t value) const { return text(std::to_string(value)); }
  std::string text(bool flag) const { return flag ? "true" : "false"; }

  template <class Value>
  void operator()(const Value& value, int64_t cell) const {
    if (column.dtype() == DType::string) {
      column.mutable_values<std::string>()[cell] = text(value);
    } else if (column.dtype() == DType::float64) {
      column.mutable_values<double>()[cell] = number(value);
    } else if (column.dtype() == DType::float32) {
      column.mutable_values<float>()[cell] = static_cast<float>(number(value));
    } else if constexpr (std::is_same_v<Value, int64_t>) {
      column.mutable_values<int64_t>()[cell] = value;
    } else {
      const double given = number(value);
      require(std::abs(given) < 0x1p63 && given == std::trunc(given), "{} is not a whole number",
              given);
      column.mutable_values<int64_t>()[cell] = static_cast<int64_t>(given);
    }
  }

  void operator()(const Tensor& array, int64_t first_cell) const {
    const auto read_all = [&](auto values) {
      for (const auto& value : values) (*this)(value, first_cell++);
    };
    require(!is_complex(array.dtype()), "it must not be complex");
    if (array.dtype() == DType::string) return read_all(array.values<std::string>());
    const Tensor wide = array.cast(is_floating(array.dtype()) ? DType::float64 : DType::int64);
    is_floating(wide.dtype()) ? read_all(wide.values<double>()) : read_all(wide.values<int64_t>());
  }

  const MissingValues& missing;
  bool is_table;
  Tensor& column;
};

TensorType type_of_placeholder(const GraphDef& graph, const std::string& name) {
  const auto node = std::ranges::find(graph.nodes, TensorName::parse(name).node, &NodeDef::name);
  if (node == graph.nodes.end()) fail(ErrorCode::data_loss, "the model lacks its input {:?}", name);
  return {node->attrs.get<DType>("dtype"), record_shape(node->attrs.get<Shape>("shape"))};
}

}  // namespace

RecordFormat::RecordFormat(const StoredModel& model, std::optional<TableEncoding> table)
    : table_{std::move(table)},
      labels_{model.labels},
      class_count_{labels_ == Labels::classes ? model.output_shape[-1] : 2},
      missing_{TableOptions{.missing = table_ ? table_->missing : std::nullopt}} {
  std::vector<std::string> optional;
  if (table_) {
    for (const TableColumn& column : table_->raw_columns()) {
      inputs_.push_back(
          {column.name, {column.dtype, column.width > 1 ? Shape{column.width} : Shape{}}});
    }
    label_ = {table_->label.name,
              {labels_ == Labels::numbers ? DType::float64 : DType::string, {}}};
    optional = table_->optional_columns();
    for (const std::string& name : table_->layout.names) places_[name] = std::nullopt;
  } else {
    inputs_ = {{"features", type_of_placeholder(model.graph, model.inputs.at(0))}};
    label_ = {"label", {DType::float64, {}}};
    if (model.learning)
      label_.type = type_of_placeholder(model.learning->graph, model.learning->labels);
  }
  if (inputs_.size() == 1) places_[""] = 0;
  for (size_t place = 0; place <= inputs_.size(); ++place) {
    places_[component(place).name] = place;
    is_optional_.push_back(std::ranges::count(optional, component(place).name) > 0);
  }
}

void RecordFormat::read_field(const Field& field, size_t column, int64_t row,
                              Tensor& values) const {
  const Shape& wanted = component(column).type.shape;
  const int64_t width = wanted.element_count();
  const CellReader reader{missing_, table_.has_value(), values};
  if (std::holds_alternative<std::monostate>(field.value())) {
    for (int64_t i = 0; i < width; ++i) reader(std::monostate{}, row * width + i);
    return;
  }
  const Tensor* array = std::get_if<Tensor>(&field.value());
  require(array == nullptr || array->has_value(), "its tensor has no value");
  const Shape given = array != nullptr ? array->shape() : Shape{};
  const bool fits = table_ ? given == wanted : is_same_array(given, wanted);
  require(fits, "it must have the shape {}, not {}", wanted, given);
  std::visit([&](const auto& value) { reader(value, row * width); }, field.value());
}

std::string RecordFormat::objection_to_label(const Tensor& labels, int64_t row) const {
  if (labels.dtype() == DType::string) {
    const std::string& text = labels.values<std::string>()[row];
    if (table_->label.is_present(labels, row)) return "";
    if (text.empty()) return "it has no value";
    return fmt::format("{} is not a label of this model, which has {}", quote_value(text),
                       list_values(table_->label.classes.words(), 10));
  }
  const int64_t width = label_.type.shape.element_count();
  for (const double value : labels.values<double>().subspan(row * width, width)) {
    if (!std::isfinite(value)) return "it must be a finite number";
    if (labels_ == Labels::probabilities && (value < 0 || value > 1))
      return fmt::format("it must be from 0 to 1, not {}", value);
    const bool is_class =
        value >= 0 && value < static_cast<double>(class_count_) && value == std::trunc(value);
    if (labels_ == Labels::classes && !is_class)
      return fmt::format("it must be a class from 0 to {}, not {}", class_count_ - 1, value);
  }
  return "";
}

void RecordFormat::read_instance(const Instance& instance, int64_t row, Tensors& columns) const {
  std::vector<const Field*> fields(columns.size());
  for (const auto& [name, field] : instance) {
    const auto place = places_.find(name);
    if (place == places_.end()) {
      std::vector<std::string> names;
      for (const Component& input : inputs_) names.push_back(input.name);
      require(!name.empty(), "it must name its columns, which are {}", list_values(names, 30));
      fail(ErrorCode::invalid_argument,
           "the column {} is unknown. The model takes {}, and the label {}", quote_value(name),
           list_values(names, 30), quote_value(label_.name));
    }
    if (place->second && *place->second < columns.size()) fields[*place->second] = &field;
  }
  static const Field absent;
  for (size_t column = 0; column < columns.size(); ++column) {
    const bool is_label = column == inputs_.size();
    try {
      require(fields[column] != nullptr || is_optional_[column], "it is missing");
      read_field(fields[column] != nullptr ? *fields[column] : absent, column, row,
                 columns[column]);
      const std::string objection = is_label ? objection_to_label(columns[column], row) : "";
      require(objection.empty(), "{}", objection);
    } catch (const Error& error) {
      throw error.at(fmt::format("the {} {}", is_label ? "label" : "column",
                                 quote_value(component(column).name)));
    }
  }
}

Tensors RecordFormat::columns_of(const Instances& instances, bool with_labels) const {
  // Each instance asks for a record's memory, however little it holds.
  constexpr int64_t most_cells = int64_t{1} << 26;
  const size_t count = inputs_.size() + (with_labels ? 1 : 0);
  int64_t cells = 0;
  for (size_t column = 0; column < count; ++column)
    cells += component(column).type.shape.element_count();
  require(instances.size() <= 1 || std::ssize(instances) * cells <= most_cells,
          "{} instances are too many at once: the most is {}", instances.size(),
          most_cells / std::max<int64_t>(cells, 1));
  Tensors columns;
  for (size_t column = 0; column < count; ++column) {
    const TensorType& type = component(column).type;
    columns.push_back(
        Tensor::uninitialized(type.dtype, Shape{std::ssize(instances)}.followed_by(type.shape)));
  }
  for (int64_t row = 0; row < std::ssize(instances); ++row) {
    try {
      read_instance(instances[row], row, columns);
    } catch (const Error& error) {
      throw error.at(fmt::format("instance {}", row));
    }
  }
  return columns;
}

Tensors RecordFormat::features_of(const Instances& instances) const {
  return columns_of(instances, false);
}

NamedTensors RecordFormat::examples_of(const Instances& instances) const {
  Tensors columns = columns_of(instances, true);
  NamedTensors named;
  for (size_t i = 0; i < columns.size(); ++i) named[component(i).name] = std::move(columns[i]);
  return named;
}

std::optional<Tensors> RecordFormat::in_order(const NamedTensors& examples) const {
  Tensors columns;
  for (size_t i = 0; i <= inputs_.size(); ++i) {
    const auto found = examples.find(component(i).name);
    if (found == examples.end()) return std::nullopt;
    const Tensor& values = columns.emplace_back(found->second);
    if (TensorType{values.dtype(), record_shape(values.shape())} != component(i).type)
      return std::nullopt;
  }
  return columns;
}

void RecordFormat::require_fit(const Tensors& batch) const {
  require(batch.size() == inputs_.size(), "the model takes {} inputs, not {}", inputs_.size(),
          batch.size());
  for (size_t i = 0; i < batch.size(); ++i) {
    const TensorType& wanted = inputs_[i].type;
    const Shape& shape = batch[i].shape();
    const auto fits = [&](const TensorType& record) {
      return table_ ? record == wanted : array_fits(record, wanted.shape);
    };
    require(batch[i].has_value() && shape.rank() > 0 && shape[0] == batch[0].shape()[0] &&
                fits({batch[i].dtype(), record_shape(shape)}),
            "the input {:?} must be {} {}, with as many rows as the others, but it is {} {}",
            inputs_[i].name, wanted.dtype, Shape{any}.followed_by(wanted.shape), batch[i].dtype(),
            shape);
  }
}

bool array_fits(const TensorType& record, const Shape& wanted) {
  return record.dtype != DType::string && !is_complex(record.dtype) &&
         (record.shape == wanted || (record.shape.rank() == 0 && wanted == Shape{1}));
}

}  // namespace actorflow
