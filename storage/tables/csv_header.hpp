// Telling a header from the titles above it, and from data.
#pragma once

#include "storage/tables/csv_sample.hpp"

namespace actorflow {

/// What is known of a table besides its rows.
struct HeaderClues {
  /// Folded names that a header may be expected to have.
  std::set<std::string> known{};
  /// One that it must have, folded, if it is not empty.
  std::string label{};
  /// Whether the columns can be named without a header.
  bool has_fallback = false;
  /// Names that are integers but not positions, such as "0" or "2019", are expected.
  bool expects_numerals = false;
};

struct TableStart {
  /// The header, or else the first row of data.
  size_t row = 0;
  bool is_header = false;
  /// Whether nothing tells, so that `is_header` is the default.
  bool is_assumed = false;
};

/// `sample` must have a row. Throws if the first row is as much like a header as like data.
TableStart find_table_start(const CsvSample& sample, const std::string& file,
                            const CsvDialect& dialect, const HeaderClues& clues);

}  // namespace actorflow
