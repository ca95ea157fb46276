#include "actors/jobs/array_examples.hpp"

#include <cmath>

#include <actorflow/array_files.hpp>
#include <actorflow/data_files.hpp>

#include "schema/fail.hpp"
#include "schema/hash.hpp"
#include "schema/memory.hpp"
#include "schema/tensor_bytes.hpp"
#include "storage/read_array.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

Shape record_shape(const Shape& batch) { return batch.slice(1, batch.rank()); }

/// A model takes a list of features, even of one, and a single label as a scalar.
Shape features_shape(const Shape& stored) { return stored.rank() == 0 ? Shape{1} : stored; }
Shape label_shape(const Shape& stored) { return stored.element_count() == 1 ? Shape{} : stored; }

Tensors as_model_takes(const Tensors& batch) {
  const Shape rows{batch[0].shape()[0]};
  return {batch[0].reshaped(rows.followed_by(features_shape(record_shape(batch[0].shape())))),
          batch[1].reshaped(rows.followed_by(label_shape(record_shape(batch[1].shape()))))};
}

Dataset reshaped_for_model(const Dataset& batches) {
  Components components = batches.components();
  Shape& features = components[0].type.shape;
  Shape& labels = components[1].type.shape;
  features = Shape{any}.followed_by(features_shape(record_shape(features)));
  labels = Shape{any}.followed_by(label_shape(record_shape(labels)));
  return batches.map(as_model_takes, components);
}

/// Throws for the first element that is not `acceptable`, saying what it `must` be.
template <class Acceptable>
void check_values(const Tensor& records, const std::string& file, int64_t first_record,
                  const Acceptable& acceptable, std::string_view must) {
  constexpr int64_t block = 1 << 16;
  const Tensor flat = records.reshaped({records.size()});
  for (int64_t first = 0; first < flat.size(); first += block) {
    const Tensor part = flat.rows(first, std::min(first + block, flat.size())).cast(DType::float64);
    const auto values = part.values<double>();
    const auto wrong = std::ranges::find_if_not(values, acceptable);
    if (wrong == values.end()) continue;
    const int64_t record =
        (first + (wrong - values.begin())) / record_shape(records.shape()).element_count();
    fail(ErrorCode::invalid_argument, "{}: record {} holds {}, but {}", file,
         first_record + record + 1, *wrong, must);
  }
}

void require_records(const std::string& file, DType dtype, const Shape& shape) {
  require(
      shape.rank() > 0 && shape.element_count() > 0 && !is_complex(dtype) && dtype != DType::string,
      "{}: it must hold records of real numbers, not {} {}", file, dtype, shape);
}

/// Reads pairs of files, of which the first is for training.
class ArrayLoader {
 public:
  explicit ArrayLoader(const JobFile& job) : job_{job} {}

  JobData load(Holdout& holdout) {
    JobData data{read(job_.training_files, holdout)};
    data.digest = features_hash_.hex() + labels_hash_.hex();
    if (!data.training.is_streamed()) {
      data.loading.bytes_read = static_cast<int64_t>(fs::file_size(job_.training_files.features) +
                                                     fs::file_size(job_.training_files.labels));
    }
    if (job_.test_files) data.test = read_like(*job_.test_files, data.training);
    if (job_.validation.files) data.validation = read_like(*job_.validation.files, data.training);
    data.label_files = std::move(label_files_);
    return data;
  }

 private:
  Examples read(const DataFiles& files, Holdout& holdout) {
    const ArrayLayout features = read_array_layout(files.features);
    const ArrayLayout labels = read_array_layout(files.labels);
    require_records(files.features.string(), features.dtype, features.shape);
    require_records(files.labels.string(), labels.dtype, labels.shape);
    const int64_t count = features.shape[0];
    require(labels.shape[0] == count, "{} has {} records, but {} has {}", files.features.string(),
            count, files.labels.string(), labels.shape[0]);
    const bool large = byte_size_of(features.dtype, features.shape) > available_memory() / 4;
    return job_.stream.value_or(large) ? stream(files, count, holdout) : read_whole(files);
  }

