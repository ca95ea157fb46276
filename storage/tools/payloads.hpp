// Records of any format, as the payloads of TFRecords.
#pragma once

#include <actorflow/data_tools.hpp>

#include "storage/tables/cells.hpp"
#include "storage/tensorflow/example_writer.hpp"

namespace actorflow {

/// TFRecords keep their payloads. The elements of other formats become tf.Examples, with a feature
/// for each component.
class Payloads {
 public:
  /// Surveys a table, and throws if a column has no one type.
  Payloads(const Files& files, const DataOptions& options);

  const Dataset& dataset() const { return *dataset_; }
  /// It lasts until the next call, and no longer than `element`.
  std::string_view encode(const Tensors& element);

  /// Warns of each feature whose numbers have lost digits, and gives their counts.
  std::map<std::string, int64_t> report_rounding(const WarningHandler& warn) const;

 private:
  struct Feature {
    std::string name;
    /// float32, int64 or string.
    DType kind;
    int64_t rounded = 0;
    double first_rounded = 0;
  };

  Dataset open_table_rows(const Files& files, const DataOptions& options);
  bool is_missing(const Feature& feature, const Tensor& values) const;
  void add_floats(Feature& feature, const Tensor& values);
  void add_integers(const Feature& feature, const Tensor& values);

  DataFormat format_;
  /// Whether each cell is a list of any length.
  bool has_lists_ = false;
  MissingValues missing_;
  std::vector<Feature> features_;
  std::optional<Dataset> dataset_;
  tensorflow::ExampleWriter example_;
  std::vector<float> floats_;
  std::vector<int64_t> integers_;
};

}  // namespace actorflow
