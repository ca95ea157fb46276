#pragma once

#include "actors/console/report.hpp"

namespace actorflow {

/// A row for each wait, and a note with the root cause for each step. `waits` is `pending_waits` of
/// every task that answered, with a column for the task.
Report explain_waits(const Report& waits, const std::vector<std::string>& silent_tasks);

}  // namespace actorflow
