// What a model's raw records are, and how instances become them.
#pragma once

#include <actorflow/instance.hpp>

#include "actors/jobs/stored_model.hpp"
#include "actors/jobs/table/encoding.hpp"
#include "storage/tables/cells.hpp"

namespace actorflow {

/// Its errors are `invalid_argument`, and name the instance and the column.
class RecordFormat {
 public:
  RecordFormat(const StoredModel& model, std::optional<TableEncoding> table);

  const std::optional<TableEncoding>& table() const { return table_; }
  /// As in `Model`.
  const Components& inputs() const { return inputs_; }
  const Component& label() const { return label_; }

  /// A tensor for each input. Labels are ignored.
  Tensors features_of(const Instances& instances) const;
  /// Those and the labels, by name.
  NamedTensors examples_of(const Instances& instances) const;
  /// The features and then the labels, unless the examples were made for a model that differs.
  std::optional<Tensors> in_order(const NamedTensors& examples) const;
  /// Throws unless the batch has a fitting tensor for each input.
  void require_fit(const Tensors& batch) const;

 private:
  Tensors columns_of(const Instances& instances, bool with_labels) const;
  void read_instance(const Instance& instance, int64_t row, Tensors& columns) const;
  void read_field(const Field& field, size_t column, int64_t row, Tensor& values) const;
  /// Empty if the model can learn from it.
  std::string objection_to_label(const Tensor& labels, int64_t row) const;
  const Component& component(size_t column) const {
    return column < inputs_.size() ? inputs_[column] : label_;
  }

  std::optional<TableEncoding> table_;
  LossSpec::Labels labels_;
  int64_t class_count_;
  Components inputs_;
  Component label_;
  MissingValues missing_;
  /// The label comes after the inputs. Columns that training left out have none.
  std::map<std::string, std::optional<size_t>, std::less<>> places_;
  /// By place, whether an instance may leave it out.
  std::vector<bool> is_optional_;
};

/// An array of single numbers may be stored without their axis.
bool array_fits(const TensorType& record, const Shape& wanted);

}  // namespace actorflow
