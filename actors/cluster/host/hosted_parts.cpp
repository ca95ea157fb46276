#include "actors/cluster/host/hosted_parts.hpp"

#include "schema/fail.hpp"
#include "storage/stray_parts.hpp"

namespace actorflow {

HostedParts::HostedParts(TaskName task, const std::filesystem::path& session_folder,
                         const std::filesystem::path& own_folder, WarningHandler warn)
    : task_{std::move(task)}, folders_{session_folder}, warn_{std::move(warn)} {
  if (!own_folder.empty()) folders_.insert(folders_.begin(), own_folder);
}

Checkpoint HostedParts::load(const PartEntry& part) {
  std::optional<Error> missing;
  for (const std::filesystem::path& folder : folders_) {
    try {
      Checkpoint read = read_part(folder, part);
      const std::lock_guard lock{mutex_};
      merge_part(loaded_[part.id.save], read);
      return read;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::not_found) throw;
      if (!missing) missing = error;
    }
  }
  throw Error{*missing};
}

Checkpoint HostedParts::take_loaded(uint64_t save) {
  const std::lock_guard lock{mutex_};
  return std::exchange(loaded_, {})[save];
}

PartStore& HostedParts::store() {
  if (closed_) fail(ErrorCode::unavailable, "the task has closed the session");
  if (last_save_.valid()) last_save_.wait();
  if (!store_) store_.emplace(folders_[0], task_, warn_);
  return *store_;
}

void HostedParts::save(Checkpoint part, PartId id) {
  const std::lock_guard lock{mutex_};
  const auto job = std::make_shared<std::packaged_task<uint64_t()>>(
      [&parts = store(), part = std::move(part), id]() mutable {
        return parts.save(std::move(part), id);
      });
  last_save_ = job->get_future();
  writer_.post([job] { (*job)(); });
}

uint64_t HostedParts::await_save() {
  std::unique_lock lock{mutex_};
  const std::shared_future<uint64_t> saving = last_save_;
  lock.unlock();
  require(saving.valid(), "no part is being saved");
  return saving.get();
}

void HostedParts::keep_only(uint64_t run, const std::vector<uint64_t>& saves,
                            const std::vector<TaskName>& present) {
  const std::lock_guard lock{mutex_};
  if (store_ || std::filesystem::exists(part_folder(folders_[0], task_)))
    store().keep_only(run, saves);
  drop_stray_parts(folders_[0], present, run, saves);
}

void HostedParts::close() {
  const std::lock_guard lock{mutex_};
  closed_ = true;
  if (last_save_.valid()) last_save_.wait();
  store_.reset();
}

}  // namespace actorflow
