#include "storage/part_store.hpp"

#include "schema/fail.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view receiving_prefix = "checkpoints.receiving-";

/// Makes durable the names of the folders from the checkpoint folder down to `place`.
void sync_way_to(const fs::path& place) {
  sync_folder(place);
  fs::path folder = place.parent_path();
  if (folder.filename() == "copies") {
    sync_folder(folder);
    sync_folder(folder.parent_path());
    folder = folder.parent_path().parent_path();
  }
  sync_folder(folder);
  if (folder.filename() == "tasks") sync_folder(folder.parent_path());
}

}  // namespace

PartStore::PartStore(fs::path place, WarningHandler warn)
    : place_{std::move(place)}, warn_{std::move(warn)}, lock_{place_} {
  for (const auto& entry : fs::directory_iterator{place_}) {
    if (entry.path().filename().string().starts_with(receiving_prefix)) fs::remove(entry.path());
  }
}

std::shared_ptr<PartStore> PartStore::shared(const fs::path& place, const WarningHandler& warn) {
  static std::mutex mutex;
  static std::map<fs::path, std::weak_ptr<PartStore>> open;
  const std::lock_guard lock{mutex};
  std::erase_if(open, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<PartStore>& known = open[fs::weakly_canonical(fs::absolute(place))];
  std::shared_ptr<PartStore> store = known.lock();
  if (!store) known = store = std::make_shared<PartStore>(place, warn);
  return store;
}

CheckpointDb& PartStore::db() {
  if (db_ && CheckpointDb::exists(place_)) return *db_;
  db_.reset();
  CheckpointDb opened = CheckpointDb::open_to_write(place_, warn_);
  sync_way_to(place_);
  return db_.emplace(std::move(opened));
}

template <class Action>
auto PartStore::attempt(const std::string& what, const Action& action) {
  const std::lock_guard lock{mutex_};
  try {
    return action();
  } catch (...) {
    db_.reset();  // After a failed write, RocksDB refuses others until it is reopened.
    throw Error::from_current_exception().at(fmt::format("cannot {} in {}", what, place_.string()));
  }
}

void PartStore::remove_file(uint64_t sequence) {
  for (const CheckpointId id : db().file_ids()) {
    if (id.sequence == sequence) db().remove(id);
  }
}

Manifest PartStore::save(CheckpointCut part, PartId id) {
  part.rest.metadata.set(part_run_key, static_cast<int64_t>(id.run));
  return attempt(fmt::format("save step {}", part.rest.step), [&] {
    remove_file(id.sequence());
    return db().write(part, id.sequence());
  });
}

std::optional<uint64_t> PartStore::chain_size(const Manifest& manifest) {
  try {
    return attempt("look", [&] { return db().chain_size(manifest); });
  } catch (const Error&) {
    return std::nullopt;  // The save will tell why.
  }
}

fs::path PartStore::name_to_receive() {
  fs::create_directories(place_);
  return place_ / fmt::format("{}{}", receiving_prefix, ++names_given_);
}

void PartStore::insert(const fs::path& file, uint64_t sequence) {
  attempt("store a copy", [&] {
    remove_file(sequence);
    db().insert(file);
  });
}

void PartStore::keep_only(uint64_t run, const std::vector<uint64_t>& saves) {
  std::set<uint64_t> kept;
  for (const uint64_t save : saves) kept.insert(PartId{run, save}.sequence());
  attempt("drop old parts", [&] {
    std::set<CheckpointId> needed;
    for (const CheckpointId id : db().file_ids()) {
      if (kept.contains(id.sequence)) needed.merge(db().files_of(id));
    }
    // Each goes before those that it builds on, so that a reader never finds it without them.
    std::multimap<uint32_t, CheckpointId, std::greater<>> by_depth;
    for (const CheckpointId id : db().file_ids()) {
      if (needed.contains(id)) continue;
      const std::optional<Manifest> manifest = db().whole_manifest(id);
      // One whose manifest is damaged cannot be told from this run's.
      if (!manifest ||
          manifest->metadata.get_or<int64_t>(part_run_key, 0) == static_cast<int64_t>(run))
        by_depth.emplace(manifest ? manifest->depth : 0, id);
    }
    for (const auto& entry : by_depth) db().remove(entry.second);
  });
}

void PartStore::keep_files(const std::vector<uint64_t>& sequences) {
  attempt("drop old copies", [&] {
    for (const CheckpointId id : db().files_newest_first()) {
      if (std::ranges::find(sequences, id.sequence) == sequences.end()) db().remove(id);
    }
  });
}

}  // namespace actorflow
