#pragma once

#include <algorithm>
#include <deque>
#include <functional>

#include <actorflow/random_stream.hpp>

namespace actorflow {

/// The order in which a queue gives out its elements. It depends on these fields and on the order
/// in which they came and, unless `among_all`, never on timing.
struct ShuffleRule {
  /// How many of the oldest elements the draw after `dequeued` others chooses among.
  int64_t pool_size(int64_t dequeued) const {
    const int64_t pool = min_after_dequeue + 1;
    return window > 0 ? std::min(pool, window - dequeued % window) : pool;
  }

  bool is_fifo() const { return min_after_dequeue == 0 && !among_all; }

  int64_t min_after_dequeue = 0;
  int64_t window = 0;
  RandomStream random;
  /// Whether it draws among all that are there, however many more than the pool.
  bool among_all = false;
};

/// A queue's elements.
template <class Element>
class ShuffleBuffer {
 public:
  struct Draw {
    Element element;
    size_t position;
  };

  explicit ShuffleBuffer(const ShuffleRule& rule, int64_t dequeued = 0)
      : rule_{rule}, dequeued_{dequeued} {}

  const ShuffleRule& rule() const { return rule_; }
  int64_t size() const { return static_cast<int64_t>(elements_.size()); }
  int64_t dequeued() const { return dequeued_; }
  /// Pushing these into a buffer with the same rule and count makes one that behaves the same.
  const std::deque<Element>& elements() const { return elements_; }

  void push(Element element) { elements_.push_back(std::move(element)); }

  /// Whether more elements could no longer change the next draw.
  bool can_draw() const { return size() >= rule_.pool_size(dequeued_); }

  /// The buffer must not be empty.
  Draw draw() {
    const int64_t pool = rule_.among_all ? size() : std::min(rule_.pool_size(dequeued_), size());
    const size_t position = pool > 1 ? rule_.random.below(pool, dequeued_) : 0;
    std::swap(elements_.front(), elements_[position]);
    Draw drawn{std::move(elements_.front()), position};
    elements_.pop_front();
    ++dequeued_;
    return drawn;
  }

  /// Undoing the latest draws, last first, leaves no trace of them.
  void undo(Draw drawn) {
    elements_.push_front(std::move(drawn.element));
    std::swap(elements_.front(), elements_[std::min(drawn.position, elements_.size() - 1)]);
    --dequeued_;
  }

  /// For a FIFO buffer, whose elements are sorted by `key`: undoes any draw, in any order.
  template <class Key>
  void undo_in_order(Draw drawn, Key key) {
    const auto place =
        std::ranges::upper_bound(elements_, std::invoke(key, drawn.element), {}, key);
    elements_.insert(place, std::move(drawn.element));
    --dequeued_;
  }

 private:
  ShuffleRule rule_;
  int64_t dequeued_;
  std::deque<Element> elements_;
};

}  // namespace actorflow
