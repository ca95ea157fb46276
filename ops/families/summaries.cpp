// Summaries for TensorBoard.
#include <actorflow/summaries.hpp>

#include "ops/families/family.hpp"
#include "storage/tensorflow/summaries.hpp"

namespace actorflow {
namespace {

void require_text(const NodeView& node, size_t input) {
  require(node.dtype(input) == DType::string, "input {} must be a string, not {}", input,
          node.dtype(input));
}

void tagged_shape(ShapeContext& c) {
  require_text(c, 0);
  require_dtype(c.dtype(1), domain::real);
  c.output(DType::string, Shape{});
}

void scalar_shape(ShapeContext& c) {
  common_shape(c);
  tagged_shape(c);
}

void histogram_shape(ShapeContext& c) {
  with_rank(c, 0, 0);
  tagged_shape(c);
}

void image_shape(ShapeContext& c) {
  tensorflow::require_images(c.shape(1));
  histogram_shape(c);
}

void merge_shape(ShapeContext& c) {
  for (size_t input = 0; input < c.input_count(); ++input) require_text(c, input);
  c.output(DType::string, Shape{});
}

Output add_tagged(std::string_view op, std::string_view tag, const Output& x, Attrs attrs = {}) {
  return add_op(op, {x.graph().constant(std::string{tag}), x}, std::move(attrs));
}

}  // namespace

std::vector<OpDef> summary_ops() {
  return {
      {"HistogramSummary", 2, histogram_shape, no_gradient},
      {"ImageSummary", 2, image_shape, no_gradient},
      {"MergeSummary", Arity::at_least(1), merge_shape, no_gradient},
      {"ScalarSummary", 2, scalar_shape, no_gradient},
  };
}

Output scalar_summary(std::string_view tag, const Output& value) {
  return add_tagged("ScalarSummary", tag, value);
}
Output histogram_summary(std::string_view tag, const Output& values) {
  return add_tagged("HistogramSummary", tag, values);
}
Output image_summary(std::string_view tag, const Output& images, int64_t most) {
  return add_tagged("ImageSummary", tag, images, {{"max_images", most}});
}
Output merge_summaries(const Outputs& summaries) { return add_op("MergeSummary", summaries); }

}  // namespace actorflow
