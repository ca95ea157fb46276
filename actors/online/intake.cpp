#include "actors/online/intake.hpp"

#include "schema/fail.hpp"

namespace actorflow {
namespace {

Result<LearnReceipt> receipt_for(const ExampleLog::Entry& entry, ExampleLog::Outcome outcome) {
  if (outcome == ExampleLog::Outcome::conflicting) {
    return make_error(ErrorCode::already_exists,
                      "the idempotency key {:?} came before, with other examples", entry.key);
  }
  return LearnReceipt{entry.count, outcome == ExampleLog::Outcome::repeated};
}

}  // namespace

Intake::Intake(ExampleLog& log, std::function<void()> on_appended, WarningHandler warn)
    : log_{log}, on_appended_{std::move(on_appended)}, warn_{std::move(warn)}, thread_{[this] {
        run();
      }} {}

Intake::~Intake() {
  {
    const std::lock_guard lock{mutex_};
    is_closing_ = true;
  }
  submitted_.notify_one();
  thread_.join();
}

void Intake::submit(ExampleLog::Entry entry, LearnCallback done) {
  {
    const std::lock_guard lock{mutex_};
    queued_ += entry.count;
    entries_.push_back(std::move(entry));
    callbacks_.push_back(std::move(done));
  }
  submitted_.notify_one();
}

void Intake::flush() {
  std::unique_lock lock{mutex_};
  appended_.wait(lock, [this] { return queued_ == 0; });
}

void Intake::run() {
  while (true) {
    std::unique_lock lock{mutex_};
    submitted_.wait(lock, [this] { return !entries_.empty() || is_closing_; });
    if (entries_.empty()) return;
    const auto entries = std::exchange(entries_, {});
    auto callbacks = std::exchange(callbacks_, {});
    lock.unlock();
    answer(entries, std::move(callbacks));
  }
}

void Intake::answer(const std::vector<ExampleLog::Entry>& entries,
                    std::vector<LearnCallback> callbacks) {
  std::vector<ExampleLog::Outcome> outcomes;
  std::optional<Error> failure;
  try {
    outcomes = log_.append(entries, std::chrono::system_clock::now());
  } catch (...) {
    failure.emplace(ErrorCode::unavailable, Error::from_current_exception().what());
  }
  {
    const std::lock_guard lock{mutex_};
    for (const ExampleLog::Entry& entry : entries) queued_ -= entry.count;
  }
  appended_.notify_all();
  on_appended_();
  std::vector<Result<LearnReceipt>> receipts;
  receipts.reserve(entries.size());
  for (size_t i = 0; i < entries.size(); ++i)
    receipts.push_back(failure ? *failure : receipt_for(entries[i], outcomes[i]));
  callers_.post([this, callbacks = std::move(callbacks), receipts = std::move(receipts)] {
    for (size_t i = 0; i < callbacks.size(); ++i) {
      try {
        callbacks[i](receipts[i]);
      } catch (...) {
        if (warn_)
          warn_(fmt::format("a callback threw: {}", Error::from_current_exception().what()));
      }
    }
  });
}

}  // namespace actorflow
