#include "ops/building/expand_calls.hpp"

#include <unordered_set>

#include "ops/building/stand_ins.hpp"
#include "ops/placement/attributes.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

constexpr size_t most_nesting = 64;
/// A few functions that each call the next twice could otherwise fill the memory.
constexpr size_t most_nodes = 2'000'000;

using Names = std::vector<std::string>;
using Inputs = std::vector<TensorName>;

enum class Form { none, call, branch_if, branch_case, loop };

struct Callees {
  Form form = Form::none;
  Names functions{};
};

Callees callees_of(const NodeDef& def, const FunctionLibrary& library) {
  std::string_view op = def.op;
  for (const std::string_view prefix : {"Stateless", "Stateful"}) {
    if (op.starts_with(prefix)) op.remove_prefix(prefix.size());
  }
  const auto named = [&](const char* attribute) { return def.attrs.get<std::string>(attribute); };
  if (op == "PartitionedCall") return {Form::call, {named("f")}};
  if (op == "If") return {Form::branch_if, {named("else_branch"), named("then_branch")}};
  if (op == "Case") return {Form::branch_case, def.attrs.get<Names>("branches")};
  if (op == "While") return {Form::loop, {named("cond"), named("body")}};
  if (library.contains(def.op) && find_op(def.op) == nullptr) return {Form::call, {def.op}};
  return {};
}

/// Whether the loop's body gives its argument `index` back as it is.
bool passes_on(const FunctionDef& body, const std::map<std::string_view, TensorName>& identities,
               size_t index) {
  TensorName result = body.results[index];
  for (size_t steps = 0; steps < identities.size() && identities.contains(result.node); ++steps) {
    result = identities.at(result.node);
  }
  return result == TensorName{body.arguments[index]};
}

std::vector<size_t> changing_values(const FunctionDef& body) {
  std::map<std::string_view, TensorName> identities;
  for (const NodeDef& def : body.nodes) {
    if (def.op == "Identity" && def.inputs.size() == 1 && def.control_inputs.empty()) {
      identities.emplace(def.name, def.inputs[0]);
    }
  }
  std::vector<size_t> changing;
  for (size_t i = 0; i < body.results.size(); ++i) {
    if (i == 0 || !passes_on(body, identities, i)) changing.push_back(i);
  }
  return changing;
}

/// Gives a node that stands for a part of `call` the fields of its device that the node leaves
/// unset. One that asks for no place of its own joins the call's colocation groups too.
NodeDef placed_within(const NodeDef& call, NodeDef def) {
  const auto* groups = call.attrs.find<Names>(attr::colocation);
  if (groups != nullptr && def.device.empty() && !def.attrs.contains(attr::colocation)) {
    def.attrs.set(attr::colocation, *groups);
  }
  if (def.device.empty()) {
    def.device = call.device;
  } else if (const DeviceName own = DeviceName::parse(def.device); !own.job) {
    def.device = DeviceName::parse(call.device).overridden_by(own).to_string();
  }
  return def;
}

/// Makes the groups of a function's node name the nodes of this instance, and of no other.
void rename_groups(NodeDef& def, const std::function<std::string(const std::string&)>& rename) {
  const auto* groups = def.attrs.find<Names>(attr::colocation);
  if (groups == nullptr) return;
  Names renamed = *groups;
  for (std::string& group : renamed) {
    if (!group.starts_with(attr::colocation_prefix)) continue;
    group =
        std::string{attr::colocation_prefix} + rename(group.substr(attr::colocation_prefix.size()));
  }
  def.attrs.set(attr::colocation, std::move(renamed));
}

class Expander {
 public:
  Expander(const FunctionLibrary& library, bool stand_in)
      : library_{library}, stand_in_{stand_in} {}

  void add(NodeDef def) {
    Callees callees;
    try {
      callees = callees_of(def, library_);
      if (callees.form != Form::none) check(def, callees);
    } catch (const Error& error) {
      if (!stand_in_) throw error.at(fmt::format("{} \"{}\"", def.op, def.name));
      const bool lacking = error.code() == ErrorCode::unimplemented;
      replace_by_stand_in(def, lacking ? "Unsupported" : "Invalid", error.what());
      callees = {};
    }
    if (callees.form == Form::none) return nodes_.push_back(std::move(def));
    if (callees.form == Form::call) return expand_call(def, function(callees.functions[0]));
    if (callees.form == Form::loop) {
      return expand_loop(def, function(callees.functions[0]), function(callees.functions[1]));
    }
    expand_branches(def, callees);
  }

  std::vector<NodeDef> take() && { return std::move(nodes_); }

 private:
  struct Instance {
    Inputs results;
    Names effects;
  };
  /// Of a function with all that it calls.
  struct Extent {
    size_t nodes = 0;
    size_t nesting = 0;
  };

  const FunctionDef& function(const std::string& name) const {
    const auto found = library_.find(name);
    if (found == library_.end()) fail(ErrorCode::not_found, "there is no function \"{}\"", name);
    return found->second;
  }

