#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace actorflow::command {

/// The losses of any number of steps, in a fixed amount of memory.
class LossCurve {
 public:
  /// A step that comes again takes back those after it.
  void add(int64_t step, double loss);
  /// A few lines of text. Empty if there were too few steps for a curve.
  std::string draw() const;

 private:
  struct Bin {
    double sum = 0;
    int64_t count = 0;
  };

  int64_t first_step_ = 0;
  int64_t last_step_ = 0;
  int64_t steps_per_bin_ = 1;
  std::vector<Bin> bins_;
};

}  // namespace actorflow::command
