#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

Rows checks_rows() {
  return {
      {"Assert",
       {matrix()},
       [](In x) {
         return after(assert_that(all_true(x[0] > 0), {x[0]}), [&] { return identity(x[0]); });
       },
       matrix()},
      {"CheckNumerics", {matrix()}, [](In x) { return check_numerics(x[0], "x"); }, matrix()},
      {"CheckNumericsV2", {matrix()}, raw("CheckNumericsV2"), matrix()},
      {"EnsureShape",
       {matrix()},
       [](In x) {
         return ensure_shape(x[0], {any, 3});
       },
       matrix()},
      {"PreventGradient", {matrix()}, [](In x) { return prevent_gradient(x[0]); }, matrix()},
      {"Snapshot", {matrix()}, raw("Snapshot"), matrix()},
  };
}

const TablePart part{checks_rows};

}  // namespace
}  // namespace actorflow::test
