// What a table's columns hold, found in one pass and in bounded memory.
#pragma once

#include <limits>
#include <unordered_map>

#include <actorflow/dataset.hpp>

namespace actorflow {

struct Category {
  std::string text;
  int64_t count = 0;
};

/// Counts texts. When there are too many it forgets the rarer half, so common ones are never lost.
class CategoryCounter {
 public:
  explicit CategoryCounter(int64_t limit = 0) : limit_{limit} {}

  void add(const std::string& text);
  /// At most the limit of them: the commonest first, and equally common ones in text order.
  std::vector<Category> commonest() const;
  /// Whether those are all, with exact counts.
  bool is_complete() const { return !has_forgotten_ && std::ssize(counts_) <= limit_; }

 private:
  int64_t limit_;
  std::unordered_map<std::string, int64_t> counts_;
  size_t bytes_ = 0;
  bool has_forgotten_ = false;
};

/// Of one place in a numeric column's rows. NaN is missing, and infinities are only counted.
struct NumberProfile {
  void add(double value);
  /// The finite values of `sample`, in order; never empty unless the column is.
  std::vector<double> sorted_sample() const;

  int64_t finite = 0;
  int64_t infinite = 0;
  int64_t missing = 0;
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();
  long double mean = 0;
  long double squared_deviations = 0;
  /// Whether each value is one more than the last.
  bool counts_up = true;
  /// From rows drawn at random, and the same each time.
  std::vector<double> sample{};
};

struct ColumnProfile {
  /// If it holds numbers, one for each value of a row.
  std::vector<NumberProfile> numbers{};
  /// If it holds text.
  CategoryCounter categories{};
  int64_t missing_texts = 0;
};

struct TableProfile {
  /// Those with a label. The others are passed over.
  int64_t rows = 0;
  std::vector<ColumnProfile> columns{};
};

/// `rows` has float64 and string components, of which the last is the label.
TableProfile profile_table(const Dataset& rows, int64_t max_categories, int threads);

}  // namespace actorflow
