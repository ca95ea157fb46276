#include "storage/checkpoint_retention.hpp"

namespace actorflow {
namespace {

using Ids = std::vector<CheckpointId>;

bool has(const Ids& ids, CheckpointId id) { return std::ranges::find(ids, id) != ids.end(); }

Ids older_to_keep(const CheckpointDb& db, const Checkpoint& next, int keep, const Ids& damaged) {
  Ids ids = db.ids();
  std::erase_if(ids, [&](CheckpointId id) { return has(damaged, id); });
  std::vector<CheckpointInfo> infos = db.list(ids);
  infos.push_back({.step = next.step, .saved_at = {}, .score = next.score, .damage = {}});
  mark_best(infos);

  Ids kept;
  std::set<int64_t> steps{next.step};
  for (size_t i = ids.size(); i-- > 0;) {
    const bool recent =
        infos[i].damage.empty() && std::ssize(steps) < keep && steps.insert(infos[i].step).second;
    if (recent || infos[i].best) kept.push_back(ids[i]);
  }
  return kept;
}

}  // namespace

Retention::Retention(const CheckpointDb& db, const CheckpointCut& next, int keep,
                     const Ids& damaged) {
  const Ids files = db.file_ids();
  std::set<CheckpointId> needed;
  for (const auto& named : next.tables) add_files_of(named.second.earlier, needed);

  // The newest few may all build on one file, so the last checkpoint before that one stays too.
  if (keep > 1 && !needed.empty()) {
    const auto spare = std::find_if(files.rbegin(), files.rend(), [&](CheckpointId id) {
      return id < *needed.begin() && !has(damaged, id);
    });
    if (spare != files.rend()) needed.merge(db.files_of(*spare));
  }
  const Ids kept = older_to_keep(db, next.rest, keep, damaged);
  for (const CheckpointId id : kept) needed.merge(db.files_of(id));

  for (const CheckpointId id : Ids{files.rbegin(), files.rend()}) {
    if (!needed.contains(id)) {
      dropped.push_back(id);
    } else if (!has(kept, id)) {
      retired.push_back(id.sequence);
    }
  }
}

}  // namespace actorflow