  Extent extent_of(const std::string& name, size_t depth) {
    const auto known = extents_.find(name);
    Extent extent = known != extents_.end() ? known->second : Extent{};
    if (depth + extent.nesting > most_nesting) {
      fail(ErrorCode::unimplemented, "\"{}\" is recursive, or its calls nest over {} deep", name,
           most_nesting);
    }
    if (known != extents_.end()) return extent;
    for (const NodeDef& def : function(name).nodes) {
      extent.nodes += 1;
      for (const std::string& callee : callees_of(def, library_).functions) {
        const Extent inner = extent_of(callee, depth + 1);
        extent.nodes = std::min(extent.nodes + inner.nodes + 4 * def.inputs.size() + 4, most_nodes);
        extent.nesting = std::max(extent.nesting, inner.nesting + 1);
      }
    }
    return extents_[name] = extent;
  }

  void check(const NodeDef& def, const Callees& callees) {
    const bool branches = callees.form == Form::branch_if || callees.form == Form::branch_case;
    require(!callees.functions.empty() && (callees.form == Form::call || !def.inputs.empty()),
            "it lacks inputs or functions");
    const size_t arguments = def.inputs.size() - (branches ? 1 : 0);
    size_t nodes = 0;
    for (size_t i = 0; i < callees.functions.size(); ++i) {
      const FunctionDef& callee = function(callees.functions[i]);
      size_t results = function(callees.functions[0]).results.size();
      if (callees.form == Form::loop) results = i == 0 ? 1 : arguments;
      require(callee.arguments.size() == arguments && callee.results.size() == results,
              "\"{}\" has {} arguments and {} results, where {} and {} are needed", callee.name,
              callee.arguments.size(), callee.results.size(), arguments, results);
      nodes += extent_of(callee.name, 0).nodes;
    }
    if (copied_ + nodes >= most_nodes) {
      fail(ErrorCode::resource_exhausted, "the graph's calls add over {} nodes", most_nodes);
    }
  }

  /// Adds a node that joins the parts of `call`.
  TensorName joint(const NodeDef& call, std::string_view part, std::string op, Inputs inputs,
                   Names control_inputs = {}, Attrs attrs = {}) {
    nodes_.push_back(placed_within(call, {fmt::format("{}/({})", call.name, part),
                                          std::move(op),
                                          std::move(inputs),
                                          std::move(control_inputs),
                                          {},
                                          std::move(attrs)}));
    return {nodes_.back().name};
  }

  /// What each part of the call waits for, and is dead without.
  std::string begin(const NodeDef& call) {
    return joint(call, "begin", "IdentityN", call.inputs, call.control_inputs).node;
  }

  void end(const NodeDef& call, Instance instance, const std::string& op = "IdentityN",
           Attrs attrs = {}) {
    nodes_.push_back(placed_within(call, {call.name,
                                          op,
                                          std::move(instance.results),
                                          std::move(instance.effects),
                                          {},
                                          std::move(attrs)}));
  }

  /// Copies the function's nodes. All but its constants then depend on `pivot`.
  Instance instantiate(const NodeDef& call, std::string_view part, const FunctionDef& function,
                       std::span<const TensorName> arguments, const std::string& pivot) {
    const std::string prefix = fmt::format("{}/({})/", call.name, part);
    std::unordered_map<std::string_view, TensorName> given;
    for (size_t i = 0; i < arguments.size(); ++i) given[function.arguments[i]] = arguments[i];
    std::unordered_set<std::string_view> guarded;
    for (const NodeDef& def : function.nodes) {
      if (def.op != "Const" && !given.contains(def.name)) guarded.insert(def.name);
    }
    const auto input_for = [&](const TensorName& input) {
      const auto found = given.find(input.node);
      return found != given.end() ? found->second : TensorName{prefix + input.node, input.port};
    };
    const auto control_for = [&](const std::string& name) {
      return given.contains(name) ? pivot : prefix + name;
    };
    const auto is_guarded = [&](const TensorName& input) { return guarded.contains(input.node); };

    for (const NodeDef& def : function.nodes) {
      if (given.contains(def.name)) continue;
      NodeDef copy = def;
      copy.name = prefix + def.name;
      rename_groups(copy, [&](const std::string& name) { return input_for({name}).node; });
      std::ranges::transform(def.inputs, copy.inputs.begin(), input_for);
      std::ranges::transform(def.control_inputs, copy.control_inputs.begin(), control_for);
      if (def.op != "Const" && std::ranges::none_of(def.inputs, is_guarded)) {
        copy.control_inputs.push_back(pivot);
      }
      if (const auto* frame = def.attrs.find<std::string>("frame_name")) {
        copy.attrs.set("frame_name", prefix + *frame);
      }
      ++copied_;
      add(placed_within(call, std::move(copy)));
    }
    Instance instance{{}, {pivot}};
    std::ranges::transform(function.results, std::back_inserter(instance.results), input_for);
    std::ranges::transform(function.effects, std::back_inserter(instance.effects), control_for);
    return instance;
  }

