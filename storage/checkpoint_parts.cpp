// A checkpoint's metadata lists its parts under these names, each with an element for each part:
//   _parts/jobs, _parts/tasks      whose it is
//   _parts/runs, _parts/saves      its `PartId`
//   _parts/bytes
// A part's own metadata has `_part/run`.
#include "storage/checkpoint_parts.hpp"

#include <set>

#include "schema/fail.hpp"
#include "schema/hash.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;
using Numbers = std::vector<int64_t>;

constexpr auto jobs_key = "_parts/jobs";
constexpr std::array number_keys{"_parts/tasks", "_parts/runs", "_parts/saves", "_parts/bytes"};
constexpr auto run_key = "_part/run";

/// A part is found by its key, so that one with a damaged manifest is not taken for a missing one.
uint64_t sequence_of(PartId id) { return hash64(fmt::format("{:016x}/{:016x}", id.run, id.save)); }

std::string name_of(const TaskName& task) { return fmt::format("{}:{}", task.job, task.index); }

/// Stays readable when its task drops it.
class OpenPart {
 public:
  OpenPart(const fs::path& folder, const PartEntry& part) : task_{name_of(part.task)} {
    const fs::path place = part_folder(folder, part.task);
    if (CheckpointDb::exists(place)) {
      const CheckpointDb all = CheckpointDb::open_to_read(place);
      for (const CheckpointDb::Id id : all.ids()) {
        if (id.sequence == sequence_of(part.id)) view_ = all.only(id);
      }
    }
    if (view_) return;
    fail(ErrorCode::not_found,
         "the part that {} saved is not in {}: copy {} there, from the folder of that task", task_,
         place.string(), part_folder({}, part.task).string());
  }

  Checkpoint read() const {
    try {
      Checkpoint part = view_->contents(view_->ids().front());
      part.metadata.erase(run_key);
      return part;
    } catch (const Error& error) {
      throw error.at("the part that " + task_ + " saved");
    }
  }

 private:
  std::string task_;
  std::optional<CheckpointDb> view_;
};

}  // namespace

std::vector<PartEntry> parts_of(const Attrs& metadata) {
  if (!metadata.contains(jobs_key)) return {};
  const auto* jobs = metadata.find<std::vector<std::string>>(jobs_key);
  std::array<const Numbers*, number_keys.size()> columns{};
  for (size_t c = 0; c < columns.size(); ++c) {
    columns[c] = metadata.find<Numbers>(number_keys[c]);
    if (jobs == nullptr || columns[c] == nullptr || columns[c]->size() != jobs->size())
      fail(ErrorCode::data_loss, "the list of parts is malformed");
  }
  std::vector<PartEntry> parts;
  for (size_t i = 0; i < jobs->size(); ++i) {
    const auto number = [&](size_t c) { return static_cast<uint64_t>((*columns[c])[i]); };
    parts.push_back({{(*jobs)[i], static_cast<int>(number(0))}, {number(1), number(2)}, number(3)});
  }
  return parts;
}

void set_parts(Attrs& metadata, const std::vector<PartEntry>& parts) {
  metadata.erase(jobs_key);
  for (const auto* key : number_keys) metadata.erase(key);
  if (parts.empty()) return;
  std::vector<std::string> jobs;
  std::array<Numbers, number_keys.size()> columns;
  for (const PartEntry& part : parts) {
    jobs.push_back(part.task.job);
    const std::array row{static_cast<uint64_t>(part.task.index), part.id.run, part.id.save,
                         part.bytes};
    for (size_t c = 0; c < row.size(); ++c) columns[c].push_back(static_cast<int64_t>(row[c]));
  }
  metadata.set(jobs_key, jobs);
  for (size_t c = 0; c < columns.size(); ++c) metadata.set(number_keys[c], columns[c]);
}

fs::path part_folder(const fs::path& folder, const TaskName& task) {
  require(task.job.find('/') == std::string::npos, "{:?} is not the name of a job", task.job);
  return folder / "tasks" / fmt::format("{}-{}", task.job, task.index);
}

Checkpoint read_part(const fs::path& folder, const PartEntry& part) {
  return OpenPart{folder, part}.read();
}

void merge_part(Checkpoint& whole, Checkpoint part) {
  part.variables.merge(whole.variables);
  whole.variables = std::move(part.variables);
  for (auto& [name, tensor] : part.state) {
    Tensor& kept = whole.state[name];
    const bool is_behind = name.starts_with("random/") && kept.has_value() &&
                           tensor.item<uint64_t>() < kept.item<uint64_t>();
    if (!is_behind) kept = std::move(tensor);
  }
}

void join_parts(const fs::path& folder, Checkpoint& checkpoint) {
  // All are opened before any is read, which takes long enough for a running job to drop them.
  std::vector<OpenPart> parts;
  for (const PartEntry& part : parts_of(checkpoint.metadata)) parts.emplace_back(folder, part);
  for (const OpenPart& part : parts) merge_part(checkpoint, part.read());
  set_parts(checkpoint.metadata, {});
}

struct PartStore::State {
  State(fs::path place, WarningHandler handler)
      : folder{std::move(place)}, warn{std::move(handler)}, lock{folder} {}

  CheckpointDb& db() {
    if (!open) open = CheckpointDb::open_to_write(folder, warn);
    return *open;
  }

  /// After a failed write, RocksDB refuses others until it is reopened.
  [[noreturn]] void close_and_fail(const std::string& action) {
    open.reset();
    throw Error::from_current_exception().at(
        fmt::format("cannot {} in {}", action, folder.string()));
  }

  /// One whose manifest is damaged is of no use to any run.
  bool may_drop(CheckpointDb::Id id, uint64_t run) {
    try {
      const Manifest manifest = db().manifest(id);
      const auto* stored = manifest.metadata.find<int64_t>(run_key);
      return stored != nullptr && static_cast<uint64_t>(*stored) == run;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::data_loss) throw;
      return true;
    }
  }

  fs::path folder;
  WarningHandler warn;
  FolderLock lock;
  std::optional<CheckpointDb> open;
};

PartStore::PartStore(const fs::path& folder, const TaskName& task, WarningHandler warn)
    : state_{std::make_unique<State>(part_folder(folder, task), std::move(warn))} {
  state_->db();
  for (const fs::path& made : {state_->folder, state_->folder.parent_path(), folder})
    sync_folder(made);
}

PartStore::~PartStore() = default;

uint64_t PartStore::save(Checkpoint part, PartId id) {
  part.metadata.set(run_key, static_cast<int64_t>(id.run));
  const uint64_t sequence = sequence_of(id);
  try {
    CheckpointDb& db = state_->db();
    for (const CheckpointDb::Id earlier_try : db.ids()) {
      if (earlier_try.sequence == sequence) db.remove(earlier_try);
    }
    db.write(part, sequence);
    return db.manifest({sequence, part.step}).tensor_bytes();
  } catch (...) {
    state_->close_and_fail(fmt::format("save step {}", part.step));
  }
}

void PartStore::keep_only(uint64_t run, const std::vector<uint64_t>& saves) {
  std::set<uint64_t> kept;
  for (const uint64_t save : saves) kept.insert(sequence_of({run, save}));
  try {
    for (const CheckpointDb::Id id : state_->db().ids()) {
      if (!kept.contains(id.sequence) && state_->may_drop(id, run)) state_->db().remove(id);
    }
  } catch (...) {
    state_->close_and_fail("drop old parts");
  }
}

}  // namespace actorflow
