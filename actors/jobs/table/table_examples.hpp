// Tables as a job's data.
#pragma once

#include "actors/jobs/job_data.hpp"

namespace actorflow {

/// With the encoding of the checkpoint that the job will start from, if that fits, and otherwise
/// with a new one. Warns of the rows that it leaves out, and of unseen categories.
JobData load_table(const JobFile& job, const TrainOptions& options, Holdout& holdout);

}  // namespace actorflow
