// Datasets of the records in files. GZIP and ZLIB are detected from the content. An error in a
// record names the file, and the offset or the line.
#pragma once

#include <actorflow/dataset.hpp>

namespace actorflow {

/// Paths, glob patterns and folders, as a list of files. The matches of each are in name order, and
/// a file that is matched twice is listed once. A folder stands for its files whose names begin
/// with neither "." nor "_". Throws `not_found` for one that matches nothing.
class Files {
 public:
  Files(const std::vector<std::filesystem::path>& patterns);
  Files(std::initializer_list<std::filesystem::path> patterns) : Files{std::vector(patterns)} {}
  Files(const std::filesystem::path& pattern) : Files{std::vector{pattern}} {}
  Files(const std::string& pattern) : Files{std::filesystem::path{pattern}} {}
  Files(const char* pattern) : Files{std::filesystem::path{pattern}} {}

  /// Never empty.
  const std::vector<std::filesystem::path>& paths() const { return paths_; }
  /// The patterns, in quotes, for messages.
  const std::string& description() const { return description_; }

 private:
  std::vector<std::filesystem::path> paths_;
  std::string description_;
};

struct ReadOptions {
  /// Whether damaged records are passed over and counted in `InputStats`, and are not errors.
  bool skip_damaged = false;
  /// A longer record is damaged. No memory is set aside for it.
  size_t max_record_bytes = size_t{64} << 20;
  /// Whether each epoch reads the files, and the parts of those that can seek, in another order.
  /// The order does not depend on the seed, so that every worker has the same.
  bool shuffle_files = false;
  /// Where the indexes of large files are kept, if it can be written to. By default it is
  /// `actorflow/index` in `$XDG_CACHE_HOME` or `~/.cache`.
  std::filesystem::path index_folder{};
};

/// A string scalar "path" for each file, for `interleave`.
Dataset list_files(const Files& files);

/// A string scalar "record" for each.
Dataset read_tfrecords(const Files& files, const ReadOptions& options = {});

/// One feature of a tf.Example.
struct ExampleFeature {
  std::string name;
  /// float32, int64 or string.
  DType dtype = DType::float32;
  /// Known, or else with a first size of `any`, for a list of any length.
  Shape shape{};
  /// For records that lack the feature: a scalar, or of `shape`. Without one, such a record is
  /// damaged, unless the list may be empty.
  Tensor fallback{};
};

/// A component for each of `features`, from TFRecords of tf.Example.
Dataset read_examples(const Files& files, const std::vector<ExampleFeature>& features,
                      const ReadOptions& options = {});

/// A UTF-8 string scalar "line" for each, without its line break.
Dataset read_lines(const Files& files, const ReadOptions& options = {});

/// A component "row" for each row of IDX or NumPy .npy arrays, whose rows must be of one type.
Dataset read_array_rows(const Files& files, const ReadOptions& options = {});

}  // namespace actorflow
