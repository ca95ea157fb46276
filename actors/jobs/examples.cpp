#include "actors/jobs/examples.hpp"

#include <cmath>
#include <numeric>

#include <actorflow/array_files.hpp>

#include "schema/fail.hpp"
#include "schema/memory.hpp"

namespace actorflow {
namespace {

Shape record_shape(const Tensor& tensor) { return tensor.shape().slice(1, tensor.shape().rank()); }

/// Throws for the first element that is not `acceptable`, saying what it `must` be.
template <class Acceptable>
void check_values(const Tensor& tensor, const std::filesystem::path& file,
                  const Acceptable& acceptable, std::string_view must) {
  constexpr int64_t block = 1 << 16;
  const Tensor flat = tensor.reshaped({tensor.size()});
  for (int64_t first = 0; first < flat.size(); first += block) {
    const Tensor part = flat.rows(first, std::min(first + block, flat.size())).cast(DType::float64);
    const auto values = part.values<double>();
    const auto wrong = std::ranges::find_if_not(values, acceptable);
    if (wrong == values.end()) continue;
    const int64_t record =
        (first + (wrong - values.begin())) / record_shape(tensor).element_count();
    fail(ErrorCode::invalid_argument, "{}: record {} holds {}, but {}", file.string(), record + 1,
         *wrong, must);
  }
}

Tensor read_records(const std::filesystem::path& file) {
  Tensor tensor = read_array(file);
  require(tensor.shape().rank() > 0 && tensor.size() > 0 && !is_complex(tensor.dtype()) &&
              tensor.dtype() != DType::string,
          "{}: it must hold records of real numbers, not {} {}", file.string(), tensor.dtype(),
          tensor.shape());
  if (is_floating(tensor.dtype())) {
    check_values(
        tensor, file,
        [](double value) { return std::abs(value) <= std::numeric_limits<float>::max(); },
        "values must be finite in float32");
  }
  return tensor;
}

Tensor gather_rows(const Tensor& from, std::span<const int64_t> rows) {
  const DType dtype = from.dtype();
  const int64_t width = record_shape(from).element_count();
  Tensor result =
      Tensor::uninitialized(dtype, Shape{std::ssize(rows)}.followed_by(record_shape(from)));
  void* next = result.mutable_data();
  for (const int64_t row : rows) {
    copy_elements(dtype, advance(from.data(), dtype, row * width), next, width);
    next = advance(next, dtype, width);
  }
  return result;
}

Examples load_like(const DataFiles& files, const Examples& training) {
  const auto require_alike = [](const Tensor& tensor, const Tensor& model,
                                const std::filesystem::path& file) {
    require(record_shape(tensor) == record_shape(model),
            "{}: its records are {}, but the training records are {}", file.string(),
            record_shape(tensor), record_shape(model));
  };
  Examples examples = Examples::load(files);
  require_alike(examples.features, training.features, files.features);
  require_alike(examples.labels, training.labels, files.labels);
  return examples;
}

}  // namespace

Examples Examples::load(const DataFiles& files) {
  Examples examples{files, read_records(files.features), read_records(files.labels)};
  const int64_t count = examples.features.shape()[0];
  require(examples.labels.shape()[0] == count, "{} has {} records, but {} has {}",
          files.features.string(), count, files.labels.string(), examples.labels.shape()[0]);
  if (examples.features.shape().rank() == 1)
    examples.features = examples.features.reshaped({count, 1});
  if (examples.labels.size() == count) examples.labels = examples.labels.reshaped({count});
  examples.records.resize(count);
  std::iota(examples.records.begin(), examples.records.end(), 0);
  return examples;
}

std::vector<TensorType> Examples::record_types() const {
  return {{features.dtype(), record_shape(features)}, {labels.dtype(), record_shape(labels)}};
}

Tensors Examples::gather(std::span<const int64_t> chosen) const {
  return {gather_rows(features, chosen), gather_rows(labels, chosen)};
}

JobData JobData::load(const JobFile& job) {
  JobData data = job.text ? load_text(*job.text) : JobData{Examples::load(job.training_files)};
  if (job.test_files) data.test = load_like(*job.test_files, data.training);
  if (job.validation.files) data.validation = load_like(*job.validation.files, data.training);
  if (const int64_t holdout = job.validation.holdout; holdout > 0) {
    require(holdout < data.training.size(),
            "{}: holding out {} of {} records leaves none to train on",
            job.validation.holdout_place, holdout, data.training.size());
    // At random, since files may be sorted by label; but not by the seed, so that runs compare.
    const std::vector<int64_t> order = shuffled(data.training.records, {});
    data.validation = data.training;
    data.validation->records.assign(order.begin(), order.begin() + holdout);
    data.training.records.assign(order.begin() + holdout, order.end());
  }
  return data;
}

void check_labels(const Examples& examples, const LossSpec& loss, const Shape& outputs) {
  const std::filesystem::path& file = examples.files.labels;
  const Shape label = record_shape(examples.labels);
  if (loss.labels == LossSpec::Labels::classes) {
    require(label == outputs.slice(0, outputs.rank() - 1),
            "{}: {} takes one class number for each list of scores, but a label is {} and the last "
            "layer gives {}",
            file.string(), loss.name, label, outputs);
    const auto is_class = [count = static_cast<double>(outputs[-1])](double value) {
      return value >= 0 && value < count && value == std::floor(value);
    };
    return check_values(
        examples.labels, file, is_class,
        fmt::format("the last layer has outputs for the classes 0 to {} only", outputs[-1] - 1));
  }
  require(label.element_count() == outputs.element_count(),
          "{}: a label has {} values, but the last layer gives {}", file.string(),
          label.element_count(), outputs);
  if (loss.labels == LossSpec::Labels::probabilities) {
    check_values(
        examples.labels, file, [](double value) { return value >= 0 && value <= 1; },
        fmt::format("{} takes labels from 0 to 1", loss.name));
  }
}

std::vector<int64_t> shuffled(std::vector<int64_t> items, const RandomStream& random) {
  for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[random.below(i, i)]);
  return items;
}

}  // namespace actorflow
