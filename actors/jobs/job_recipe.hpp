#pragma once

#include "actors/jobs/job_data.hpp"
#include "actors/strategies/share_plan.hpp"

namespace actorflow {

/// The attributes from which a task that knows nothing of the job makes a replica's input, given
/// the "replica" too. It must find the same training files under the same absolute paths.
Attrs job_recipe(const JobFile& job, const JobData& data, const SharePlan& shares);

}  // namespace actorflow
