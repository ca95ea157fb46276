#include "actors/cluster/directory.hpp"

#include <utility>

namespace actorflow {

ClusterSpec Directory::spec() const {
  const std::lock_guard lock{mutex_};
  return spec_;
}

Directory::Entry Directory::find(const TaskName& task) const {
  const std::lock_guard lock{mutex_};
  return {spec_.address(task), changed_.get_token()};
}

bool Directory::note(const TaskName& task, const std::string& address) {
  constexpr int most_workers = 1 << 16;
  std::unique_lock lock{mutex_};
  if (task.index >= spec_.count(task.job)) {
    if (task.job != "worker" || task.index >= most_workers) return false;
    spec_.jobs[task.job].resize(task.index + 1);
  }
  if (std::exchange(spec_.jobs[task.job].at(task.index), address) == address) return false;
  const std::stop_source outdated = std::exchange(changed_, {});
  lock.unlock();
  outdated.request_stop();
  return true;
}

}  // namespace actorflow
