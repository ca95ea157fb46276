#include "ops/passes/rewriter.hpp"

namespace actorflow {
namespace {

bool only_passes_on(const Rewriter::Draft& draft) {
  if (draft.inputs.size() != 1 || !draft.control_inputs.empty()) return false;
  const ValueInfo& input = draft.inputs[0].info();
  const bool is_truth = input.dtype == DType::boolean && input.shape.rank() == 0;
  const std::string& device = draft.def.device;
  return (draft.def.op == "Identity" || (draft.def.op == "ToBool" && is_truth)) &&
         (device.empty() || device == draft.inputs[0].node->def.device);
}

std::optional<Rewriter::Replacement> bypass(Rewriter& rewriter, const Rewriter::Draft& draft) {
  if (draft.def.op == "NoOp" && draft.control_inputs.size() <= 1) {
    const Node* before = draft.control_inputs.empty() ? nullptr : draft.control_inputs[0];
    return Rewriter::Replacement{&rewriter.add(draft), {}, before};
  }
  if (!only_passes_on(draft)) return std::nullopt;
  // A control edge tells whether a node ran, which for a Switch is not whether this output is live.
  const Node& kept = rewriter.add(draft);
  const Node* source = draft.inputs[0].node;
  return Rewriter::Replacement{&kept, draft.inputs, source->op->traits.gives_dead ? &kept : source};
}

}  // namespace

Rewriter::Rule identity_removal() { return bypass; }

}  // namespace actorflow
