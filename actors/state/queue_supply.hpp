#pragma once

#include <chrono>
#include <optional>

#include <actorflow/error.hpp>
#include <actorflow/tensor.hpp>

namespace actorflow {

/// Fills a queue, as far as it is given credit. Its members never block.
class Supplier {
 public:
  /// For `count` more elements. A new `pass` begins again, and voids the credit before it.
  virtual void order(uint64_t pass, int64_t count) = 0;
  virtual void note_wait(std::chrono::steady_clock::duration time) = 0;

 protected:
  ~Supplier() = default;
};

/// What a queue that has a supplier keeps account of.
struct QueueSupply {
  /// Orders when half of the room is free, so that the supplier's thread wakes seldom. Nothing is
  /// ordered until something is wanted, so that a session that only predicts reads no data.
  void review(int64_t held, int64_t capacity, bool is_wanted) {
    const bool was_wanted = wanted_since.has_value();
    if (is_wanted != was_wanted) {
      const auto now = std::chrono::steady_clock::now();
      if (was_wanted) supplier->note_wait(now - *wanted_since);
      wanted_since = is_wanted ? std::optional{now} : std::nullopt;
    }
    has_begun = has_begun || is_wanted;
    if (!has_begun || held + on_order > capacity / 2) return;
    supplier->order(pass, capacity - held - on_order);
    on_order = capacity - held;
  }

  void restart() { *this = {supplier, {}, pass + 1}; }

  std::shared_ptr<Supplier> supplier;
  /// Where the next element will come from, in the supplier's terms. No value is the start.
  Tensor bookmark{};
  uint64_t pass = 0;
  int64_t on_order = 0;
  bool has_begun = false;
  std::optional<std::chrono::steady_clock::time_point> wanted_since{};
  /// What ended the pass early.
  std::optional<Error> failure{};
};

}  // namespace actorflow
