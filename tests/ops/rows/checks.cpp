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
      {"Sleep",
       {matrix()},
       [](In x) {
         return after(x[0].graph().add("Sleep", {}, {{"seconds", 1e-4}}),
                      [&] { return identity(x[0]); });
       },
       matrix()},
      {"Snapshot", {matrix()}, raw("Snapshot"), matrix()},
      {"PrintV2",
       {Tensor::scalar(std::string{"text"}), matrix()},
       [](In x) { return after(add("PrintV2", {x[0]}), [&] { return identity(x[1]); }); },
       matrix()},
      {"StringFormat",
       {matrix(), real(0.5)},
       [](In x) {
         const Attrs attrs{{"template", std::string{"%s and %s."}}, {"summarize", int64_t{1}}};
         const std::string expected = "[[1 ... 3]\n [4 ... 6]] and 0.5.";
         return equal(raw("StringFormat", attrs)(x),
                      x[0].graph().constant(Tensor::scalar(expected)));
       },
       Tensor::scalar(true)},
  };
}

const TablePart part{checks_rows};

}  // namespace
}  // namespace actorflow::test
