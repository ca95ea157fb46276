// What the tests of tables and text share.
#pragma once

#include <actorflow/tables.hpp>

#include "tests/support/support.hpp"

namespace actorflow::test {

using Texts = std::vector<std::string>;

/// Each element as one text, such as "1.5|a|nan".
Texts rows_of(DatasetIterator& iterator);
Texts rows_of(const Dataset& dataset);

std::string replace_all(std::string text, std::string_view from, std::string_view to);
/// From UTF-8, to an encoding that iconv knows.
std::string encoded(std::string text, const char* encoding);

/// One file, "t.csv", with these bytes.
class TableText {
 public:
  explicit TableText(std::string_view bytes, TableOptions options = {});

  const std::filesystem::path& path() const { return path_; }
  TableSurvey survey() const { return survey_table(path_, options_); }
  Texts names() const;
  Texts rows(const std::vector<TableColumn>& columns) const;
  /// With every column as it is inferred.
  Texts rows() const;

 private:
  Scratch scratch_;
  std::filesystem::path path_ = scratch_ / "t.csv";
  TableOptions options_;
};

}  // namespace actorflow::test
