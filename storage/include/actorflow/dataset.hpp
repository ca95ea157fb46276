// Input pipelines. <actorflow/data_files.hpp> and <actorflow/tables.hpp> make them from files.
#pragma once

#include <stop_token>

#include <actorflow/checkpoint.hpp>
#include <actorflow/error.hpp>

namespace actorflow {
namespace detail {
class DatasetStage;
class IteratorState;
}  // namespace detail

/// One tensor of an element.
struct Component {
  /// May be empty.
  std::string name;
  TensorType type;

  bool operator==(const Component&) const = default;
};
using Components = std::vector<Component>;

/// How far an iterator has come: a few numbers, whatever it has buffered. They may be stored.
using InputPosition = std::vector<int64_t>;

struct InputStats {
  /// Those that the sources have given, what is still buffered included.
  int64_t records = 0;
  /// As stored, so before decompression. Making an index or inferring a table does not count.
  int64_t bytes_read = 0;
  /// Damaged records that were passed over.
  int64_t skipped = 0;
  /// How long the consumer has waited for elements.
  double wait_seconds = 0;
};

struct IteratorOptions {
  /// Decides the shuffles.
  uint64_t seed = 0;
  /// For parsing and `map`, with the caller's own. 0 is every core. Results do not depend on it.
  int threads = 0;
  /// From `position` of an iterator of the same pipeline and seed. Empty is the start.
  InputPosition position{};
  /// Makes `next` fail with `cancelled`, once any function of yours has returned.
  std::stop_token stop{};
  /// Told of the first few records that are skipped. May be called from any thread.
  WarningHandler on_warning{};
};

/// One pass over a dataset, for one thread at a time.
class DatasetIterator {
 public:
  explicit DatasetIterator(std::unique_ptr<detail::IteratorState> state);
  DatasetIterator(DatasetIterator&& other) noexcept;
  DatasetIterator& operator=(DatasetIterator&& other) noexcept;
  ~DatasetIterator();

  /// Nothing at the end. An error comes in its turn, however far ahead it was met, and every later
  /// call repeats it.
  std::optional<Tensors> next();
  /// Just after the last element that `next` gave.
  InputPosition position() const;
  /// Thread-safe.
  InputStats stats() const;

 private:
  std::unique_ptr<detail::IteratorState> state_;
};

struct DatasetShuffle {
  /// In place of the iterator's. Shuffles with one seed give the same order, on any replica.
  std::optional<uint64_t> seed{};
  /// If false, `repeat` gives the same order each time.
  bool each_epoch = true;
};

struct DatasetBatching {
  /// Whether a short last batch is left out.
  bool drop_remainder = false;
};

struct DatasetCache {
  /// What does not fit goes to a file in `folder` that has no name, and so is never left behind.
  size_t memory_bytes = size_t{1} << 30;
  /// By default, the system's temporary folder.
  std::filesystem::path folder{};
};

/// A recipe for a sequence of elements, each a tuple of tensors. It is immutable and cheap to copy,
/// and it streams: only `shuffle`, `prefetch` and `cache` hold elements. The sequence depends on
/// the seed alone, provided that your functions depend on their arguments alone.
class Dataset {
 public:
  /// Gives nothing at the end.
  using Generator = std::function<std::optional<Tensors>()>;

  explicit Dataset(std::shared_ptr<const detail::DatasetStage> stage) : stage_{std::move(stage)} {}

  /// An element for each row of these tensors, which must have as many.
  static Dataset from_tensors(const Tensors& tensors, const std::vector<std::string>& names = {});
  /// The int64 scalars from 0 to `count - 1`.
  static Dataset range(int64_t count);
  /// `start` is called for each pass. To restore a position, the pass is replayed up to it.
  static Dataset from_generator(Components components, std::function<Generator()> start);
  /// Joins elements side by side. It is an error if one dataset ends before another.
  static Dataset zip(const std::vector<Dataset>& datasets);

  const Components& components() const;
  /// Where the component of this name is in an element. Throws `not_found`.
  size_t index_of(std::string_view name) const;

  /// Calls `function` from several threads at once, and keeps the order. Its results must fit
  /// `components`, which by default are those of its argument. See also `map_graph`.
  Dataset map(std::function<Tensors(Tensors)> function, Components components = {}) const;
  /// Likewise, `keep` is called from several threads.
  Dataset filter(std::function<bool(const Tensors&)> keep) const;
  /// Shuffles each run of `window` elements by itself, so a restore reads one window again.
  Dataset shuffle(int64_t window, const DatasetShuffle& options = {}) const;
  /// `any` is for ever, or until a pass is empty.
  Dataset repeat(int64_t count = any) const;
  Dataset take(int64_t count) const;
  Dataset skip(int64_t count) const;
  /// Keeps the elements whose number is `index`, modulo `count`. See also `distribute_dataset`.
  Dataset shard(int64_t count, int64_t index) const;
  /// Makes a dataset of each element, keeps `cycle` of them open, and takes `block` elements from
  /// each in turn. `open` is first called here, to learn the components.
  Dataset interleave(std::function<Dataset(const Tensors&)> open, int64_t cycle,
                     int64_t block = 1) const;
  /// Stacks elements, which must have the same shapes.
  Dataset batch(int64_t size, const DatasetBatching& options = {}) const;
  /// Likewise, but fills each up to the largest of its batch, with zeros or empty strings, or with
  /// the scalar that `padding` has for its component.
  Dataset padded_batch(int64_t size, const Tensors& padding = {},
                       const DatasetBatching& options = {}) const;
  /// The elements of the first whole pass serve every later one that has the same seed.
  Dataset cache(const DatasetCache& options = {}) const;
  /// Keeps up to `count` elements ready, from a thread of its own.
  Dataset prefetch(int64_t count = 2) const;

  /// Throws `failed_precondition` if the position is of another pipeline, or of other files.
  DatasetIterator iterator(const IteratorOptions& options = {}) const;

  const std::shared_ptr<const detail::DatasetStage>& stage() const { return stage_; }

 private:
  std::shared_ptr<const detail::DatasetStage> stage_;
};

}  // namespace actorflow
