// The job file that is inferred for a table.
#pragma once

#include <actorflow/table_job.hpp>

#include "actors/jobs/settings.hpp"

namespace actorflow {

/// The keys of [data.table] that say which files are read, and how. Paths are absolute.
std::string reading_text(const TableJob& job);

/// A job with settings that suit the table. If `in_epochs` is false, it sets no limit.
std::string default_job_text(const TableJob& job, const InferredTable& table, bool in_epochs);

/// The same settings, overrides included, as a commented file that works from any folder.
std::string commented_job_text(const Settings& root, const InferredTable& table);

}  // namespace actorflow
