// Predicting with what a job has trained: all that `actorflow predict` does.
#pragma once

#include <actorflow/session.hpp>
#include <actorflow/tables.hpp>

namespace actorflow {
namespace detail {
struct ModelState;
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
};

struct ModelOptions {
  /// By default, the checkpoint that the job tests: the best if it sets `validation.test_best`,
  /// and otherwise the newest.
  std::optional<CheckpointChoice> checkpoint{};
  /// By default, a runtime of the model's own, on every core.
  std::optional<Runtime> runtime{};
  WarningHandler on_warning{};
};

/// A job's weights, with the transforms that they were trained with. Copies share them, and every
/// member may be called from many threads at once.
class Model {
 public:
  /// Needs only the folder's checkpoints. It takes no lock, so the job may be running.
  static Model load(const std::filesystem::path& folder, const ModelOptions& options = {});

  /// Of the checkpoint.
  int64_t step() const;
  const Runtime& runtime() const;
  bool is_of_table() const;
  /// What a raw record consists of. For a table, these are the columns that are used, as float64
  /// (NaN is missing) or strings (empty is missing). Otherwise it is one array of any real dtype.
  const Components& inputs() const;
  /// By number. Empty for regression.
  const std::vector<std::string>& classes() const;

  /// The raw records of files like the training data, which need no label. After `inputs`, a
  /// table's have a string for each of the columns in `keep`.
  Dataset read(const Files& files, const TableOptions& options = {},
               const std::vector<std::string>& keep = {}) const;
  /// `batch` has a tensor for each of `inputs`, with a first axis for the records.
  Predictions predict(const Tensors& batch) const;

 private:
  explicit Model(std::shared_ptr<detail::ModelState> state) : state_{std::move(state)} {}

  std::shared_ptr<detail::ModelState> state_;
};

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
