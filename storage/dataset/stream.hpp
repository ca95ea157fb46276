// One pass over one stage of a pipeline.
#pragma once

#include "storage/dataset/rows.hpp"
#include "storage/thread_pool.hpp"

namespace actorflow {

/// `InputStats`, as it is counted.
struct InputCounters {
  InputStats read() const;
  void add_wait(std::chrono::steady_clock::duration time);

  std::atomic<int64_t> records{0};
  std::atomic<int64_t> bytes_read{0};
  std::atomic<int64_t> skipped{0};
  std::atomic<int64_t> wait_nanoseconds{0};
};

/// For loops that may be long.
void throw_if_stopped(const std::stop_token& stop);

/// What a stream is opened in. Whatever it points to outlives the stream.
struct StreamContext {
  /// That of a stream's own pass number `pass`, or of its inner dataset of that number.
  StreamContext in_pass(int64_t pass) const;
  /// That of a stream that must be the same on every replica, whatever its seed.
  StreamContext in_common() const;

  InputCounters* counters = nullptr;
  /// Helps the thread that calls `next`.
  ThreadPool* pool = nullptr;
  const WarningHandler* warn = nullptr;
  std::stop_token stop{};
  uint64_t seed = 0;
  /// Set in a distributed dataset.
  std::optional<int> replica{};
  /// Differs for each input of each `zip` that is around the stream.
  uint64_t branch = 0;
  /// Differs for each pass of each `repeat` that is around the stream.
  uint64_t epoch = 0;
};

/// Reads what `Stream::save` wrote. The start is no numbers at all, and reads as zeros.
class PositionReader {
 public:
  PositionReader() = default;
  explicit PositionReader(std::span<const int64_t> numbers) : rest_{numbers} {}

  bool empty() const { return rest_.empty(); }
  int64_t take();
  /// What `save_nested` wrote.
  PositionReader take_nested();
  InputPosition rest() const { return {rest_.begin(), rest_.end()}; }

 private:
  std::span<const int64_t> rest_;
};

/// Appends a position that others will follow.
void save_nested(const InputPosition& nested, InputPosition& position);

/// Which elements it gives never depends on how many are asked for at a time. Once it has thrown,
/// it is of no more use.
class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  /// From 1 to `most` elements, or none at the end and ever after.
  virtual Rows next(int64_t most) = 0;
  /// Appends the position after the last element that it gave.
  virtual void save(InputPosition& position) const = 0;

  InputPosition position() const;
  /// `count` elements in all, unless it ends first.
  std::vector<Rows> next_exactly(int64_t count);
  void discard(int64_t count);
};

/// The most elements to ask for at a time, where any number would do.
inline constexpr int64_t many_rows = int64_t{1} << 16;

}  // namespace actorflow
