// The inside of a `Dataset`: a tree of immutable stages, each of which opens streams.
#pragma once

#include <actorflow/distribute.hpp>

#include "storage/dataset/stream.hpp"

namespace actorflow {

using Stage = std::shared_ptr<const detail::DatasetStage>;

/// The files that a pipeline begins with.
struct FileSizes {
  std::string description;
  std::vector<uint64_t> bytes;
};

/// Travels from a pipeline's last stage down to its source, to make one replica's pipeline.
struct Sharding {
  int replicas = 1;
  int replica = 0;
  ShardPolicy policy = ShardPolicy::automatic;
  /// Whether the stages so far have all been above the global batch.
  bool above_batch = true;
  bool moves_repeat = true;

  // What the stages report.

  /// It is complete for replica 0.
  ShardDecision decision{};
  /// Of the repeats that were taken out: `any` is for ever.
  std::optional<int64_t> epochs{};
  /// Of a `take` that was above one.
  std::optional<int64_t> steps{};
};

/// All that, besides a stage's inputs, gives a stream's position its meaning.
struct Meaning {
  std::string text;
  /// A size or a count that may differ after a restore, unless a stage above `replays`.
  int64_t adjustable = 0;
  /// Whether its position counts its input's elements, which must then be the very same.
  bool replays = false;
};

class detail::DatasetStage : public std::enable_shared_from_this<DatasetStage> {
 public:
  DatasetStage(Components components, const Meaning& meaning,
               const std::vector<Stage>& inputs = {});
  virtual ~DatasetStage() = default;

  const Components& components() const { return components_; }
  /// Of the meanings of this stage and those below it.
  uint64_t fingerprint() const { return fingerprint_; }
  /// The stages below it, along the longest path.
  int depth() const { return depth_; }

  /// The stage must outlive the stream.
  virtual std::unique_ptr<Stream> open(const StreamContext& context,
                                       PositionReader position) const = 0;
  virtual Stage distribute(Sharding& sharding) const = 0;

  /// If its elements are paths from `list_files`.
  virtual const FileSizes* listed_files() const { return nullptr; }
  /// If it is a source whose RANGE shards keep its order.
  virtual std::optional<int64_t> seekable_count() const { return std::nullopt; }

 private:
  Components components_;
  uint64_t fingerprint_ = 0;
  /// With all that is adjustable.
  uint64_t exact_fingerprint_ = 0;
  int depth_ = 0;
};

using detail::DatasetStage;

/// A stage with one input. Unless it says otherwise, that is sharded in its place.
struct Transform {
  using Opener = std::function<std::unique_ptr<Stream>(const DatasetStage& input,
                                                       const StreamContext&, PositionReader)>;

  Stage over(Stage input) const;

  Components components;
  Meaning meaning;
  Opener open;
  std::function<Stage(const Stage& input, const Transform& self, Sharding&)> distribute{};
  /// Whether a list of files stays one, that can be sharded by file.
  bool keeps_files = !distribute;
};

/// Throws unless `element` fits. `source` is what gave it.
void require_fits(const Tensors& element, const Components& components, std::string_view source);
/// Throws unless there is at least one, and each is of tensors.
void require_usable(const Components& components);
/// Such as `component 1 ("age")`.
std::string describe_component(const Components& components, size_t index);

/// A batch of no records.
Tensors empty_batch(const Components& batched);

}  // namespace actorflow
