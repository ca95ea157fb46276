#include "ops/placement/cost_model.hpp"

#include <cmath>
#include <set>

#include "ops/frame_layout.hpp"
#include "ops/placement/placer.hpp"

namespace actorflow {
namespace {

// Round figures for one core and for loopback: only their ratios decide anything.
constexpr double flops_per_second = 50e9;
constexpr double memory_bytes_per_second = 10e9;
constexpr double network_bytes_per_second = 1e9;
constexpr double kernel_overhead = 1e-6;
constexpr double thread_latency = 30e-6;
constexpr double network_latency = 100e-6;

// What is assumed of the unknown.
constexpr double usual_size = 64;
constexpr double usual_elements = 4096;
constexpr double usual_iterations = 32;
constexpr int deepest_counted_loop = 3;

double size_along(const Shape& shape, int axis) {
  const bool exists = axis >= -shape.rank() && axis < shape.rank();
  return exists && shape[axis] != any ? static_cast<double>(shape[axis]) : usual_size;
}

double elements_of(const Shape& shape) {
  double count = shape.has_rank() ? 1 : usual_elements;
  for (int axis = 0; axis < shape.rank(); ++axis) count *= size_along(shape, axis);
  return count;
}

double bytes_of(const ValueInfo& info) {
  return elements_of(info.shape) * static_cast<double>(size_of(info.dtype));
}

/// Whether it gives a view of its input, or looks only at shapes.
bool touches_no_elements(const Node& node) {
  static const std::set<std::string_view> ops{
      "ExpandDims", "Placeholder",    "PlaceholderWithDefault",
      "Rank",       "ReadVariableOp", "Reshape",
      "Shape",      "ShapeN",         "Size",
      "Squeeze",    "StopGradient"};
  return only_routes(node) || node.effect() == Effect::declares || ops.contains(node.def.op);
}

/// Of the ops whose arithmetic outgrows their memory traffic; 0 for the others.
double flops_of(const Node& node) {
  if (node.inputs.empty() || node.outputs.empty()) return 0;
  const std::string& op = node.def.op;
  const Shape& first = node.inputs.front().info().shape;
  const Shape& last = node.inputs.back().info().shape;
  const Shape& result = node.outputs[0].shape;
  if (op == "MatMul" || op.starts_with("BatchMatMul")) {
    const bool* turned = node.def.attrs.find<bool>(op == "MatMul" ? "transpose_a" : "adj_x");
    return 2 * elements_of(result) * size_along(first, turned != nullptr && *turned ? -2 : -1);
  }
  if (op == "Einsum") {
    // Exact for a product of two matrices.
    return 2 * std::sqrt(elements_of(first) * elements_of(last) * elements_of(result));
  }
  const bool depthwise = op.starts_with("DepthwiseConv");
  if ((depthwise || op.starts_with("Conv2D") || op.starts_with("Conv3D")) &&
      node.inputs.size() >= 2) {
    const Shape& filter = op.ends_with("Filter") ? result : node.inputs[1].info().shape;
    const Shape& features = node.inputs.size() == 2 ? result : last;
    const double channels = size_along(filter, -1) * (depthwise ? size_along(filter, -2) : 1);
    return 2 * elements_of(features) * elements_of(filter) / std::max(channels, 1.0);
  }
  const bool factors = op == "Cholesky" || op == "MatrixInverse" || op.ends_with("Solve") ||
                       op.ends_with("Determinant");
  return factors ? elements_of(first) * size_along(first, -1) : 0;
}

}  // namespace

double CostModel::iterations(const Frame* frame) {
  if (frame == nullptr) return 1;
  return std::pow(usual_iterations, std::min(frame->depth, deepest_counted_loop));
}

double CostModel::compute_seconds(const Node& node) const {
  if (const auto found = measured_.find(node.def.name); found != measured_.end()) {
    return found->second.seconds;
  }
  if (touches_no_elements(node)) return 0;
  // A gather reads only what it gives.
  const bool gathers = node.def.op.starts_with("Gather");
  double moved = 0;
  for (const Edge input : node.inputs) moved += gathers ? 0 : bytes_of(input.info());
  for (const ValueInfo& output : node.outputs) moved += bytes_of(output);
  return iterations(node.frame) *
         (kernel_overhead + moved / memory_bytes_per_second + flops_of(node) / flops_per_second);
}

double CostModel::bytes(Edge edge) const {
  if (edge.port == control_port) return 0;
  const auto found = measured_.find(edge.node->def.name);
  if (found != measured_.end() && edge.port < std::ssize(found->second.output_bytes)) {
    return static_cast<double>(found->second.output_bytes[edge.port]);
  }
  return iterations(home_of(*edge.node)) * bytes_of(edge.info());
}

double CostModel::transfer_seconds(double bytes, bool between_tasks) {
  return between_tasks ? network_latency + bytes / network_bytes_per_second : thread_latency;
}

}  // namespace actorflow
