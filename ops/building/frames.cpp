#include "ops/building/frames.hpp"

#include "schema/fail.hpp"

namespace actorflow {

bool is_within(const Frame* inner, const Frame* outer) {
  if (outer == nullptr) return true;
  while (inner != nullptr && inner->depth > outer->depth) inner = inner->parent;
  return inner == outer;
}

bool is_constant_enter(const Node& node) {
  return node.def.op == "Enter" && node.def.attrs.get_or("is_constant", false);
}

void FrameTable::place(Node& node) {
  const auto follow = [&](const Node* source) {
    const Frame* frame = source->output_frame;
    if (is_within(node.frame, frame)) return;
    if (!is_within(frame, node.frame)) {
      fail(ErrorCode::invalid_argument, "its inputs are from inside two loops, \"{}\" and \"{}\"",
           node.frame->name, frame->name);
    }
    node.frame = frame;
  };
  for (const Edge input : node.inputs) follow(input.node);
  std::ranges::for_each(node.control_inputs, follow);

  node.output_frame = node.frame;
  if (node.def.op == "Enter") node.output_frame = frame_entered_by(node);
  if (node.def.op == "Exit" || node.def.op == "NextIteration" || node.merges_loop) {
    require(node.frame != nullptr, "it is not inside a loop");
    if (node.def.op == "Exit") node.output_frame = node.frame->parent;
  }
}

const Frame* FrameTable::frame_entered_by(const Node& enter) {
  const auto& name = enter.def.attrs.get<std::string>("frame_name");
  const auto parallel = enter.def.attrs.get_or<int64_t>("parallel_iterations", 10);
  const int depth = enter.frame == nullptr ? 1 : enter.frame->depth + 1;
  require(parallel >= 1, "parallel_iterations must be at least 1, not {}", parallel);
  require(depth <= most_depth, "loops can nest only {} deep", most_depth);
  const Frame frame{name, enter.frame, depth, parallel};
  return &frames_.try_emplace({enter.frame, name}, frame).first->second;
}

}  // namespace actorflow
