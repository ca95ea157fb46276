#include <rapidcheck.h>

#include "kernels/cpu/matrix/product.hpp"
#include "kernels/cpu/matrix/strip_loops.hpp"
#include "kernels/cpu/sectioned_product.hpp"
#include "tests/support/floats.hpp"

namespace actorflow::test {
namespace {

using cpu::MatrixProduct;

/// The loops of the widest kernel, in whatever instructions this processor has.
constexpr cpu::StripKernel wide{64, [](const cpu::Strip& s) { cpu::multiply_strip<16, 4>(s); }};

/// Small whole numbers, whose sums are exact in any order.
std::vector<float> whole_numbers(int64_t count, unsigned seed) {
  std::vector<float> values(count);
  for (float& value : values)
    value = static_cast<float>((seed = seed * 1103515245 + 12345) >> 29) - 4;
  return values;
}

struct Problem {
  std::vector<float> expected() const {
    std::vector<float> sums(m * n);
    const cpu::MatrixView left = operands().a;
    const cpu::MatrixView right = operands().b;
    for (int64_t at = 0; at < m * n; ++at) {
      for (int64_t i = 0; i < k; ++i)
        sums[at] += *left.from(at / n, i).data * *right.from(i, at % n).data;
    }
    return sums;
  }
  MatrixProduct::Operands operands() const {
    return {{a.data(), transpose_a ? m : k, transpose_a},
            {b.data(), transpose_b ? k : n, transpose_b}};
  }

  int64_t m;
  int64_t k;
  int64_t n;
  bool transpose_a;
  bool transpose_b;
  std::vector<float> a = whole_numbers(m * k, 1);
  std::vector<float> b = whole_numbers(k * n, 2);
};

void check_product(const Problem& problem, const cpu::StripKernel& kernel, int threads) {
  const MatrixProduct product{problem.m, problem.k, problem.n, kernel};
  const std::vector<float> expected = problem.expected();
  const auto result_of = [&](MatrixProduct::Operands operands, bool finishes) {
    std::vector<float> result(expected.size(), NAN);
    std::vector<float> finished(expected.size());
    const cpu::Finisher add{[&](int64_t offset, int64_t count, const float* values) {
      for (int64_t i = 0; i < count; ++i) finished.at(offset + i) += values[i];
    }};
    if (finishes) operands.finish = &add;
    if (!finishes || product.needs_result()) operands.result = result.data();
    for (const auto& share : product.share_out(threads)) product.multiply(operands, share);
    return finishes ? finished : result;
  };
  MatrixProduct::Operands operands = problem.operands();
  RC_ASSERT(result_of(operands, false) == expected);
  operands.goes_backwards = true;
  RC_ASSERT(result_of(operands, true) == expected);
  std::vector<float> packed(product.packed_size());
  operands.packed = packed.data();
  RC_ASSERT(result_of(operands, false) == expected);
  operands.packs = false;
  RC_ASSERT(result_of(operands, false) == expected);
}

TEST_CASE("a matrix product is right for any sizes, transposes, shares and width of vector") {
  CHECK(rc::check([] {
    const auto size = [](int64_t most) {
      return *rc::gen::resize(100, rc::gen::inRange<int64_t>(1, most));
    };
    // One side is long, to cross the edges of blocks.
    std::array sizes{size(14), size(40), *rc::gen::element<int64_t>(16, 64, size(70))};
    sizes[size(4) - 1] = size(1200);
    const Problem problem{sizes[0], sizes[1], sizes[2], size(3) == 1, size(3) == 1};
    check_product(problem, size(3) == 1 ? wide : cpu::strip_kernel(), static_cast<int>(size(6)));
  }));
}

TEST_CASE("a single row's product is right at every width") {
  CHECK(rc::check([] {
    const int64_t first = 1 + 30 * *rc::gen::resize(100, rc::gen::inRange<int64_t>(0, 12));
    for (int64_t n = first; n < first + 30; ++n)
      check_product({1, 11, n, n % 2 == 0, false}, cpu::strip_kernel(), 1);
  }));
}

TEST_CASE("a matrix product's bits do not depend on the threads, or on the step") {
  for (const auto& [m, k, n] :
       {std::array<int64_t, 3>{1, 900, 2000}, {3, 90000, 16}, {50, 700, 90}, {300, 33, 200}}) {
    Graph graph;
    const Output a = graph.placeholder<float>("a", {m, k});
    const Output product = matmul(a, graph.constant(random_tensor({k, n}).cast(DType::float32)));
    const Feeds feeds{{a, random_tensor({m, k}, 2).cast(DType::float32)}};
    Session alone{graph, {.runtime = Runtime{1}}};
    const Tensor first = alone.run(feeds, {product})[0];
    CHECK(alone.run(feeds, {product})[0] == first);
    CHECK(Session{graph, {.runtime = Runtime{3}}}.run(feeds, {product})[0] == first);
  }
}

TEST_CASE("a weight's gradient, summed in sections, is right on any number of threads") {
  for (const auto& [m, k, n] :
       {std::array<int64_t, 3>{5, 513, 3}, {33, 1031, 70}, {64, 9001, 17}, {130, 2050, 96}}) {
    REQUIRE(cpu::suits_sections({.transpose_a = true, .m = m, .k = k, .n = n}));
    const auto results_of = [&, m = m, k = k, n = n](DType type, int threads) {
      Graph graph;
      const Output a = graph.placeholder<float>("a", {k, m});
      const Output b = graph.placeholder<float>("b", {k, n});
      const auto product = [&](const Output& left) {
        return matmul(cast(left, type), cast(b, type), {.transpose_a = true});
      };
      return Session{graph, {.runtime = Runtime{threads}}}.run(
          {{a, floats({k, m})}, {b, floats({k, n}, 2)}}, Fetches{product(a), product(-a) * 2});
    };
    const Tensors exact = results_of(DType::float64, 1);
    const Tensors found = results_of(DType::float32, 1);
    for (size_t i = 0; i < exact.size(); ++i) CHECK(distance(found[i], exact[i]) < 2e-4);
    for (const int threads : {2, 3}) CHECK(results_of(DType::float32, threads) == found);
  }
}

}  // namespace
}  // namespace actorflow::test