  void expand_call(const NodeDef& call, const FunctionDef& callee) {
    Instance instance = instantiate(call, "call", callee, call.inputs, begin(call));
    if (callee.gradient.empty()) return end(call, std::move(instance));
    const Attrs attrs{{"gradient", callee.gradient}, {"results", std::ssize(instance.results)}};
    instance.results.insert(instance.results.end(), call.inputs.begin(), call.inputs.end());
    end(call, std::move(instance), "CallResults", attrs);
  }

  void expand_branches(const NodeDef& call, const Callees& callees) {
    const bool is_if = callees.form == Form::branch_if;
    const TensorName first{begin(call)};
    const TensorName truth = is_if ? joint(call, "truth", "ToBool", {first}) : first;
    const std::string choice = is_if ? joint(call, "switch", "Switch", {truth, truth}).node
                                     : joint(call, "switch", "SwitchN", {first, first}, {},
                                             {{"num_outs", std::ssize(callees.functions)}})
                                           .node;

    std::vector<Inputs> merged(function(callees.functions[0]).results.size() + 1);
    for (int i = 0; i < std::ssize(callees.functions); ++i) {
      const std::string part = is_if ? (i == 0 ? "else" : "then") : fmt::format("case_{}", i);
      const TensorName pivot = joint(call, part, "Identity", {{choice, i}});
      Instance instance = instantiate(call, part, function(callees.functions[i]),
                                      std::span{call.inputs}.subspan(1), pivot.node);
      instance.results.push_back(pivot);
      for (size_t r = 0; r < merged.size(); ++r) {
        merged[r].push_back(joint(call, fmt::format("{}_{}", part, r), "Identity",
                                  {instance.results[r]}, instance.effects));
      }
    }
    Instance whole;
    for (size_t r = 0; r < merged.size(); ++r) {
      whole.results.push_back(joint(call, fmt::format("merge_{}", r), "Merge", merged[r]));
    }
    whole.effects = {whole.results.back().node};
    whole.results.pop_back();
    end(call, std::move(whole));
  }

  void expand_loop(const NodeDef& call, const FunctionDef& condition, const FunctionDef& body) {
    const std::string first = begin(call);
    const auto numbered = [](std::string_view part, size_t i) {
      return fmt::format("{}_{}", part, i);
    };
    const auto* parallel = call.attrs.find<int64_t>("parallel_iterations");
    const Attrs frame{{"frame_name", call.name},
                      {"parallel_iterations", parallel != nullptr ? *parallel : int64_t{10}}};
    const std::vector<size_t> changing = changing_values(body);
    Inputs values = call.inputs;
    Names merges;
    for (const size_t i : changing) {
      const TensorName enter =
          joint(call, numbered("enter", i), "Enter", {values[i]}, {first}, frame);
      const TensorName next{fmt::format("{}/({})", call.name, numbered("next", i))};
      values[i] = joint(call, numbered("merge", i), "Merge", {enter, next});
      merges.push_back(values[i].node);
    }

    // An iteration with effects begins only once the one before has given all its values.
    const bool has_effects = !body.effects.empty() || !condition.effects.empty();
    const std::string top = has_effects ? joint(call, "top", "NoOp", {}, merges).node : merges[0];
    const Instance test = instantiate(call, "cond", condition, values, top);
    const TensorName truth = joint(call, "truth", "ToBool", test.results, test.effects);
    const TensorName goes_on = joint(call, "goes_on", "LoopCond", {truth});
    const std::string choice = joint(call, "switch", "Switch", {goes_on, goes_on}).node;
    const TensorName pivot = joint(call, "body", "Identity", {{choice, 1}});

    Instance whole{call.inputs, {}};
    for (const size_t i : changing) {
      const TensorName fork = joint(call, numbered("switch", i), "Switch", {values[i], goes_on});
      whole.results[i] = joint(call, numbered("exit", i), "Exit", {fork});
      values[i] = {fork.node, 1};
    }
    const Instance next = instantiate(call, "body", body, values, pivot.node);
    for (const size_t i : changing) {
      joint(call, numbered("next", i), "NextIteration", {next.results[i]}, next.effects);
    }
    end(call, std::move(whole));
  }

  const FunctionLibrary& library_;
  bool stand_in_;
  std::vector<NodeDef> nodes_;
  std::map<std::string, Extent> extents_;
  size_t copied_ = 0;
};

}  // namespace

std::vector<NodeDef> expand_calls(std::vector<NodeDef> defs, const FunctionLibrary& library,
                                  bool stand_in) {
  Expander expander{library, stand_in};
  for (NodeDef& def : defs) expander.add(std::move(def));
  return std::move(expander).take();
}

}  // namespace actorflow
