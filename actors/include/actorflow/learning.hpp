// What a `Model` is told, and tells, of learning from a stream of examples.
#pragma once

#include <actorflow/job.hpp>

namespace actorflow {

struct LearningOptions {
  /// Whether `load` takes the folder, and trains on what its log still holds. Otherwise the first
  /// call that learns does.
  bool at_once = false;
  /// For a full batch; a smaller one takes a smaller step. By default, the job's first rate.
  std::optional<double> learning_rate{};
  /// While this many examples wait to be trained on, more are refused.
  int64_t max_pending = 20'000;
  std::chrono::milliseconds checkpoint_every = std::chrono::minutes{1};
  int keep_checkpoints = 10;
};

/// How long a key given to `Model::learn` is remembered, at least.
inline constexpr std::chrono::hours idempotency_window{24};

struct LearnReceipt {
  /// The examples of this call.
  int64_t count = 0;
  /// Whether an earlier call with the same key had brought them, so that this one added nothing.
  bool repeated = false;
};
using LearnCallback = std::function<void(Result<LearnReceipt>)>;

/// Counts are of examples, since the folder's first. They last across restarts.
struct LearningStats {
  int64_t accepted = 0;
  // These four add up to `accepted`.
  int64_t trained = 0;
  /// Their update would have left a NaN or an infinity, or they no longer fit the model.
  int64_t rejected = 0;
  /// By a rollback.
  int64_t skipped = 0;
  int64_t pending = 0;

  /// "loss", and "accuracy", "rmse" or "mae", of each example before it was learned from. The last
  /// thousand or so count most. Empty before the first.
  Metrics quality{};
  int64_t step = 0;
  /// For a full batch.
  double learning_rate = 0;
  bool is_paused = false;
  /// The newest.
  int64_t checkpoint_step = 0;
  std::chrono::system_clock::time_point checkpoint_time{};
  /// Why training is held up; empty if it is not. It keeps trying.
  std::string failure{};
};

/// What a rollback does with the examples that came after its checkpoint.
enum class LaterExamples { replay, skip };

}  // namespace actorflow
