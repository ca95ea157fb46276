// Streams that work ahead of their consumer, and still know its position.
#pragma once

#include <deque>

#include "storage/dataset/stream.hpp"

namespace actorflow {

struct RowBlock {
  Rows rows{};
  /// Comes after the rows.
  std::exception_ptr failure{};
  /// What was wrong with the records that were passed over.
  std::vector<std::string> skipped{};
};

/// Gives out blocks that were made from its input. Its position is that of the input before the
/// current block, and the number of rows that it has given since.
class BlockStream : public Stream {
 public:
  Rows next(int64_t most) final;
  void save(InputPosition& position) const final;

  /// Makes a `Derived(input's position, arguments...)`, and takes it to `position`.
  template <class Derived, class... Arguments>
  static std::unique_ptr<Stream> open(PositionReader position, const Arguments&... arguments) {
    const int64_t given = position.take();
    std::unique_ptr<BlockStream> stream = std::make_unique<Derived>(position, arguments...);
    stream->after_ = position.rest();
    stream->discard(given);
    return stream;
  }

 protected:
  /// Sets `after` to the input's position behind the block. Nothing at the end.
  virtual std::optional<RowBlock> next_block(InputPosition& after) = 0;

 private:
  RowBlock block_;
  int64_t given_ = 0;
  InputPosition before_;
  InputPosition after_;
};

/// Makes blocks on the iterator's threads, the caller's included, and gives them in order.
class ParallelStream : public BlockStream {
 public:
  ~ParallelStream() override;

 protected:
  /// It may outlast the stream, and so must own all that it uses.
  using Work = std::function<RowBlock()>;

  explicit ParallelStream(StreamContext context) : context_{std::move(context)} {}
  const StreamContext& context() const { return context_; }

  /// Reads what the next block is made from. Empty at the end.
  virtual Work next_work(InputPosition& after) = 0;
  /// Sees each block when its turn has come.
  virtual void deliver(const RowBlock& /*block*/) {}

 private:
  struct Job;

  std::optional<RowBlock> next_block(InputPosition& after) final;
  void start_job();

  StreamContext context_;
  std::deque<std::shared_ptr<Job>> jobs_;
  /// It grows from 1, so that a stream that is soon dropped has read little.
  size_t jobs_ahead_ = 1;
  bool ended_ = false;
};

}  // namespace actorflow
