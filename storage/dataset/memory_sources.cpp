// The sources that read no file.
#include <numeric>

#include <actorflow/data_files.hpp>

#include "schema/fail.hpp"
#include "storage/dataset/policies.hpp"
#include "storage/records/files.hpp"

namespace actorflow {
namespace {

/// Elements that can be had by their numbers.
struct Numbered {
  Components components;
  std::string meaning;
  std::function<Rows(int64_t begin, int64_t end)> rows;
  int64_t begin = 0;
  int64_t end = 0;
  std::optional<FileSizes> files{};
};

class NumberedStream final : public Stream {
 public:
  NumberedStream(const Numbered& source, StreamContext context, int64_t given)
      : source_{source}, context_{std::move(context)}, next_{source.begin + given} {}

  Rows next(int64_t most) override {
    throw_if_stopped(context_.stop);
    const int64_t count = std::min({most, many_rows, source_.end - next_});
    if (count <= 0) return {};
    if (!source_.files) context_.counters->records += count;
    next_ += count;
    return source_.rows(next_ - count, next_);
  }

  void save(InputPosition& position) const override { position.push_back(next_ - source_.begin); }

 private:
  const Numbered& source_;
  StreamContext context_;
  int64_t next_;
};

class NumberedStage final : public DatasetStage {
 public:
  explicit NumberedStage(Numbered source)
      : DatasetStage{source.components,
                     {fmt::format("{} {} {}", source.meaning, source.begin, source.end)}},
        source_{std::move(source)} {}

  std::unique_ptr<Stream> open(const StreamContext& context,
                               PositionReader position) const override {
    return std::make_unique<NumberedStream>(source_, context, position.take());
  }

  Stage distribute(Sharding& sharding) const override {
    const bool by_file = source_.files && sharding.policy == ShardPolicy::file;
    const ShardPolicy policy =
        by_file ? decide_for_files(*source_.files, {}, sharding) : decide_for_memory(sharding);
    const int replica = sharding.replica;
    if (policy == ShardPolicy::off) return shared_from_this();
    if (policy != ShardPolicy::range)
      return Dataset{shared_from_this()}.shard(sharding.replicas, replica).stage();
    Numbered share = source_;
    share.begin = source_.begin + range_start(*seekable_count(), replica, sharding.replicas);
    share.end = source_.begin + range_start(*seekable_count(), replica + 1, sharding.replicas);
    if (share.files) {
      const auto sizes = source_.files->bytes.begin() - source_.begin;
      share.files->bytes.assign(sizes + share.begin, sizes + share.end);
    }
    return std::make_shared<NumberedStage>(std::move(share));
  }

  const FileSizes* listed_files() const override {
    return source_.files ? &*source_.files : nullptr;
  }
  std::optional<int64_t> seekable_count() const override { return source_.end - source_.begin; }

 private:
  Numbered source_;
};

Numbered rows_of(const Tensors& tensors, const std::vector<std::string>& names) {
  require(names.empty() || names.size() == tensors.size(), "there are {} names for {} tensors",
          names.size(), tensors.size());
  Components components;
  for (const Tensor& tensor : tensors) {
    const Shape& shape = tensor.shape();
    require(tensor.has_value() && shape.rank() > 0, "tensor {} has no rows to make elements of",
            components.size());
    require(shape[0] == tensors[0].shape()[0], "tensor {} has {} rows, but tensor 0 has {}",
            components.size(), shape[0], tensors[0].shape()[0]);
    components.push_back({names.empty() ? "" : names[components.size()],
                          {tensor.dtype(), shape.slice(1, shape.rank())}});
  }
  require_usable(components);
  const Rows all = Rows::of_stacked(tensors[0].shape()[0], tensors);
  return {components, "tensors",
          [all](int64_t begin, int64_t end) { return all.slice(begin, end); }, 0, all.count};
}

class GeneratorStream final : public Stream {
 public:
  GeneratorStream(const Components& components, StreamContext context, Dataset::Generator generate)
      : components_{components}, context_{std::move(context)}, generate_{std::move(generate)} {
    require(generate_ != nullptr, "from_generator's function gave no generator");
  }

  Rows next(int64_t /*most*/) override {
    throw_if_stopped(context_.stop);
    std::optional<Tensors> element = generate_ ? generate_() : std::nullopt;
    if (!element) {
      generate_ = nullptr;
      return {};
    }
    require_fits(*element, components_, "the generator");
    // It may have lent memory that it will use again.
    for (Tensor& tensor : *element) tensor.mutable_data();
    ++given_;
    ++context_.counters->records;
    return Rows::of_element(*std::move(element));
  }

  void save(InputPosition& position) const override { position.push_back(given_); }

 private:
  const Components& components_;
  StreamContext context_;
  Dataset::Generator generate_;
  int64_t given_ = 0;
};

class GeneratorStage final : public DatasetStage {
 public:
  GeneratorStage(Components components, std::function<Dataset::Generator()> start)
      : DatasetStage{std::move(components), {"generator"}}, start_{std::move(start)} {}

  std::unique_ptr<Stream> open(const StreamContext& context,
                               PositionReader position) const override {
    auto stream = std::make_unique<GeneratorStream>(components(), context, start_());
    stream->discard(position.take());
    return stream;
  }

  Stage distribute(Sharding& sharding) const override {
    return shard_by_data(shared_from_this(), "a generator cannot seek", sharding);
  }

 private:
  std::function<Dataset::Generator()> start_;
};

}  // namespace

Dataset Dataset::from_tensors(const Tensors& tensors, const std::vector<std::string>& names) {
  return Dataset{std::make_shared<NumberedStage>(rows_of(tensors, names))};
}

Dataset Dataset::range(int64_t count) {
  require(count >= 0, "a range cannot have {} elements", count);
  const auto numbers = [](int64_t begin, int64_t end) {
    Tensor tensor = Tensor::uninitialized(DType::int64, {end - begin});
    const auto values = tensor.mutable_values<int64_t>();
    std::iota(values.begin(), values.end(), begin);
    return Rows::of_stacked(end - begin, {tensor});
  };
  return Dataset{std::make_shared<NumberedStage>(
      Numbered{{{"", {DType::int64, {}}}}, "range", numbers, 0, count})};
}

Dataset Dataset::from_generator(Components components, std::function<Generator()> start) {
  require_usable(components);
  require(start != nullptr, "from_generator needs a function");
  return Dataset{std::make_shared<GeneratorStage>(std::move(components), std::move(start))};
}

Dataset list_files(const Files& files) {
  const std::vector<std::string> paths{files.paths().begin(), files.paths().end()};
  Numbered source = rows_of({Tensor::of(paths)}, {"path"});
  source.files = sizes_of(files);
  source.meaning = identity_of(files, *source.files);
  return Dataset{std::make_shared<NumberedStage>(std::move(source))};
}

}  // namespace actorflow
