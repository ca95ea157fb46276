// A job's folder, as a model that learns from a stream uses it.
#pragma once

#include <actorflow/model.hpp>

#include "actors/online/progress.hpp"

namespace actorflow {

std::filesystem::path example_log_path(const std::filesystem::path& folder);

/// The one that predicts by default: the best if the job tests that, and otherwise the newest.
Checkpoint read_served_checkpoint(const std::filesystem::path& folder, const WarningHandler& warn);
/// The step of that one, if it is not the newest. From the manifests alone.
std::optional<int64_t> preferred_earlier_step(const std::filesystem::path& folder);

/// The first example that a kept checkpoint has not learned from. A job's best is never dropped,
/// so it counts only while it is among the newest `keep`.
int64_t first_example_needed(const std::filesystem::path& folder, int keep);

/// `metadata`, for a checkpoint of weights that are so far through the log.
Attrs online_metadata(Attrs metadata, const OnlineProgress& progress);
/// Makes `checkpoint` the folder's newest, one step after the last. Nothing else may be saving
/// there.
void install_checkpoint(const std::filesystem::path& folder, Checkpoint checkpoint,
                        const OnlineProgress& progress, const ModelOptions& options);

}  // namespace actorflow
