#include "storage/stray_parts.hpp"

#include <charconv>

#include "schema/fail.hpp"
#include "schema/hash.hpp"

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

}  // namespace

uint64_t run_of(const fs::path& folder) { return hash64(fs::weakly_canonical(folder).string()); }

void drop_stray_parts(const fs::path& folder, const std::vector<TaskName>& present, uint64_t run,
                      const std::vector<uint64_t>& saves) {
  std::error_code none_there;
  for (const auto& entry : fs::directory_iterator{folder / "tasks", none_there}) {
    const std::optional<TaskName> task = owner_of(entry.path());
    if (!task || std::ranges::count(present, *task) > 0 || !CheckpointDb::exists(entry.path()) ||
        CheckpointDb::open_to_read(entry.path()).ids().empty()) {
      continue;
    }
    try {
      PartStore{folder, *task, {}}.keep_only(run, saves);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unavailable) throw;  // Otherwise another task is seeing to it.
    }
  }
}

}  // namespace actorflow
