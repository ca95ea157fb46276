#include "storage/stray_parts.hpp"

#include <charconv>

#include "schema/fail.hpp"
#include "storage/rocks.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

/// The task whose `part_folder` it is.
std::optional<TaskName> owner_of(const fs::path& place) {
  const std::string name = place.filename();
  const size_t dash = name.rfind('-');
  if (dash == std::string::npos) return std::nullopt;
  TaskName task{name.substr(0, dash)};
  std::from_chars(name.data() + dash + 1, name.data() + name.size(), task.index);
  return part_folder({}, task).filename() == name ? std::optional{task} : std::nullopt;
}

bool has_files(const fs::path& place) { return !rocks::table_files(place / "checkpoints").empty(); }

}  // namespace

PartsInUse PartsInUse::of(CheckpointStore& store, uint64_t run) {
  std::set<uint64_t> saves;
  for (const PartEntry& part : store.parts_in_use()) saves.insert(part.id.save);
  return {run, {saves.begin(), saves.end()}, run_of(store.folder()), store.sequences()};
}

void drop_unused_parts(const fs::path& place, const PartsInUse& in_use, const OpenPartStore& open) {
  // The lists go first, so that none outlives its parts.
  if (!in_use.sequences.empty()) {
    const fs::path lists = copy_folder(place, session_label(in_use.run_of_folder));
    if (has_files(lists)) open(lists)->keep_files(in_use.sequences);
    const fs::path before_move = copy_folder(place, session_label(in_use.run));
    if (before_move != lists && has_files(before_move)) open(before_move)->keep_files({});
  }
  if (has_files(place)) open(place)->keep_only(in_use.run, in_use.saves);
  std::error_code none_there;
  for (const auto& copy : fs::directory_iterator{place / "copies", none_there}) {
    if (owner_of(copy.path()) && has_files(copy.path()))
      open(copy.path())->keep_only(in_use.run, in_use.saves);
  }
}

void drop_stray_parts(const fs::path& folder, const std::vector<TaskName>& present,
                      const PartsInUse& in_use) {
  const auto open = [](const fs::path& place) { return PartStore::shared(place, {}); };
  std::error_code none_there;
  for (const auto& entry : fs::directory_iterator{folder / "tasks", none_there}) {
    const std::optional<TaskName> task = owner_of(entry.path());
    if (!task || std::ranges::count(present, *task) > 0) continue;
    try {
      drop_unused_parts(entry.path(), in_use, open);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unavailable) throw;  // Otherwise another task is seeing to it.
    }
  }
}

}  // namespace actorflow
