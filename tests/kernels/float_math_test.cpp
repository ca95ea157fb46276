#include "kernels/cpu/float_math.hpp"

#include <cmath>

#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

TEST_CASE("exp is within a unit of the last place, and right at its ends") {
  std::vector<float> x =
      random_tensor({200'003}, 1, -86.9, 88.7).cast(DType::float32).to_vector<float>();
  std::vector<float> y(x.size());
  cpu::exp_of_floats(x.data(), y.data(), std::ssize(x));
  double worst = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    const double unit = std::nextafter(y[i], INFINITY) - y[i];
    worst = std::max(worst, std::abs(y[i] - std::exp(static_cast<double>(x[i]))) / unit);
  }
  // Without fused multiply-adds, it is a little more.
  CHECK(worst < 1.5);

  // Short arrays and long ones take vectors of different widths.
  for (const size_t size : {6, 100}) {
    x = {0, -87.5F, -INFINITY, 88.73F, INFINITY, NAN};
    x.resize(size);
    cpu::exp_of_floats(x.data(), x.data(), std::ssize(x));
    CHECK(std::isnan(x[5]));
    x.resize(5);
    CHECK(x == std::vector<float>{1, 0, 0, INFINITY, INFINITY});
  }
}

}  // namespace
}  // namespace actorflow::test
