#include "ops/passes/rewriter.hpp"
#include "schema/hash.hpp"
#include "schema/tensor_bytes.hpp"

namespace actorflow {
namespace {

using Draft = Rewriter::Draft;

bool may_merge(const Draft& draft) {
  const std::string& op = draft.def.op;
  // Making a table of one value twice costs less than sending it to another variable's device.
  const auto is_constant = [](Edge input) { return input.node->def.op == "Const"; };
  if (op == "Fill" && std::ranges::all_of(draft.inputs, is_constant)) return false;
  return draft.op->effect == Effect::none && !op.starts_with("Placeholder") && op != "Merge" &&
         op != "NextIteration";
}

struct Hash {
  void add(uint64_t more) { value = (value ^ more) * 0x9e3779b97f4a7c15 + (value >> 29); }
  void add(const std::string& text) { add(hash64(text)); }
  void add(const Tensor& tensor) {
    add(tensor.shape());
    if (tensor.has_value()) add(hash64(TensorBytes{tensor}.view()));
  }
  template <class T>
  void add(const T& other) {
    if constexpr (std::ranges::range<T>) {
      for (const auto& item : other) add(item);
    } else {
      add(static_cast<uint64_t>(std::hash<T>{}(other)));
    }
  }

  uint64_t value = 0;
};

uint64_t hash_of(const Draft& draft, const std::vector<const Node*>& controls) {
  Hash hash;
  hash.add(draft.def.op);
  hash.add(draft.def.device);
  for (const Edge input : draft.inputs)
    hash.add(std::array<size_t, 2>{input.node->id, size_t(input.port)});
  for (const Node* control : controls) hash.add(control->id);
  for (const auto& attr : draft.def.attrs) {
    std::visit([&](const auto& value) { hash.add(value); }, attr.second);
  }
  return hash.value;
}

}  // namespace

Rewriter::Rule subexpression_elimination() {
  return
      [seen = std::unordered_multimap<uint64_t, const Node*>{}](
          Rewriter& rewriter, const Draft& draft) mutable -> std::optional<Rewriter::Replacement> {
        if (!may_merge(draft)) return std::nullopt;
        const std::vector<const Node*> controls = as_set(draft.control_inputs);
        const uint64_t hash = hash_of(draft, controls);
        for (auto [entry, last] = seen.equal_range(hash); entry != last; ++entry) {
          const Node& twin = *entry->second;
          if (twin.def.op == draft.def.op && twin.inputs == draft.inputs &&
              twin.control_inputs == controls && twin.def.device == draft.def.device &&
              twin.def.attrs == draft.def.attrs) {
            return Rewriter::Replacement::by(twin);
          }
        }
        return Rewriter::Replacement::by(*seen.emplace(hash, &rewriter.add(draft))->second);
      };
}

}  // namespace actorflow
