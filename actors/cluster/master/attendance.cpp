#include "actors/cluster/master/attendance.hpp"

namespace actorflow {

std::vector<TaskName> Attendance::present() {
  const std::lock_guard lock{mutex_};
  has_news_ = false;
  const ClusterSpec spec = node_.directory().spec();
  std::vector<TaskName> found;
  for (const TaskName& task : spec.tasks()) {
    const std::string& address = spec.address(task);
    if (task == node_.name() || node_.messenger().dialled(address)) {
      found.push_back(task);
    } else if (!address.empty() && being_called_.insert(task.to_string()).second) {
      callers_.post([this, task] { call(task); });
    }
  }
  return found;
}

std::vector<LinkPtr> Attendance::links_to(const std::vector<TaskName>& tasks) const {
  std::vector<LinkPtr> links;
  links.reserve(tasks.size());
  for (const TaskName& task : tasks)
    links.push_back(task == node_.name()
                        ? node_.messenger().self()
                        : node_.messenger().dialled(node_.directory().find(task).address));
  return links;
}

void Attendance::throw_refusal() {
  const std::lock_guard lock{mutex_};
  if (refusal_) throw Error{*refusal_};
}

void Attendance::call(const TaskName& task) {
  using namespace std::chrono_literals;
  const std::stop_token stop = closing_.get_token();
  std::unique_lock lock{mutex_, std::defer_lock};
  try {
    node_.link_to(task, Messenger::Clock::now() + 1h, stop);
    lock.lock();
  } catch (const Error& error) {
    const bool is_refusal = error.code() == ErrorCode::failed_precondition ||
                            error.code() == ErrorCode::invalid_argument;
    // What refuses us now, such as another release, may be replaced, but not at once.
    lock.lock();
    if (is_refusal) refusal_ = error;
    changed_.wait_for(lock, stop, 5s, [] { return false; });
  }
  being_called_.erase(task.to_string());
  has_news_ = true;
  changed_.notify_all();
}

void Attendance::await_change(std::chrono::steady_clock::time_point deadline,
                              const std::stop_token& stop) {
  std::unique_lock lock{mutex_};
  changed_.wait_until(lock, stop, deadline, [&] { return has_news_; });
}

}  // namespace actorflow
