#include "ops/building/stand_ins.hpp"

#include "ops/building/inference.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// More outputs than this are taken for a mistake.
constexpr int most_ports = 1 << 16;

bool is_stand_in(const NodeDef& def) { return def.op == "Unsupported" || def.op == "Invalid"; }

/// Handles of anything but variables and queues are variants here.
DType as_ours(DType dtype) { return dtype == DType::resource ? DType::variant : dtype; }

std::optional<DType> first_dtype(const Attrs& attrs, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto* dtype = attrs.find<DType>(name)) return *dtype;
  }
  return std::nullopt;
}

std::vector<DType> listed_outputs(const Attrs& attrs) {
  for (const char* name : {"output_types", "Tout", "component_types", "dtypes", "T"}) {
    if (const auto* list = attrs.find<std::vector<DType>>(name)) return *list;
  }
  return {};
}

void require_declared_dtype(const Node& node) {
  const auto* declared = node.def.attrs.find<DType>("T");
  if (declared == nullptr || node.op->traits.takes_handles || is_stand_in(node.def)) return;
  const auto has_it = [&](const ValueInfo& info) {
    const bool is_variable = info.resource && !info.resource->components.empty();
    return as_ours(info.dtype) == as_ours(*declared) ||
           (is_variable && info.resource->components[0].dtype == *declared);
  };
  require(std::ranges::any_of(node.inputs, has_it, &Edge::info) ||
              std::ranges::any_of(node.outputs, has_it),
          "its attribute T is {}, but none of its inputs is", *declared);
}

/// The reason why the node cannot run on any shapes, if there is one.
std::optional<Error> try_inference(Node& node) {
  std::optional<Error> failure;
  for (const Knowledge knowledge : {Knowledge::all, Knowledge::dtypes_alone}) {
    try {
      infer(node, knowledge);
      require_declared_dtype(node);
      return std::nullopt;
    } catch (const Error& error) {
      if (!failure) failure = error;
    }
  }
  return failure;
}

}  // namespace

const std::string& original_op(const NodeDef& def) {
  const auto* original = is_stand_in(def) ? def.attrs.find<std::string>("op") : nullptr;
  return original != nullptr ? *original : def.op;
}

void replace_by_stand_in(NodeDef& def, const std::string& kind, const std::string& reason) {
  def.attrs.set("op", std::string{original_op(def)});
  def.attrs.set("reason", reason);
  def.op = kind;
}

StandIns::StandIns(std::span<const NodeDef> defs, const ImportOptions& options)
    : allow_files_{options.allow_files} {
  for (const auto& [name, dtype] : options.feeds) note(TensorName::parse(name), {.fed = dtype});
  for (const NodeDef& def : defs) {
    for (size_t i = 0; i < def.inputs.size(); ++i) {
      const auto dtype = i == 0 ? first_dtype(def.attrs, {"SrcT", "T"}) : std::nullopt;
      note(def.inputs[i], {.consumed = dtype});
    }
  }
}

void StandIns::note(const TensorName& output, const Hint& hint) {
  if (output.port < 0 || output.port >= most_ports) return;
  Hint& known = hints_[output.node][output.port];
  if (hint.fed) known.fed = hint.fed;
  if (!known.consumed) known.consumed = hint.consumed;
}

std::vector<DType> StandIns::guess_outputs(const NodeDef& def) const {
  std::vector<DType> dtypes = listed_outputs(def.attrs);
  const auto listed = std::ssize(dtypes);
  const DType usual =
      first_dtype(def.attrs, {"out_type", "output_type", "DstT", "Tout", "dtype", "T", "Tparams"})
          .value_or(DType::float32);

  dtypes.resize(std::max<size_t>(dtypes.size(), 1), usual);
  if (const auto hints = hints_.find(def.name); hints != hints_.end()) {
    dtypes.resize(std::max<size_t>(dtypes.size(), hints->second.rbegin()->first + 1), usual);
    for (const auto& [port, hint] : hints->second) {
      if (port >= listed && hint.consumed) dtypes[port] = *hint.consumed;
      if (hint.fed) dtypes[port] = *hint.fed;
    }
  }
  std::ranges::transform(dtypes, dtypes.begin(), as_ours);
  return dtypes;
}

void StandIns::infer_or_replace(Node& node) const {
  NodeDef& def = node.def;
  const bool shapes_a_loop =
      node.merges_loop || node.output_frame != node.frame || def.op == "NextIteration";
  if (shapes_a_loop) return infer(node);

  if (node.op == nullptr) {
    replace_by_stand_in(def, "Unsupported", "");
  } else if (node.op->traits.uses_files && !allow_files_) {
    replace_by_stand_in(def, "Unsupported", "a loaded graph may use files only if that is allowed");
  } else if (!is_stand_in(def)) {
    const std::optional<Error> failure = try_inference(node);
    if (!failure) return;
    // In place of a Merge, an Invalid node would be dead with the branch not taken, and never fail.
    const bool lacking = failure->code() == ErrorCode::unimplemented || node.op->traits.takes_dead;
    replace_by_stand_in(def, lacking ? "Unsupported" : "Invalid", failure->what());
  }
  if (!def.attrs.contains("_dtypes")) def.attrs.set("_dtypes", guess_outputs(def));
  node.op = find_op(def.op);
  infer(node);
}

void require_supported(std::span<const Node* const> nodes) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string_view>> users;
  for (const Node* node : nodes) {
    if (node->def.op != "Unsupported") continue;
    users[{original_op(node->def), node->def.attrs.get_or<std::string>("reason", "")}].push_back(
        node->def.name);
  }
  if (users.empty()) return;
  constexpr size_t shown = 20;
  std::string lines;
  for (auto& [op, names] : users) {
    const size_t hidden = names.size() - std::min(names.size(), shown);
    names.resize(names.size() - hidden);
    lines += fmt::format("\n  {}: \"{}\"", op.first, fmt::join(names, "\", \""));
    if (hidden > 0) lines += fmt::format(" and {} more", hidden);
    if (!op.second.empty()) lines += fmt::format(" ({})", op.second);
  }
  fail(ErrorCode::unimplemented,
       "the step needs these unsupported ops. Feeding a tensor that comes after one leaves it "
       "out:{}",
       lines);
}

}  // namespace actorflow
