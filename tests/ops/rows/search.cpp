#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

Rows search_rows() {
  const Tensor repeats = reals({4, 2, 4, 1, 2});
  const Tensor scores = reals({1, 7, 5, 9, 2, 3}, {2, 3});
  return {
      {"Where",
       {reals({0, 2, 3, 0}, {2, 2})},
       [](In x) { return where(x[0]); },
       ints({0, 1, 1, 0}).reshaped({2, 2})},
      {"Unique", {repeats}, [](In x) { return unique(x[0]).values; }, reals({4, 2, 1})},
      {"Unique",
       {repeats},
       [](In x) {
         const Selection found = unique(x[0], DType::int64);
         return gather(found.values, found.indices);
       },
       repeats},
      {"UniqueWithCounts",
       {repeats},
       [](In x) {
         const CountedSelection found = unique_with_counts(x[0]);
         return found.values * cast(found.counts, x[0].dtype());
       },
       reals({8, 4, 1})},
      {"ListDiff",
       {repeats, reals({2, 3})},
       [](In x) { return list_difference(x[0], x[1]).values; },
       reals({4, 4, 1})},
      {"TopKV2", {scores}, [](In x) { return top_k(x[0], 2).values; }, reals({7, 5, 9, 3}, {2, 2})},
      {"InTopKV2",
       {scores, ints({2, 1})},
       [](In x) { return in_top_k(x[0], x[1], 2); },
       bools({true, false})},
      {"InTopK", {scores, ints({3, 0})}, raw("InTopK", {{"k", int64_t{1}}}), bools({false, true})},
  };
}

const TablePart part{search_rows};

}  // namespace
}  // namespace actorflow::test
