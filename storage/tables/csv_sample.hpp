// The first rows of a CSV file, from which its dialect is detected.
#pragma once

#include <set>

#include "storage/tables/cells.hpp"
#include "storage/text/text_file.hpp"

namespace actorflow {

struct SampleCell {
  /// `number` is loose here: amounts and dates count, since no column is named like one.
  enum Kind { missing, number, text };

  std::string value;
  Kind kind;
};

struct SampleRow {
  /// Of a damaged row, those before the damage.
  std::vector<SampleCell> cells{};
  Mark begin{};
  /// After its line break.
  Mark end{};
  std::string bytes{};
  /// How many of the cells were in quotes.
  size_t quoted = 0;
  bool is_damaged = false;

  /// The cells that are not empty.
  size_t filled() const;
  /// The cells up to the last of those.
  size_t extent() const;
  size_t count(SampleCell::Kind kind) const;
  /// How many of `names`, which are folded, it has.
  size_t matches(const std::set<std::string>& names) const;
};

struct CsvSample {
  char delimiter = ',';
  std::vector<SampleRow> rows{};
  /// The most common number of fields, besides 1 if there is another.
  size_t width = 1;
};

/// Reads the rows after any `sep=` line and any title lines that `options` gives. `known` has the
/// folded names that a header may be expected to have.
CsvSample sample_csv(const TextFile& text, const std::string& file, const TableOptions& options,
                     const std::set<std::string>& known);

/// For each of `columns`, from its own values in `rows`, or else from those of the others. Where no
/// value tells, it is `presumed`.
std::vector<Decimal> detect_decimals(std::span<const SampleRow> rows, size_t columns,
                                     char delimiter, Decimal presumed);

}  // namespace actorflow
