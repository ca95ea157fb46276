#include "actors/cluster/host/hosted_parts.hpp"

#include "schema/fail.hpp"

namespace actorflow {

HostedParts::HostedParts(TaskName task, const std::filesystem::path& session_folder,
                         const std::filesystem::path& own_folder, WarningHandler warn)
    : task_{std::move(task)}, folders_{session_folder}, warn_{std::move(warn)} {
  if (!own_folder.empty()) folders_.insert(folders_.begin(), own_folder);
}

std::shared_ptr<PartStore> HostedParts::store_at(const std::filesystem::path& place) {
  const std::lock_guard lock{mutex_};
  if (closed_) fail(ErrorCode::unavailable, "the task has closed the session");
  std::shared_ptr<PartStore>& store = stores_[place];
  if (!store) store = PartStore::shared(place, warn_);
  return store;
}

Checkpoint HostedParts::load_own(const PartEntry& part) {
  const std::optional<StoredPart> stored = StoredPart::find(place(), part.id);
  if (!stored) throw missing_part(folders_[0], task_);
  Checkpoint read = stored->read(task_);
  const std::lock_guard lock{mutex_};
  Loaded& loaded = loaded_[part.id.save];
  merge_part(loaded.all, read);
  loaded.own_manifest = stored->db.manifest(stored->id);
  loaded.own_variables = read.variables;
  return read;
}

Checkpoint HostedParts::load(const PartEntry& part) {
  std::optional<Error> failure;
  for (const std::filesystem::path& folder : folders_) {
    try {
      Checkpoint read = read_part(folder, part);
      const std::lock_guard lock{mutex_};
      merge_part(loaded_[part.id.save].all, read);
      return read;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::not_found && error.code() != ErrorCode::data_loss) throw;
      if (!failure || error.code() == ErrorCode::data_loss) failure = error;
    }
  }
  throw Error{*failure};
}

HostedParts::Loaded HostedParts::take_loaded(uint64_t save) {
  const std::lock_guard lock{mutex_};
  return std::exchange(loaded_, {})[save];
}

HostedParts::Save HostedParts::last_save() {
  std::unique_lock lock{mutex_};
  Save last = last_save_;
  lock.unlock();
  if (last.written.valid()) last.written.wait();
  return last;
}

ChainSize HostedParts::prepare_save() {
  last_save();
  return [this](const Manifest& last) -> std::optional<uint64_t> {
    try {
      return store_at(place())->chain_size(last);
    } catch (const Error&) {
      return std::nullopt;  // The save will tell why.
    }
  };
}

void HostedParts::save(CheckpointCut part, PartId id) {
  auto on_saved = std::move(part.on_saved);
  // The cut must end with the job, and not live on in its future.
  const auto job = std::make_shared<std::packaged_task<Manifest()>>(
      [this, part = std::move(part), id]() mutable {
        CheckpointCut taken = std::exchange(part, {});
        return store_at(place())->save(std::move(taken), id);
      });
  const std::lock_guard lock{mutex_};
  last_save_ = {id, job->get_future(), std::move(on_saved)};
  writer_.post([job] { (*job)(); });
}

uint64_t HostedParts::await_save() {
  const Save last = last_save();
  require(last.written.valid(), "no part is being saved");
  return last.written.get().tensor_bytes();
}

void HostedParts::keep_only(const PartsInUse& in_use, const std::vector<TaskName>& present) {
  const Save last = last_save();
  if (last.on_saved && std::ranges::count(in_use.saves, last.id.save) > 0)
    last.on_saved(last.written.get());
  drop_unused_parts(place(), in_use, std::bind_front(&HostedParts::store_at, this));
  drop_stray_parts(folders_[0], present, in_use);
}

void HostedParts::close() {
  last_save();
  const std::lock_guard lock{mutex_};
  closed_ = true;
  stores_.clear();
}

}  // namespace actorflow
