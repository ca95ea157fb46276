#include "actors/step/inbox.hpp"

namespace actorflow {

void Inbox::put(Key key, Tensor value) {
  std::unique_lock lock{mutex_};
  auto waiter = waiting_.extract(key);
  if (!waiter) {
    if (!closed_) arrived_[key] = std::move(value);
    return;
  }
  lock.unlock();
  waiter.mapped()(std::move(value));
}

void Inbox::take(Key key, Taker taker) {
  std::unique_lock lock{mutex_};
  auto found = arrived_.extract(key);
  if (!found && !closed_) {
    waiting_.emplace(key, std::move(taker));
    return;
  }
  lock.unlock();
  taker(found ? std::optional{std::move(found.mapped())} : std::nullopt);
}

void Inbox::close() {
  std::unique_lock lock{mutex_};
  closed_ = true;
  arrived_.clear();
  const auto waiting = std::exchange(waiting_, {});
  lock.unlock();
  for (const auto& entry : waiting) entry.second(std::nullopt);
}

}  // namespace actorflow
