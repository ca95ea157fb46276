#include "actors/strategies/steps_in_flight.hpp"

namespace actorflow {

void StepsInFlight::start(size_t tag, Session& session, const Feeds& feeds, const Fetches& fetches,
                          const Targets& targets, std::optional<int64_t> random_step) {
  const auto report = [tag, mailbox = mailbox_](Result<Tensors> result) {
    const std::lock_guard lock{mailbox->mutex};
    mailbox->ended.push_back({tag, std::move(result)});
    mailbox->changed.notify_one();
  };
  session.run_async(feeds, fetches, targets, report,
                    {.stop = stop_.get_token(), .random_step = random_step});
  ++size_;
}

StepsInFlight::Ended StepsInFlight::next() {
  std::unique_lock lock{mailbox_->mutex};
  mailbox_->changed.wait(lock, [&] { return !mailbox_->ended.empty(); });
  Ended first = std::move(mailbox_->ended.front());
  mailbox_->ended.pop_front();
  --size_;
  return first;
}

void StepsInFlight::cancel() { std::exchange(stop_, {}).request_stop(); }

void StepsInFlight::abandon() {
  stop_.request_stop();
  while (size_ > 0) static_cast<void>(next());
  stop_ = {};
}

}  // namespace actorflow
