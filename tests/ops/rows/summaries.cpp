#include "tests/ops/op_table.hpp"
#include "tests/support/tensorflow_files.hpp"

namespace actorflow::test {
namespace {

/// Field 1 of a Summary, with its tag. Real TensorBoard reads the rest in tests/interop.
std::string value(const std::string& tag, const std::string& content) {
  return proto::bytes(1, proto::bytes(1, tag) + content);
}

template <class Number>
std::string fixed(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

/// 1 if the summary is these bytes.
OpRow gives(const std::string& op, const Tensor& input, const Build& build,
            const std::string& bytes) {
  const auto compare = [=](In x) {
    return cast(equal(build(x), x[0].graph().constant(bytes)), DType::int32);
  };
  return {op, {input}, compare, real(1)};
}

Rows summary_rows() {
  const std::string half = value("loss", "\x15" + fixed(0.5F));
  const std::string two_twos = "\x09" + fixed(2.0) + "\x11" + fixed(2.0) + "\x19" + fixed(2.0) +
                               "\x21" + fixed(4.0) + "\x29" + fixed(8.0) +
                               proto::bytes(6, fixed(2.0)) + proto::bytes(7, fixed(2.0));
  const auto scalar = [](In x) { return scalar_summary("loss", sum(x[0])); };
  return {
      gives("ScalarSummary", reals({0.5}), scalar, half),
      gives(
          "MergeSummary", reals({0.5}),
          [=](In x) {
            return merge_summaries({scalar(x), scalar(x)});
          },
          half + half),
      gives(
          "HistogramSummary", reals({2, 2}), [](In x) { return histogram_summary("w", x[0]); },
          value("w", proto::bytes(5, two_twos))),
      gives(
          "ImageSummary", image(), [](In x) { return image_summary("none", x[0], 0); }, ""),
  };
}

const TablePart part{summary_rows};

}  // namespace
}  // namespace actorflow::test
