#pragma once

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

namespace actorflow {

/// The times from the end of one step to the end of the next, of the last 65,536.
class StepTimes {
 public:
  /// The time since the last step was spent on something else.
  void resume() { last_ = Clock::now(); }

  void note_step() {
    const Clock::time_point before = std::exchange(last_, Clock::now());
    if (times_.size() < kept) times_.emplace_back();
    times_[count_++ % kept] = last_ - before;
  }

  double median_seconds() {
    if (times_.empty()) return 0;
    const auto middle = times_.begin() + std::ssize(times_) / 2;
    std::nth_element(times_.begin(), middle, times_.end());
    return std::chrono::duration<double>{*middle}.count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr size_t kept = size_t{1} << 16;

  Clock::time_point last_;
  std::vector<Clock::duration> times_;
  size_t count_ = 0;
};

}  // namespace actorflow
