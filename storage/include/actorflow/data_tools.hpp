// What `actorflow data` does: looking into data files, trying a sharding policy, and resharding.
#pragma once

#include <actorflow/distribute.hpp>
#include <actorflow/tables.hpp>

namespace actorflow {

enum class DataFormat {
  tfrecord,
  /// CSV, TSV or JSON Lines.
  table,
  lines,
  /// IDX or npy.
  array,
};

/// "tfrecord", "table", "lines" or "array".
std::string_view to_string(DataFormat format);

struct DataOptions {
  /// By default the content tells, and it is an error if the files differ.
  std::optional<DataFormat> format{};
  /// Its `read` holds for every format.
  TableOptions table{};
  /// The columns that are strings, and those that are numbers, whatever they seem to be.
  std::vector<std::string> categorical{};
  std::vector<std::string> numeric{};
  /// Makes the call fail with `cancelled`.
  std::stop_token stop{};
  WarningHandler on_warning{};
};

/// One feature, in all tf.Example records.
struct FeatureReport {
  std::string name;
  /// The records in which it is each kind of list.
  std::map<DType, int64_t> records_by_kind{};
  /// Those that name it, but give it no kind.
  int64_t records_without_kind = 0;
  /// In all its lists, in the shortest and in the longest.
  int64_t values = 0;
  int64_t least_values = 0;
  int64_t most_values = 0;
};

struct ColumnReport {
  ColumnSurvey survey;
  /// What it is read as, or else why that cannot be inferred.
  std::optional<DType> dtype{};
  std::string problem{};
};

struct DataReport {
  DataFormat format = DataFormat::tfrecord;
  /// Such as "TFRecords of tf.Example" or "rows of uint8 [28, 28]".
  std::string description{};
  /// Each of "NONE", "GZIP" and "ZLIB" that a file has.
  std::vector<std::string> compression{};
  int64_t files = 0;
  /// As stored.
  int64_t bytes = 0;
  /// Those that are whole.
  int64_t records = 0;
  int64_t damaged = 0;
  /// For the first few of those, the file, the offset or the line, and what is wrong.
  std::vector<std::string> damage{};

  /// Of TFRecords: their payloads' bytes, how many are tf.Examples with a feature, and the features
  /// by name.
  int64_t payload_bytes = 0;
  int64_t examples = 0;
  std::vector<FeatureReport> features{};
  /// Of a table.
  std::vector<ColumnReport> columns{};
};

/// Reads and checks every record. Damaged records are reported, and are never an error.
DataReport inspect_data(const Files& files, const DataOptions& options = {});

struct ShardReport {
  ShardDecision decision{};
  /// What each worker got and read in one epoch.
  std::vector<InputStats> workers{};
  /// From `describe_skew`.
  std::string skew{};
};

/// Reads the files as so many workers of one replica each would, one after another.
ShardReport measure_shards(const Files& files, int workers, ShardPolicy policy,
                           const DataOptions& options = {});

struct ReshardOptions {
  int shards = 1;
  /// Files are named PREFIX-00000-of-00008.tfrecord. A folder, or a path that ends with "/", gets
  /// the prefix "part".
  std::filesystem::path out{};
  bool gzip = false;
};

struct ReshardReport {
  struct Shard {
    std::filesystem::path path;
    int64_t records = 0;
  };
  std::vector<Shard> shards{};
  int64_t records = 0;
  int64_t skipped = 0;
  /// The shards of an earlier run with the same prefix, which are gone.
  int64_t replaced = 0;
  /// By feature, the numbers that lost digits to float32. Each such feature also gets a warning.
  std::map<std::string, int64_t> rounded{};
};

/// Writes the records, in order, to TFRecord files whose counts differ by at most one. TFRecords
/// are unchanged, and other records become tf.Examples. Nothing is replaced until all are written,
/// and never an input.
ReshardReport reshard(const Files& files, const ReshardOptions& output,
                      const DataOptions& options = {});

}  // namespace actorflow
