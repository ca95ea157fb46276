// A job's data, whatever its kind, as datasets.
#pragma once

#include "actors/jobs/holdout.hpp"
#include "actors/jobs/job_file.hpp"

namespace actorflow {

struct TableEncoding;

/// Labels that can be checked only once the model's outputs are known.
struct LabelFile {
  std::filesystem::path path;
  /// In the file's order.
  Dataset labels;
};

struct JobData {
  /// Reads every file once, so that none fails later, and takes out the validation records.
  static JobData load(const JobFile& job, const TrainOptions& options = {});

  /// The training steps' input.
  Dataset training_batches(int64_t size) const {
    return training.shuffled_batches(size, shuffle_window);
  }

  Examples training;
  std::optional<Examples> validation{};
  std::optional<Examples> test{};
  /// Of the training records, with any that are held out.
  std::string digest{};
  /// What it took to read those into memory.
  InputStats loading{};
  std::vector<LabelFile> label_files{};
  /// Null unless the data is a table.
  std::shared_ptr<const TableEncoding> table{};
  /// As in `TrainResult`.
  std::map<std::string, int64_t> unseen{};
  int64_t shuffle_window = 0;
};

}  // namespace actorflow
