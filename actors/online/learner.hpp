#pragma once

#include <deque>

#include "actors/online/intake.hpp"
#include "actors/online/log_trainer.hpp"

namespace actorflow {

/// The threads of a model that learns, and what may be asked of them. `Model` gives the contracts.
/// Thread-safe.
class Learner {
 public:
  /// Takes the folder. The slot may be empty.
  Learner(const std::filesystem::path& folder, const ModelOptions& options, ModelSlot& slot);
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  ~Learner();

  /// Throws, and drops `done`, if the examples are refused.
  void submit(const Instances& examples, const std::string& key, const LearnCallback& done);
  LearningStats stats() const;
  void wait_until_learned();
  /// A prediction has found a task gone.
  void report_loss(const LoadedModel* model);

  void pause(bool paused);
  void set_learning_rate(std::optional<double> rate);
  void save();
  void roll_back(const Checkpoint& checkpoint, LaterExamples later);
  void swap(const Checkpoint& checkpoint);
  void close();

 private:
  using Clock = std::chrono::steady_clock;

  void queue(const Instances& examples, const std::string& key, uint64_t fingerprint,
             const LearnCallback& done);
  /// Has the training thread call it between two batches.
  void on_trainer(const std::function<void()>& action);
  /// With no example on its way into the log.
  void with_intake_shut(const std::function<void()>& action);
  void run();
  bool has_work() const { return trainer_.is_lost() || (trainer_.pending() > 0 && !is_paused_); }
  void work();
  void publish(const std::string& failure);

  const ModelOptions& options_;
  ModelSlot& slot_;
  ExampleLog log_;
  LogTrainer trainer_;
  Clock::time_point next_save_;
  Clock::time_point next_attempt_;
  bool is_paused_ = false;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable progressed_;
  std::deque<std::packaged_task<void()>> commands_;
  const LoadedModel* suspect_ = nullptr;
  bool is_ending_ = false;
  LearningStats stats_;
  std::atomic<int64_t> position_ = 0;

  /// Held to check examples against a model and queue them, and to change the model.
  std::mutex gate_;
  Intake intake_;
  std::thread thread_;
};

}  // namespace actorflow