  Examples read_whole(const DataFiles& files) {
    const Tensors records{read_array(files.features), read_array(files.labels)};
    check(files, records, 0);
    label_files_.push_back({files.labels, Dataset::from_tensors({records[1]})});
    return Examples::in_memory(as_model_takes(records));
  }

  /// The two files must keep one order, so only the shuffle window mixes their records.
  Examples stream(const DataFiles& files, int64_t count, Holdout& holdout) {
    const Dataset labels = read_array_rows(files.labels);
    const Dataset records = Dataset::zip({read_array_rows(files.features), labels});
    DatasetIterator pass = records.batch(scan_batch_size(records)).iterator();
    for (int64_t first = 0; const std::optional<Tensors> batch = pass.next();) {
      check(files, *batch, first);
      const int64_t rows = batch->front().shape()[0];
      for (int64_t row = 0; row < rows; ++row) holdout.consider(*batch, row);
      first += rows;
    }
    label_files_.push_back({files.labels, labels});
    return {records, count, {}, reshaped_for_model};
  }

  void check(const DataFiles& files, const Tensors& records, int64_t first) {
    check_records(records[0], files.features.string(), first);
    check_records(records[1], files.labels.string(), first);
    if (!label_files_.empty()) return;
    features_hash_.add(TensorBytes{records[0]}.view());
    labels_hash_.add(TensorBytes{records[1]}.view());
  }

  Examples read_like(const DataFiles& files, const Examples& training) {
    Holdout none{0};
    Examples examples = read(files, none);
    const Components found = examples.batches(1).components();
    const Components wanted = training.batches(1).components();
    for (size_t i = 0; i < found.size(); ++i) {
      const Shape shape = record_shape(found[i].type.shape);
      require(shape == record_shape(wanted[i].type.shape),
              "{}: its records are {}, but the training records are {}",
              (i == 0 ? files.features : files.labels).string(), shape,
              record_shape(wanted[i].type.shape));
    }
    return examples;
  }

  const JobFile& job_;
  std::vector<LabelFile> label_files_;
  Hasher features_hash_;
  Hasher labels_hash_;
};

template <class Acceptable>
void check_each_label(const LabelFile& file, const Acceptable& acceptable, std::string_view must) {
  DatasetIterator pass = file.labels.batch(scan_batch_size(file.labels)).iterator({.threads = 1});
  for (int64_t first = 0; const std::optional<Tensors> batch = pass.next();) {
    check_values(batch->front(), file.path.string(), first, acceptable, must);
    first += batch->front().shape()[0];
  }
}

}  // namespace

JobData load_arrays(const JobFile& job, Holdout& holdout) { return ArrayLoader{job}.load(holdout); }

void check_records(const Tensor& records, const std::string& file, int64_t first) {
  require_records(file, records.dtype(), records.shape());
  if (!is_floating(records.dtype())) return;
  check_values(
      records, file, first,
      [](double value) { return std::abs(value) <= std::numeric_limits<float>::max(); },
      "values must be finite in float32");
}

void check_labels(const LabelFile& file, const LossSpec& loss, const Shape& outputs) {
  const Shape label = label_shape(file.labels.components()[0].type.shape);
  if (loss.labels == LossSpec::Labels::classes) {
    require(label == outputs.slice(0, outputs.rank() - 1),
            "{}: {} takes one class number for each list of scores, but a label is {} and the last "
            "layer gives {}",
            file.path.string(), loss.name, label, outputs);
    const auto is_class = [count = static_cast<double>(outputs[-1])](double value) {
      return value >= 0 && value < count && value == std::floor(value);
    };
    return check_each_label(
        file, is_class,
        fmt::format("the last layer has outputs for the classes 0 to {} only", outputs[-1] - 1));
  }
  require(label.element_count() == outputs.element_count(),
          "{}: a label has {} values, but the last layer gives {}", file.path.string(),
          label.element_count(), outputs);
  if (loss.labels == LossSpec::Labels::probabilities) {
    check_each_label(
        file, [](double value) { return value >= 0 && value <= 1; },
        fmt::format("{} takes labels from 0 to 1", loss.name));
  }
}

}  // namespace actorflow
