#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace actorflow::command {

/// Keeps a bounded, evenly spaced sample of the steps' times.
class StepTimes {
 public:
  void add(std::chrono::duration<double, std::micro> time) {
    if (steps_++ % stride_ != 0) return;
    microseconds_.push_back(time.count());
    if (microseconds_.size() < capacity) return;
    for (size_t i = 0; i < capacity / 2; ++i) microseconds_[i] = microseconds_[2 * i];
    microseconds_.resize(capacity / 2);
    stride_ *= 2;
  }

  /// There must have been a step.
  double median_us() {
    const size_t count = microseconds_.size();
    std::sort(microseconds_.begin(), microseconds_.end());
    return (microseconds_[(count - 1) / 2] + microseconds_[count / 2]) / 2;
  }

 private:
  static constexpr size_t capacity = size_t{1} << 16;
  std::vector<double> microseconds_;
  int64_t steps_ = 0;
  int64_t stride_ = 1;
};

}  // namespace actorflow::command
