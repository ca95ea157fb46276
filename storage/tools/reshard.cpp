#include <unistd.h>

#include <set>

#include <actorflow/tfrecord_writer.hpp>

#include "schema/fail.hpp"
#include "storage/file.hpp"
#include "storage/tools/data_source.hpp"
#include "storage/tools/payloads.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

constexpr int most_shards = 99'999;

/// Where the shards go.
class Destination {
 public:
  explicit Destination(const ReshardOptions& options) : options_{options} {
    const bool is_folder = !options.out.has_filename() || fs::is_directory(options.out);
    folder_ = is_folder ? options.out : options.out.parent_path();
    prefix_ = is_folder ? "part" : options.out.filename().string();
  }

  fs::path folder() const { return folder_.empty() ? "." : folder_; }
  fs::path shard(int index) const {
    return folder_ / fmt::format("{}-{:05}-of-{:05}.tfrecord{}", prefix_, index, options_.shards,
                                 options_.gzip ? ".gz" : "");
  }

  /// Those of any run with this prefix. Throws if one is an input, by whatever name.
  std::vector<fs::path> earlier_shards(const Files& inputs) const {
    std::vector<fs::path> shards;
    if (!fs::is_directory(folder())) return shards;
    std::set<fs::path> read;
    for (const fs::path& input : inputs.paths()) read.insert(fs::canonical(input));
    for (const fs::directory_entry& entry : fs::directory_iterator{folder()}) {
      if (!is_shard_name(entry.path().filename())) continue;
      require(
          !read.contains(fs::weakly_canonical(entry)),
          "{} is an input, and the new shards would replace it: write them under another prefix",
          entry.path().string());
      require(!entry.is_directory(), "{} is a folder, and the new shards would replace it",
              entry.path().string());
      shards.push_back(entry);
    }
    return shards;
  }

 private:
  bool is_shard_name(std::string name) const {
    if (!name.starts_with(prefix_)) return false;
    name.erase(0, prefix_.size());
    std::replace_if(
        name.begin(), name.end(), [](char c) { return c >= '0' && c <= '9'; }, '0');
    return name == "-00000-of-00000.tfrecord" || name == "-00000-of-00000.tfrecord.gz";
  }

  const ReshardOptions& options_;
  fs::path folder_;
  std::string prefix_;
};

/// A hidden folder that holds the shards until all are written.
class Staging {
 public:
  explicit Staging(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    std::string path = folder / ".reshard-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) {
      if (error) errno = error.value();
      fail_from_errno("write to the folder", folder);
    }
    path_ = path;
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path path_for(const fs::path& shard) const { return path_ / shard.filename(); }

 private:
  fs::path path_;
};

/// The old ones go first, so that a crash cannot leave a mixture.
void publish(const Staging& staging, const ReshardReport& report,
             const std::vector<fs::path>& earlier) {
  for (const fs::path& path : earlier) {
    if (unlink(path.c_str()) != 0) fail_from_errno("remove", path);
  }
  for (const ReshardReport::Shard& shard : report.shards) {
    if (std::rename(staging.path_for(shard.path).c_str(), shard.path.c_str()) != 0)
      fail_from_errno("write", shard.path);
  }
  sync_folder(report.shards.front().path.parent_path());
}

}  // namespace

ReshardReport reshard(const Files& files, const ReshardOptions& output,
                      const DataOptions& options) {
  require(output.shards >= 1 && output.shards <= most_shards,
          "the shards must number from 1 to {}, not {}", most_shards, output.shards);
  require(!output.out.empty(), "the shards need a prefix or a folder");
  const Destination destination{output};
  const std::vector<fs::path> earlier = destination.earlier_shards(files);
  Payloads payloads{files, options};
  // Counting first lets the records keep their order, with one file open at a time.
  const InputStats counted =
      read_through(payloads.dataset(), {.stop = options.stop, .on_warning = options.on_warning});
  ReshardReport report{
      .records = counted.records, .skipped = counted.skipped, .replaced = std::ssize(earlier)};

  const Staging staging{destination.folder()};
  DatasetIterator iterator = payloads.dataset().iterator({.stop = options.stop});
  const auto require_unchanged = [&](bool holds) {
    if (!holds)
      fail(ErrorCode::failed_precondition, "{} changed while it was resharded",
           files.description());
  };
  for (int index = 0; index < output.shards; ++index) {
    if (options.stop.stop_requested()) fail(ErrorCode::cancelled, "resharding was stopped");
    const int64_t count =
        report.records / output.shards + (index < report.records % output.shards ? 1 : 0);
    report.shards.push_back({destination.shard(index), count});
    TFRecordWriter writer{staging.path_for(destination.shard(index)), {.gzip = output.gzip}};
    for (int64_t i = 0; i < count; ++i) {
      const std::optional<Tensors> element = iterator.next();
      require_unchanged(element.has_value());
      writer.write(payloads.encode(*element));
    }
    writer.close();
  }
  require_unchanged(!iterator.next());
  publish(staging, report, earlier);

  report.rounded = payloads.report_rounding(options.on_warning);
  if (report.records < output.shards && options.on_warning) {
    options.on_warning(fmt::format("{} of the {} shards are empty, since the records number {}",
                                   output.shards - report.records, output.shards, report.records));
  }
  return report;
}

}  // namespace actorflow
