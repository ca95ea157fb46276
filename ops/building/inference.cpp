#include "ops/building/inference.hpp"

#include "schema/fail.hpp"

namespace actorflow {

void infer(Node& node, Knowledge knowledge) {
  const Arity arity = node.op->inputs;
  require(arity.least <= node.inputs.size() && node.inputs.size() <= arity.most,
          "it takes {}{} inputs, not {}", arity.least == arity.most ? "" : "at least ", arity.least,
          node.inputs.size());
  const Effect effect = node.effect();
  const bool takes_handles =
      node.op->traits.takes_handles || (effect != Effect::none && effect != Effect::random);
  std::vector<ValueInfo> inputs;
  inputs.reserve(node.inputs.size());
  for (const Edge input : node.inputs) {
    const ValueInfo& info = input.info();
    require(takes_handles || size_of(info.dtype) > 0, "it takes tensors, not {}",
            info.dtype == DType::resource ? "a variable's or a queue's handle" : "a variant");
    const bool whole = knowledge == Knowledge::all || info.resource;
    inputs.push_back(whole ? info : ValueInfo{info.dtype, Shape::unknown()});
  }
  ShapeContext context{node.def, inputs};
  node.op->shape_rule(context);
  node.outputs = context.take_outputs();
  for (const ValueInfo& output : node.outputs) {
    require(output.dtype != DType::resource || output.resource, "it cannot produce a resource");
    output.shape.element_count();
  }
}

}  // namespace actorflow
