// What a table's format supplies, besides its records.
#pragma once

#include "storage/records/record_file.hpp"
#include "storage/tables/table_hints.hpp"

namespace actorflow {

class TableFile : public RecordFile {
 public:
  using RecordFile::RecordFile;

  /// Its `format` and `has_names`, with the columns that every row has and no counts.
  virtual TableSurvey describe() const = 0;
  /// Whether the order of its columns means nothing, so that they are listed by name.
  virtual bool is_unordered() const { return false; }
  /// For the `TableHints` of related files.
  virtual std::optional<char> decimal_commas_between() const { return {}; }
  /// Sentences on what may not be read as it was meant.
  virtual std::vector<std::string> doubts() const { return {}; }
  /// The rows of only separators, which are no records. It reads the whole file.
  virtual int64_t count_empty_rows(size_t /*max_record_bytes*/) const { return 0; }
  /// Counts the whole rows among `records`, none of which has `damage`, and lists the others. The
  /// result's columns are joined with those of other chunks by name; `missing` is worked out later.
  virtual TableSurvey survey(std::span<const RawRecord> records,
                             std::vector<Damage>& damage) const = 0;
};

/// Each decodes `columns`, and throws if the file cannot have one of them.
std::shared_ptr<const TableFile> open_csv_table(const DataFile& file,
                                                const std::vector<TableColumn>& columns,
                                                const TableOptions& options,
                                                const TableHints& hints);
std::shared_ptr<const TableFile> open_json_table(const DataFile& file,
                                                 const std::vector<TableColumn>& columns,
                                                 const TableOptions& options);
std::shared_ptr<const TableFile> open_example_table(const DataFile& file,
                                                    const std::vector<TableColumn>& columns,
                                                    const TableOptions& options);
/// Whichever of those the content calls for.
std::shared_ptr<const TableFile> open_table(const DataFile& file,
                                            const std::vector<TableColumn>& columns,
                                            const TableOptions& options,
                                            const TableHints& hints = {});

/// The first of a table's files that is not empty.
struct LeadingTable {
  std::shared_ptr<const TableFile> table;
  /// To open the others with: a CSV file that has no header takes the names of the first.
  TableOptions options;
  TableHints hints;
};

/// Throws if every file is empty.
LeadingTable open_leading_table(const Files& files, const std::vector<TableColumn>& columns,
                                const TableOptions& options, const TableHints& hints = {});

}  // namespace actorflow
