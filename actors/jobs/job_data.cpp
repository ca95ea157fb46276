#include "actors/jobs/job_data.hpp"

#include "actors/jobs/array_examples.hpp"
#include "actors/jobs/table/table_examples.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

constexpr int64_t streamed_window_bytes = int64_t{64} << 20;

int64_t default_window(const Examples& training) {
  if (!training.is_streamed()) return training.count;
  return std::max<int64_t>(streamed_window_bytes / record_bytes(training.records), 1);
}

JobData load_files(const JobFile& job, const TrainOptions& options, Holdout& holdout) {
  require(!job.table || !job.table->train.empty(),
          "{}: data.table.train is missing. Only `actorflow serve` can start without data",
          job.table ? job.table->place : "");
  if (job.table) return load_table(job, options, holdout);
  return job.text ? load_text(*job.text) : load_arrays(job, holdout);
}

}  // namespace

JobData JobData::load(const JobFile& job, const TrainOptions& options) {
  Holdout holdout{job.validation.holdout};
  JobData data = load_files(job, options, holdout);
  Examples& training = data.training;
  require(job.validation.holdout < training.count,
          "{}: holding out {} of {} records leaves none to train on", job.validation.holdout_place,
          job.validation.holdout, training.count);
  if (job.validation.holdout > 0) data.validation = holdout.take_from(training);
  data.shuffle_window = std::min(
      job.shuffle_buffer > 0 ? job.shuffle_buffer : default_window(training), training.count);
  // A small window would leave sorted records sorted. A holdout has mixed them already.
  if (!training.is_streamed() && data.shuffle_window < training.count &&
      job.validation.holdout == 0) {
    training = training.gather(fixed_shuffle(training.count));
  }
  return data;
}

}  // namespace actorflow
