// Ops with which tests hold a step at a chosen point. They also show that users can add ops.
#pragma once

#include <actorflow/kernel.hpp>

#include "tests/support/support.hpp"

namespace actorflow::test {

/// `x`, after `hook` has run inside a kernel.
Output with_hook(const Output& x, std::function<void()> hook);
/// What `kernel` answers, which should be like `x`.
Output with_async_kernel(const Output& x, AsyncKernel kernel);

/// Holds the steps that reach it until it is opened.
class Gate {
 public:
  Output hold(const Output& x) {
    return with_hook(x, [this] {
      ++arrivals_;
      eventually([this] { return open_.load(); });
    });
  }
  bool reached_by(int steps) const {
    return eventually([&] { return arrivals_ >= steps; });
  }
  void open() { open_ = true; }

 private:
  std::atomic<int> arrivals_{0};
  std::atomic<bool> open_{false};
};

}  // namespace actorflow::test
