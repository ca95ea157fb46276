#include "actors/online/model_folder.hpp"

#include "actors/jobs/stored_model.hpp"
#include "storage/checkpoint_copies.hpp"

namespace actorflow {

namespace fs = std::filesystem;

fs::path example_log_path(const fs::path& folder) { return folder / "examples"; }

Checkpoint read_served_checkpoint(const fs::path& folder, const WarningHandler& warn) {
  Checkpoint newest = read_checkpoint(folder, {}, warn);
  if (!StoredModel::prefers_best_in(newest.metadata)) return newest;
  return read_best_checkpoint(folder, warn).value_or(std::move(newest));
}

std::optional<int64_t> preferred_earlier_step(const fs::path& folder) {
  const CheckpointDb db = open_session_checkpoints(folder);
  for (const CheckpointId id : db.newest_first()) {
    const std::optional<Manifest> newest = db.whole_manifest(id);
    if (!newest) continue;
    const std::vector<CheckpointId> best = db.best_first();
    if (!StoredModel::prefers_best_in(newest->metadata) || best.empty() || best[0].step == id.step)
      break;
    return best[0].step;
  }
  return std::nullopt;
}

int64_t first_example_needed(const fs::path& folder, int keep) {
  const CheckpointDb db = open_session_checkpoints(folder);
  const std::vector<CheckpointId> best = db.best_first();
  const std::vector<CheckpointId> ids = db.files_newest_first();
  const std::set<CheckpointId> of_best =
      best.empty() ? std::set<CheckpointId>{} : db.files_of(best[0]);
  std::optional<int64_t> first;
  for (int i = 0; i < std::ssize(ids); ++i) {
    const std::optional<Manifest> manifest = db.whole_manifest(ids[i]);
    if (!manifest || (i >= keep && of_best.contains(ids[i]))) continue;
    const int64_t position = OnlineProgress::restore(manifest->metadata).position();
    first = std::min(first.value_or(position), position);
  }
  return first.value_or(0);
}

Attrs online_metadata(Attrs metadata, const OnlineProgress& progress) {
  progress.store(metadata);
  StoredModel::stop_preferring_best(metadata);
  return metadata;
}

void install_checkpoint(const fs::path& folder, Checkpoint checkpoint,
                        const OnlineProgress& progress, const ModelOptions& options) {
  CheckpointStore store{folder, options.learning.keep_checkpoints, options.on_warning};
  checkpoint.step = 0;
  for (const CheckpointId id : open_session_checkpoints(folder).file_ids())
    checkpoint.step = std::max(checkpoint.step, id.step + 1);
  checkpoint.score.reset();
  checkpoint.metadata = online_metadata(std::move(checkpoint.metadata), progress);
  store.save(checkpoint);
}

}  // namespace actorflow
