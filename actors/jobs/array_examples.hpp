// Pairs of IDX or .npy files as a job's data.
#pragma once

#include "actors/jobs/job_data.hpp"

namespace actorflow {

/// Throws if the files do not match each other, or hold a NaN or an infinity.
JobData load_arrays(const JobFile& job, Holdout& holdout);

/// Throws, naming the file and the record, unless these hold real numbers that are finite in
/// float32. They are the file's from the record `first` on, counted from 0.
void check_records(const Tensor& records, const std::string& file, int64_t first);

/// Likewise, unless every label suits the loss and the model's outputs for one record, which have
/// this shape.
void check_labels(const LabelFile& file, const LossSpec& loss, const Shape& outputs);

}  // namespace actorflow
