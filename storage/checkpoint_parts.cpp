// A checkpoint's metadata lists its parts under these names, each with an element for each part:
//   _parts/jobs, _parts/tasks      whose it is
//   _parts/runs, _parts/saves      its `PartId`
//   _parts/bytes
#include "storage/checkpoint_parts.hpp"

#include "schema/fail.hpp"
#include "schema/hash.hpp"
#include "storage/checkpoint_copies.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;
using Numbers = std::vector<int64_t>;

constexpr auto jobs_key = "_parts/jobs";
constexpr std::array number_keys{"_parts/tasks", "_parts/runs", "_parts/saves", "_parts/bytes"};

std::string name_of(const TaskName& task) { return fmt::format("{}:{}", task.job, task.index); }

/// The first of a part and its copies that is there, and then the others as they are needed.
class OpenPart {
 public:
  OpenPart(const fs::path& folder, const PartEntry& part)
      : part_{part}, places_{copies_under(folder, part_label(part.task))} {
    places_.insert(places_.begin(), part_folder(folder, part.task));
    if (open_next()) return;
    throw damage_ ? *damage_ : missing_part(folder, part.task);
  }

  Checkpoint read() {
    do {
      try {
        return stored_->read(part_.task);
      } catch (const Error& error) {
        note_damage(error);
      }
    } while (open_next());
    throw Error{*damage_};
  }

 private:
  bool open_next() {
    for (stored_.reset(); !stored_ && next_ < places_.size(); ++next_) {
      try {
        stored_ = StoredPart::find(places_[next_], part_.id);
      } catch (const Error& error) {
        note_damage(error);
      }
    }
    return stored_.has_value();
  }

  void note_damage(const Error& error) {
    if (error.code() != ErrorCode::data_loss) throw Error{error};
    if (!damage_) damage_ = error;
  }

  PartEntry part_;
  std::vector<fs::path> places_;
  size_t next_ = 0;
  std::optional<StoredPart> stored_;
  std::optional<Error> damage_;
};

}  // namespace

uint64_t PartId::sequence() const { return hash64(fmt::format("{:016x}/{:016x}", run, save)); }

std::optional<StoredPart> StoredPart::find(const fs::path& place, PartId part) {
  if (!CheckpointDb::exists(place)) return std::nullopt;
  const CheckpointDb all = CheckpointDb::open_to_read(place);
  for (const CheckpointId id : all.file_ids()) {
    if (id.sequence == part.sequence()) return StoredPart{all.only(id), id};
  }
  return std::nullopt;
}

Checkpoint StoredPart::read(const TaskName& task) const {
  try {
    Checkpoint part = db.contents(id);
    part.metadata.erase(part_run_key);
    return part;
  } catch (const Error& error) {
    throw error.at("the part that " + name_of(task) + " saved");
  }
}

Error missing_part(const fs::path& folder, const TaskName& task) {
  return make_error(
      ErrorCode::not_found,
      "the part that {} saved is not in {}: copy {} there, from the folder of that task",
      name_of(task), part_folder(folder, task).string(), part_folder({}, task).string());
}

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

std::string part_label(const TaskName& task) {
  require(task.job.find('/') == std::string::npos, "{:?} is not the name of a job", task.job);
  return fmt::format("{}-{}", task.job, task.index);
}

fs::path part_folder(const fs::path& folder, const TaskName& task) {
  return folder / "tasks" / part_label(task);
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
  for (OpenPart& part : parts) merge_part(checkpoint, part.read());
  set_parts(checkpoint.metadata, {});
}

}  // namespace actorflow
