#include "ops/building/inference.hpp"
#include "ops/families/families.hpp"
#include "ops/passes/rewriter.hpp"
#include "schema/fail.hpp"
#include "schema/memory.hpp"

namespace actorflow {
namespace {

using Draft = Rewriter::Draft;

/// A folded node waits for all that its inputs did. Unbounded, a chain would gather edges.
constexpr size_t most_control_inputs = 8;
/// How many results of the largest size one graph may hold.
constexpr size_t most_full_results = 256;

bool is_constant(Edge edge) { return edge.node->def.op == "Const"; }

bool may_fold(const Draft& draft) {
  const OpTraits& traits = draft.op->traits;
  return draft.op->effect == Effect::none && !draft.inputs.empty() && !traits.takes_handles &&
         !traits.takes_dead && !traits.gives_dead && is_built_in(*draft.op) &&
         std::ranges::none_of(draft.inputs,
                              [](Edge input) { return input.node->op->traits.gives_dead; });
}

class Folder {
 public:
  Folder(Evaluator evaluate, size_t most_bytes)
      : evaluate_{std::move(evaluate)},
        most_bytes_{most_bytes},
        budget_{std::min(most_bytes, SIZE_MAX / most_full_results) * most_full_results} {}

  std::optional<Rewriter::Replacement> operator()(Rewriter& rewriter, const Draft& draft) {
    if (!may_fold(draft)) return std::nullopt;
    const std::vector<const Node*> controls = controls_of(draft);
    if (controls.size() > most_control_inputs) return std::nullopt;
    const Tensors values = values_of(draft);
    if (values.empty()) return std::nullopt;

    Rewriter::Replacement replacement;
    for (const Tensor& value : values) {
      const std::string& name = draft.def.name;
      const size_t port = replacement.outputs.size();
      NodeDef def{port == 0 ? name : rewriter.fresh_name(fmt::format("{}/(folded_{})", name, port)),
                  "Const"};
      def.device = draft.def.device;
      def.attrs = {{"dtype", value.dtype()}, {"value", value}};
      replacement.outputs.push_back({&rewriter.add({std::move(def), nullptr, {}, controls}), 0});
      budget_ -= std::min(budget_, value.byte_size());
    }
    replacement.node = replacement.control = replacement.outputs[0].node;
    return replacement;
  }

 private:
  /// An input of which only the shape is used still runs, so its effects and its errors stay.
  static std::vector<const Node*> controls_of(const Draft& draft) {
    std::vector<const Node*> controls = draft.control_inputs;
    for (const Edge input : draft.inputs) {
      const auto& inherited = input.node->control_inputs;
      if (is_constant(input)) controls.insert(controls.end(), inherited.begin(), inherited.end());
      if (!is_constant(input)) controls.push_back(input.node);
    }
    return as_set(std::move(controls));
  }

  bool is_small(const ValueInfo& info) const {
    return size_of(info.dtype) > 0 &&
           (!info.shape.is_known() ||
            byte_size_of(info.dtype, info.shape) <= std::min(most_bytes_, budget_));
  }

  /// Empty if the node is to stay.
  Tensors values_of(const Draft& draft) const try {
    const bool of_constants = std::ranges::all_of(draft.inputs, is_constant);
    const auto tells_sizes = [](Edge input) {
      return input.info().shape.has_rank() || input.info().sizes;
    };
    if (!of_constants && !std::ranges::all_of(draft.inputs, tells_sizes)) return {};
    Node node{.def = draft.def, .op = draft.op, .inputs = draft.inputs};
    infer(node);
    const auto small = [&](const ValueInfo& info) { return is_small(info); };
    if (!std::ranges::all_of(node.outputs, small)) return {};

    Tensors values;
    for (const ValueInfo& output : node.outputs) values.push_back(output.value);
    if (std::ranges::all_of(values, &Tensor::has_value)) return values;
    if (!of_constants || !std::ranges::all_of(draft.inputs, small, &Edge::info)) return {};
    Tensors inputs;
    for (const Edge input : draft.inputs) inputs.push_back(input.info().value);
    values = evaluate_(draft.def, inputs);
    const auto fits = [&](const Tensor& value) {
      return value.has_value() && is_small({value.dtype(), value.shape()});
    };
    return std::ranges::all_of(values, fits) ? values : Tensors{};
  } catch (const Error&) {
    return {};  // If a step reaches the node, it fails there.
  }

  Evaluator evaluate_;
  size_t most_bytes_;
  size_t budget_;
};

}  // namespace

Rewriter::Rule constant_folding(Evaluator evaluate, size_t most_bytes) {
  return Folder{std::move(evaluate), most_bytes};
}

}  // namespace actorflow
