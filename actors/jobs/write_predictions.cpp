// Predictions as CSV.
#include <actorflow/model.hpp>

#include "actors/jobs/array_examples.hpp"
#include "actors/jobs/table/vocabulary.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// No spreadsheet takes a number for a formula, though it may begin with a sign.
void append_value(std::string& row, std::string_view text, bool raw) {
  std::string with_points{text};
  std::ranges::replace(with_points, ',', '.');
  append_csv_text(row, text, raw || numeric_value(with_points).has_value());
}

/// With one prediction for a record, its row has the probability of each class. With several, it
/// has each prediction and then its probability.
class CsvRows {
 public:
  CsvRows(const Model& model, const PredictOptions& options) : model_{model}, options_{options} {
    for (const std::string& name : model.classes())
      append_value(class_fields_.emplace_back(), name, options.raw);
  }

  std::string header(const Predictions& sample) const {
    std::vector<std::string> names = options_.keep;
    const int64_t width = width_of(sample);
    if (width == 1) {
      names.emplace_back("prediction");
      for (const std::string& name : model_.classes()) names.push_back("probability_" + name);
    }
    for (int64_t i = 0; width > 1 && i < width; ++i) {
      names.push_back(fmt::format("prediction_{}", i));
      if (!class_fields_.empty()) names.push_back(fmt::format("confidence_{}", i));
    }
    std::string text;
    for (const std::string& name : names) {
      append_value(text, name, options_.raw);
      text += ',';
    }
    text.back() = '\n';
    return text;
  }

  void append(const Predictions& predictions, std::span<const Tensor> kept,
              std::string& text) const {
    const int64_t width = width_of(predictions);
    for (int64_t row = 0; row < predictions.values.shape()[0]; ++row) {
      for (const Tensor& column : kept) {
        append_value(text, column.values<std::string>()[row], options_.raw);
        text += ',';
      }
      for (int64_t i = row * width; i < (row + 1) * width; ++i)
        append_prediction(predictions, i, width == 1, text);
      text.back() = '\n';
    }
  }

 private:
  static int64_t width_of(const Predictions& predictions) {
    const Shape& shape = predictions.values.shape();
    return shape.slice(1, shape.rank()).element_count();
  }

  void append_prediction(const Predictions& predictions, int64_t index, bool every_class,
                         std::string& text) const {
    const auto out = std::back_inserter(text);
    if (class_fields_.empty()) {
      fmt::format_to(out, "{},", predictions.values.values<double>()[index]);
      return;
    }
    const int64_t likeliest = predictions.values.values<int64_t>()[index];
    const auto probabilities = predictions.probabilities.values<double>().subspan(
        index * class_fields_.size(), class_fields_.size());
    fmt::format_to(out, "{},", class_fields_[likeliest]);
    for (const double probability :
         every_class ? probabilities : probabilities.subspan(likeliest, 1))
      fmt::format_to(out, "{:.9g},", probability);
  }

  const Model& model_;
  const PredictOptions& options_;
  std::vector<std::string> class_fields_;
};

/// Its predictions have the shape of any record's.
Tensors blank_record(const Model& model) {
  Tensors record;
  for (const Component& input : model.inputs())
    record.emplace_back(input.type.dtype, Shape{1}.followed_by(input.type.shape));
  return record;
}

void report(const PredictResult& result, const Files& files, const PredictOptions& options) {
  if (!options.on_warning) return;
  for (const std::string& sentence : result.unseen.describe(files.description()))
    options.on_warning(sentence);
  if (result.skipped == 0) return;
  options.on_warning(fmt::format(
      "{}: damaged rows skipped: {}. They have no predictions, so the rest do not line up with the "
      "input{}",
      files.description(), result.skipped,
      options.keep.empty() ? "; --keep COLUMN copies an id to each row" : ""));
}

}  // namespace

PredictResult write_predictions(const Model& model, const Files& files,
                                const std::function<bool(std::string_view)>& write,
                                const PredictOptions& options) {
  const Dataset records = model.read(files, options.reading, options.keep);
  const int64_t batch_size =
      std::min<int64_t>(scan_batch_size(records), model.is_of_table() ? 1024 : 128);
  DatasetIterator pass =
      records.batch(batch_size)
          .iterator({.threads = model.runtime().threads(), .on_warning = options.on_warning});
  const CsvRows rows{model, options};
  const auto input_count = std::ssize(model.inputs());
  PredictResult result;
  // The header waits for the first rows, so that a file which cannot be read gives no output.
  std::string text = rows.header(model.predict_columns(blank_record(model)));
  while (const std::optional<Tensors> batch = pass.next()) {
    if (!model.is_of_table()) check_records(batch->front(), files.description(), result.rows);
    const Predictions predictions =
        model.predict_columns({batch->begin(), batch->begin() + input_count});
    rows.append(predictions, std::span{*batch}.subspan(input_count), text);
    result.rows += predictions.values.shape()[0];
    result.unseen.add(predictions.unseen);
    if (!write(text)) return result;
    text.clear();
  }
  if (!text.empty()) write(text);
  result.skipped = pass.stats().skipped;
  report(result, files, options);
  return result;
}

}  // namespace actorflow
