#pragma once

#include <mutex>

#include "actors/online/record_format.hpp"

namespace actorflow {

/// One stored model in a session. Thread-safe.
class LoadedModel {
 public:
  /// Means over a batch, from before its update.
  struct Scores {
    double loss;
    double metric;
  };

  /// With a copy of the weights, in this process. It only predicts.
  static std::shared_ptr<LoadedModel> frozen(const Checkpoint& checkpoint,
                                             const ModelOptions& options);
  /// From the newest checkpoint of the folder, which it locks. On the options' cluster, if any.
  static std::shared_ptr<LoadedModel> live(const std::filesystem::path& folder,
                                           const ModelOptions& options);

  LoadedModel(Attrs metadata, int64_t first_step, Session session, bool is_live);

  /// Of the checkpoint that it began from.
  const Attrs& metadata() const { return metadata_; }
  const StoredModel& stored() const { return stored_; }
  const RecordFormat& format() const { return format_; }
  const std::shared_ptr<const std::vector<std::string>>& classes() const { return classes_; }
  bool is_live() const { return is_live_; }
  int64_t step() const { return is_live_ ? session_.step() : first_step_; }
  Session& session() { return session_; }

  /// Throws if it was stored without a way to.
  const StoredLearning& learning() const;
  Predictions predict(const Tensors& batch);
  /// One step, on raw features and then labels, at the rate for a full batch. It throws
  /// `invalid_argument`, and changes nothing, if they cannot be learned from.
  Scores learn(const Tensors& examples, double learning_rate);

 private:
  void add_graph(const GraphDef& def);
  void assign(const NamedTensors& variables);
  Feeds feeds_for(const Tensors& batch, UnseenValues* unseen) const;
  Predictions interpret(const Tensor& outputs) const;

  Attrs metadata_;
  int64_t first_step_;
  StoredModel stored_;
  RecordFormat format_;
  std::shared_ptr<const std::vector<std::string>> classes_;
  Session session_;
  bool is_live_;
  Outputs placeholders_;
  Feeds switches_;
  Output output_;
};

/// The model that predictions use now. Thread-safe.
class ModelSlot {
 public:
  explicit ModelSlot(std::shared_ptr<LoadedModel> model) : model_{std::move(model)} {}

  std::shared_ptr<LoadedModel> get() const {
    const std::lock_guard lock{mutex_};
    return model_;
  }
  std::shared_ptr<LoadedModel> exchange(std::shared_ptr<LoadedModel> model) {
    const std::lock_guard lock{mutex_};
    return std::exchange(model_, std::move(model));
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<LoadedModel> model_;
};

}  // namespace actorflow
