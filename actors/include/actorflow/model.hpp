// Predicting with what a job has trained, and learning more: all that `actorflow predict` and
// `actorflow serve` do.
#pragma once

#include <actorflow/instance.hpp>
#include <actorflow/learning.hpp>
#include <actorflow/session.hpp>
#include <actorflow/tables.hpp>

namespace actorflow {
namespace detail {
class ModelState;
}

/// Values of a kind that a model was not trained on. It takes each for its column's average.
struct UnseenValues {
  struct Column {
    int64_t count = 0;
    /// The first, or else the first that resembles a known category.
    std::string example{};
    /// That category, from which it differs only by letter case, spaces or a last full stop.
    std::string resembles{};
  };

  void add(const UnseenValues& later);
  /// A sentence for each column, which names `source` as where the values are.
  std::vector<std::string> describe(std::string_view source) const;

  /// Those in none of the known categories, by column.
  std::map<std::string, Column> columns{};
  /// By column, how many are missing where no training row's was.
  std::map<std::string, int64_t> missing{};
};

/// Each tensor has a row for each record.
struct Predictions {
  /// The int64 number of the likeliest class, or else float64 values in the label's own units. A
  /// model with several outputs has more axes.
  Tensor values;
  /// float64, in the shape of `values` with a last axis for the classes. Empty for regression.
  Tensor probabilities{};
  UnseenValues unseen{};
  /// The names of the classes, by number.
  std::shared_ptr<const std::vector<std::string>> classes{};

  /// Of the likeliest class, at this place in `values`.
  const std::string& class_name(size_t index) const {
    return classes->at(values.values<int64_t>()[index]);
  }
};

struct ModelOptions {
  /// By default, the checkpoint that the job tests: the best if it sets `validation.test_best`,
  /// and otherwise the newest. With one that is chosen, the model does not learn.
  std::optional<CheckpointChoice> checkpoint{};
  /// By default, a runtime of the model's own, on every core.
  std::optional<Runtime> runtime{};
  WarningHandler on_warning{};
  LearningOptions learning{};
  /// Keeps the variables on its servers. The model then takes its folder at once.
  std::optional<Cluster> cluster{};
};

/// A job's weights, with the transforms that they were trained with. Copies share them, and every
/// member may be called from many threads at once.
class Model {
 public:
  /// Needs only the folder's checkpoints. It takes no lock until it learns, so the job may be
  /// running.
  static Model load(const std::filesystem::path& folder, const ModelOptions& options = {});

  /// Training steps, those of its job included.
  int64_t step() const;
  const Runtime& runtime() const;
  bool is_of_table() const;
  /// What a raw record consists of. For a table, these are the columns that are used, as float64
  /// (NaN is missing) or strings (empty is missing). Otherwise it is one array of any real dtype.
  Components inputs() const;
  /// What an example has besides.
  Component label() const;
  /// By number. Empty for regression.
  std::vector<std::string> classes() const;

  /// The raw records of files like the training data, which need no label. After `inputs`, a
  /// table's have a string for each of the columns in `keep`.
  Dataset read(const Files& files, const TableOptions& options = {},
               const std::vector<std::string>& keep = {}) const;
  /// With the weights as they are now. A column may be left out only if some training row lacked
  /// it. Columns that training ignored are ignored, as is the label; any other is an error.
  Predictions predict(const Instances& instances) const;
  /// `batch` has a tensor for each of `inputs`, with a first axis for the records.
  Predictions predict_columns(const Tensors& batch) const;

  /// Returns once these instances, which have labels, are durable in the folder. They are then
  /// trained on exactly once, in the background and across any crash. A call that repeats a `key`
  /// within `idempotency_window` adds nothing. It takes all of them or none, and throws
  /// `resource_exhausted` if too many are pending, or `already_exists` if the key had others.
  LearnReceipt learn(const Instances& examples, const std::string& key = {}) const;
  /// Waits only while the model changes. `done` gets every outcome, once: a refusal at once, and
  /// the rest on a thread that it must not block.
  void learn_async(const Instances& examples, const std::string& key,
                   const LearnCallback& done) const;
  /// Until predictions reflect all that was accepted before. Throws if training is held up.
  void wait_until_learned() const;
  LearningStats stats() const;

  /// While it is paused, examples are accepted and wait. A restart ends the pause.
  void pause(bool paused = true) const;
  /// Takes the place of `learning.learning_rate`, and is kept with the next checkpoint.
  void set_learning_rate(std::optional<double> rate) const;
  /// Writes a checkpoint now. No accepted example depends on that.
  void save() const;
  // These two are durable on return, and fail no prediction.
  /// Goes back to the weights of a kept checkpoint, and saves them under a new step.
  void roll_back(int64_t step, LaterExamples later) const;
  /// Learns what is pending, and then goes on with a copy of another job's model.
  void swap_in(const std::filesystem::path& folder) const;
  /// Learns what is pending, saves, and frees the folder, as the last copy does when it ends. Later
  /// calls fail with `cancelled`.
  void close() const;

 private:
  explicit Model(std::shared_ptr<detail::ModelState> state) : state_{std::move(state)} {}

  std::shared_ptr<detail::ModelState> state_;
};

/// Gives a job's folder an untrained model, unless it has a checkpoint, and returns the folder. A
/// table job needs no data for this.
std::filesystem::path start_job(const std::filesystem::path& job_file,
                                const TrainOptions& options = {});

struct PredictOptions {
  TableOptions reading{};
  /// Columns of a table to copy to the front of each row, such as an id.
  std::vector<std::string> keep{};
  /// Whether text is written as it is, even if a spreadsheet would take it for a formula.
  bool raw = false;
  /// Is told of unseen categories and of skipped rows.
  WarningHandler on_warning{};
};

struct PredictResult {
  int64_t rows = 0;
  int64_t skipped = 0;
  UnseenValues unseen{};
};

/// Gives `write` a CSV header and then a row for each record, in order and in pieces. It stops
/// early if `write` returns false.
PredictResult write_predictions(const Model& model, const Files& files,
                                const std::function<bool(std::string_view)>& write,
                                const PredictOptions& options = {});

}  // namespace actorflow
