// A table's label: its classes, or its scale.
#pragma once

#include "actors/jobs/table/profile.hpp"
#include "actors/jobs/table/table_spec.hpp"
#include "actors/jobs/table/vocabulary.hpp"

namespace actorflow {

inline constexpr int64_t most_classes = 10'000;

/// Whether this element of a string or float64 tensor is empty or NaN.
bool is_blank(const Tensor& values, int64_t index);

/// The classes among a label's texts, in order: that of their values, if they are numbers. Unless
/// `exact`, words such as "NA" are then none, and the spellings of a number are one class if no
/// text is a code such as "01".
std::vector<Category> find_classes(const CategoryCounter& texts, const TableOptions& reading,
                                   bool exact);
/// Of two classes, the one that is likelier to be meant as positive: the greater number, a word
/// such as "yes", or else the rarer.
size_t guess_positive(const std::vector<Category>& classes);
std::vector<std::string> texts_of(const std::vector<Category>& categories);

struct LabelEncoding {
  /// Throws if what was found does not suit the task.
  static LabelEncoding fit(const TableSpec& spec, const ColumnProfile& profile);

  /// How many values the last layer must give.
  int64_t outputs() const {
    return task == TableTask::multiclass ? std::ssize(classes.words()) : 1;
  }
  /// For `read_table`. It objects to a class that is not known.
  TableColumn column(const TableOptions& reading) const;
  /// Whether this element of that column is a label, and not missing.
  bool is_present(const Tensor& labels, int64_t row) const;
  /// A float32 for each: the number of its class, or its standardised value. NaN if it is missing.
  Tensor encode(const Tensor& labels) const;

  std::string name;
  TableTask task = TableTask::regression;
  /// Of a binary task, the positive one is the second.
  Vocabulary classes{};
  double center = 0;
  double spread = 1;
};

}  // namespace actorflow
