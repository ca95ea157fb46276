#include "actors/online/learner.hpp"

#include <cmath>

#include "actors/online/model_folder.hpp"
#include "schema/fail.hpp"
#include "schema/hash.hpp"
#include "schema/tensor_bytes.hpp"

namespace actorflow {
namespace {

using namespace std::chrono_literals;

constexpr auto time_between_attempts = 500ms;
/// How soon the end of a save shows in the statistics.
constexpr auto save_poll = 20ms;
constexpr size_t longest_key = 255;

/// Of the values as they were given, so that it does not depend on the model.
uint64_t fingerprint_of(const Instances& examples) {
  std::string bytes;
  const auto add = [&bytes]<class T>(const T& value) {
    if constexpr (std::is_same_v<T, Tensor>) {
      if (value.has_value()) bytes += TensorBytes{value}.view();
    } else if constexpr (std::is_same_v<T, std::string>) {
      bytes += value;
    } else if constexpr (std::is_arithmetic_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  };
  for (const Instance& example : examples) {
    for (const auto& named : example) {
      add(named.first);
      add(bytes.size());
      std::visit(add, named.second.value());
      add(bytes.size());
    }
  }
  return hash64(bytes);
}

const ModelOptions& checked(const std::filesystem::path& folder, const ModelOptions& options) {
  const LearningOptions& learning = options.learning;
  require(learning.max_pending >= 1 && learning.checkpoint_every > 0ms &&
              learning.checkpoint_every <= std::chrono::years{100} &&
              learning.learning_rate.value_or(0) >= 0,
          "max_pending and checkpoint_every must be above 0, and the learning rate not below it");
  // Before a log is made there.
  if (list_checkpoints(folder).empty())
    fail(ErrorCode::not_found, "{} holds no checkpoints", folder.string());
  return options;
}

}  // namespace

Learner::Learner(const std::filesystem::path& folder, const ModelOptions& options, ModelSlot& slot)
    : options_{checked(folder, options)},
      slot_{slot},
      log_{example_log_path(folder)},
      trainer_{folder, options, slot, log_},
      next_save_{Clock::now() + options.learning.checkpoint_every},
      intake_{log_,
              [this] {
                const std::lock_guard lock{mutex_};
                wake_.notify_one();
              },
              options.on_warning} {
  publish({});
  thread_ = std::thread{[this] { run(); }};
}

Learner::~Learner() {
  {
    const std::lock_guard lock{mutex_};
    is_ending_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Learner::submit(const Instances& examples, const std::string& key, const LearnCallback& done) {
  require(key.size() <= longest_key, "an idempotency key may have {} bytes, not {}", longest_key,
          key.size());
  const uint64_t fingerprint = key.empty() ? 0 : fingerprint_of(examples);
  try {
    return queue(examples, key, fingerprint, done);
  } catch (const Error&) {
    // What was accepted stays so, though the model has changed or is busy.
    if (key.empty() || !log_.has(key, fingerprint, std::chrono::system_clock::now())) throw;
  }
  done(LearnReceipt{std::ssize(examples), true});
}

void Learner::queue(const Instances& examples, const std::string& key, uint64_t fingerprint,
                    const LearnCallback& done) {
  const auto require_room = [&] {
    const int64_t waiting = intake_.queued() + log_.end() - position_;
    if (waiting > 0 && waiting + std::ssize(examples) > options_.learning.max_pending) {
      fail(ErrorCode::resource_exhausted, "{} examples are waiting to be learned: try again soon",
           waiting);
    }
  };
  while (true) {
    require_room();
    std::shared_ptr<LoadedModel> model = slot_.get();
    model->learning();
    auto entry = ExampleLog::Entry::of(model->format().examples_of(examples), key, fingerprint);
    // A change of model holds the gate until nobody owns the old one.
    const std::weak_ptr<LoadedModel> checked_with = std::exchange(model, nullptr);
    const std::lock_guard lock{gate_};
    if (checked_with.lock() != slot_.get()) continue;
    require_room();
    return intake_.submit(std::move(entry), done);
  }
}

LearningStats Learner::stats() const {
  const std::lock_guard lock{mutex_};
  LearningStats stats = stats_;
  stats.pending += log_.end() - stats.accepted;
  stats.accepted = stats.trained + stats.rejected + stats.skipped + stats.pending;
  return stats;
}

void Learner::wait_until_learned() {
  const int64_t accepted = log_.end();
  std::unique_lock lock{mutex_};
  progressed_.wait(lock, [&] { return position_ >= accepted || !stats_.failure.empty(); });
  if (position_ < accepted) throw Error{ErrorCode::unavailable, stats_.failure};
}

void Learner::report_loss(const LoadedModel* model) {
  const std::lock_guard lock{mutex_};
  suspect_ = model;
  wake_.notify_one();
}

void Learner::on_trainer(const std::function<void()>& action) {
  std::packaged_task<void()> command{[&] {
    action();
    publish({});
  }};
  std::future<void> done = command.get_future();
  {
    const std::lock_guard lock{mutex_};
    commands_.push_back(std::move(command));
  }
  wake_.notify_one();
  done.get();
}

void Learner::with_intake_shut(const std::function<void()>& action) {
  const std::lock_guard lock{gate_};
  intake_.flush();
  on_trainer(action);
}

void Learner::pause(bool paused) {
  on_trainer([&] { is_paused_ = paused; });
}

void Learner::set_learning_rate(std::optional<double> rate) {
  require(!rate || (*rate >= 0 && std::isfinite(*rate)), "a learning rate must be 0 or more");
  on_trainer([&] { trainer_.set_learning_rate(rate); });
}

void Learner::save() {
  on_trainer([this] {
    trainer_.mark_unsaved();
    trainer_.save();
  });
}

void Learner::roll_back(const Checkpoint& checkpoint, LaterExamples later) {
  with_intake_shut([&] { trainer_.roll_back(checkpoint, later); });
}

void Learner::swap(const Checkpoint& checkpoint) {
  with_intake_shut([&] { trainer_.swap_in(checkpoint); });
}

void Learner::close() {
  with_intake_shut([this] {
    if (trainer_.is_lost())
      fail(ErrorCode::unavailable, "the model cannot be saved now, but its log has every example");
    while (trainer_.pending() > 0) trainer_.train_batch();
    trainer_.save();
  });
}

void Learner::run() {
  std::unique_lock lock{mutex_};
  while (!is_ending_) {
    if (suspect_ != nullptr) trainer_.note_loss(std::exchange(suspect_, nullptr));
    const Clock::time_point now = Clock::now();
    if (!commands_.empty()) {
      std::packaged_task<void()> command = std::move(commands_.front());
      commands_.pop_front();
      lock.unlock();
      command();
      lock.lock();
    } else if (now < next_attempt_) {
      wake_.wait_until(lock, next_attempt_);
    } else {
      lock.unlock();
      work();
      lock.lock();
      if (has_work() || !commands_.empty() || suspect_ != nullptr || is_ending_) continue;
      wake_.wait_until(lock, trainer_.is_saving() ? now + save_poll : next_save_);
    }
  }
}

void Learner::work() {
  try {
    if (has_work()) trainer_.train_batch();
    if (Clock::now() >= next_save_ && !trainer_.is_saving()) {
      next_save_ = Clock::now() + options_.learning.checkpoint_every;
      if (trainer_.has_unsaved()) trainer_.begin_save();
    }
    publish({});
  } catch (...) {
    const std::string failure = Error::from_current_exception().what();
    next_attempt_ = Clock::now() + time_between_attempts;
    if (options_.on_warning && failure != stats().failure)
      options_.on_warning(fmt::format("training is held up: {}", failure));
    publish(failure);
  }
}

void Learner::publish(const std::string& failure) {
  LearningStats stats = trainer_.stats();
  stats.failure = failure;
  stats.is_paused = is_paused_;
  {
    const std::lock_guard lock{mutex_};
    stats_ = std::move(stats);
    position_ = trainer_.progress().position();
  }
  progressed_.notify_all();
}

}  // namespace actorflow
