#pragma once

#include <actorflow/random_stream.hpp>

#include "actors/jobs/job_file.hpp"

namespace actorflow {

/// Some of the labelled records of a pair of files, in memory.
struct Examples {
  /// All of them. Throws if the files do not match each other, or hold a NaN or an infinity.
  static Examples load(const DataFiles& files);

  int64_t size() const { return std::ssize(records); }
  /// The types of one record's features and label.
  std::vector<TensorType> record_types() const;
  /// The features and the labels of these records, stacked.
  Tensors gather(std::span<const int64_t> chosen) const;

  DataFiles files;
  Tensor features;
  Tensor labels;
  /// Positions in the files.
  std::vector<int64_t> records;
};

/// A job's data, with the validation records taken out of the training ones.
struct JobData {
  static JobData load(const JobFile& job);

  Examples training;
  std::optional<Examples> validation;
  std::optional<Examples> test;
};

/// Throws, naming the file and the record, unless every label suits the loss and the model's
/// outputs for one record, which have this shape.
void check_labels(const Examples& examples, const LossSpec& loss, const Shape& outputs);

std::vector<int64_t> shuffled(std::vector<int64_t> items, const RandomStream& random);

}  // namespace actorflow
