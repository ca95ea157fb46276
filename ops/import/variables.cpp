#include "ops/import/variables.hpp"

#include <set>

#include "ops/import/node_index.hpp"
#include "ops/import/restore.hpp"
#include "ops/node.hpp"
#include "schema/fail.hpp"
#include "storage/tensorflow/slices.hpp"

namespace actorflow {
namespace {

/// The shared name by which TensorFlow means that a variable is not shared.
constexpr std::string_view anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

std::string text_attr(const NodeDef& node, std::string_view name) {
  const auto* text = node.attrs.find<std::string>(name);
  return text == nullptr ? "" : *text;
}

bool is_handle(const NodeDef& node) {
  return node.op == "VarHandleOp" && node.attrs.find<DType>("dtype") != nullptr;
}

/// Moves a handle aside if the names that we need beside it are taken.
void make_room(std::vector<NodeDef>& nodes) {
  NodeIndex index{nodes};
  const auto is_crowded = [&](const std::string& name) {
    return index.find(name + "/read") != nullptr || index.find(name + "/initializer") != nullptr;
  };
  std::vector<NodeDef> moved;
  for (NodeDef& node : nodes) {
    if (!is_handle(node) || !is_crowded(node.name)) continue;
    NodeDef& handle = moved.emplace_back(node);
    handle.attrs.set("shared_name", variable_name(node));
    while (is_crowded(handle.name)) handle.name = index.fresh_name(node.name + "/handle");
    node = {node.name, "Identity", {{handle.name}}};
  }
  std::move(moved.begin(), moved.end(), std::back_inserter(nodes));
}

/// A variable, which several handles may name.
struct Declared {
  NodeDef* handle;
  std::optional<StoredAs> stored{};
};

class Adopter {
 public:
  Adopter(tensorflow::GraphFile& file, tensorflow::Bundle* checkpoint)
      : file_{file}, checkpoint_{checkpoint}, index_{file.graph.nodes} {}

  /// Returns the nodes to add.
  std::vector<NodeDef> run() {
    find_variables();
    if (checkpoint_ != nullptr) find_keys();
    const std::set<const NodeDef*> trainable = find_trainable();
    for (const auto& [handle, stored] : variables_) {
      const DType dtype = handle->attrs.get<DType>("dtype");
      handle->attrs.set(attr::trainable, is_floating(dtype) && trainable.contains(handle));
      added_.push_back(
          {handle->name + "/read", "ReadVariableOp", {{handle->name}}, {}, "", {{"dtype", dtype}}});
      if (stored) add_initializer(*handle, read(*stored));
    }
    return std::move(added_);
  }

 private:
  void find_variables() {
    std::map<std::pair<std::string, std::string>, size_t> by_identity;
    for (NodeDef& node : file_.graph.nodes) {
      if (!is_handle(node)) continue;
      const std::pair identity{text_attr(node, "container"), variable_name(node)};
      const auto [entry, is_new] = by_identity.emplace(identity, variables_.size());
      if (is_new) variables_.push_back({&node});
      by_handle_.emplace(node.name, entry->second);
    }
  }

  /// The first handle of the variable that a node declares, or else reads or passes on.
  const NodeDef* variable_behind(const std::string& name) const {
    auto found = by_handle_.find(name);
    const NodeDef* node = index_.find(name);
    if (found == by_handle_.end() && node != nullptr && node->inputs.size() == 1)
      found = by_handle_.find(node->inputs[0].node);
    return found == by_handle_.end() ? nullptr : variables_[found->second].handle;
  }

  /// A graph with no saver takes the values that have its variables' names.
  void find_keys() {
    size_t found = 0;
    for (const auto& [handle, stored] : trace_restore(file_.graph, file_.restore_node)) {
      if (!by_handle_.contains(handle)) continue;
      variables_[by_handle_.at(handle)].stored = stored;
      ++found;
    }
    if (found > 0) return;
    for (auto& [handle, stored] : variables_) {
      if (!checkpoint_->contains(variable_name(*handle))) continue;
      stored = StoredAs{variable_name(*handle)};
      ++found;
    }
    require(found > 0 || variables_.empty() || file_.is_saved_model,
            "the checkpoint holds none of the graph's variables, not even \"{}\"",
            variables_.empty() ? "" : variable_name(*variables_[0].handle));
  }

  std::set<const NodeDef*> find_trainable() const {
    std::set<const NodeDef*> found;
    if (file_.trainable_nodes) {
      for (const std::string& name : *file_.trainable_nodes) found.insert(variable_behind(name));
      return found;
    }
    if (!file_.trainable_objects || checkpoint_ == nullptr) return guess_trainable();
    const std::vector<std::string> keys = checkpoint_->names_by_object();
    std::set<std::string_view> trainable_keys;
    for (const size_t object : *file_.trainable_objects) {
      if (object < keys.size()) trainable_keys.insert(keys[object]);
    }
    for (const auto& [handle, stored] : variables_) {
      if (stored && trainable_keys.contains(stored->key)) found.insert(handle);
    }
    return found;
  }

  /// For a file that does not say: all but optimizer slots and batch norm's statistics.
  std::set<const NodeDef*> guess_trainable() const {
    std::set<const NodeDef*> found;
    for (const Declared& variable : variables_) {
      const std::string name = variable_name(*variable.handle);
      if (!name.ends_with("moving_mean") && !name.ends_with("moving_variance"))
        found.insert(variable.handle);
    }
    for (const NodeDef& node : file_.graph.nodes) {
      if (!node.op.starts_with("ResourceApply") && !node.op.starts_with("ResourceSparseApply"))
        continue;
      for (size_t i = 1; i < node.inputs.size(); ++i) {
        if (by_handle_.contains(node.inputs[i].node))
          found.erase(variable_behind(node.inputs[i].node));
      }
    }
    return found;
  }

  Tensor read(const StoredAs& stored) {
    Tensor& whole = values_[stored.key];
    if (!whole.has_value()) whole = checkpoint_->read(stored.key);
    if (stored.slice.empty()) return whole;
    try {
      return tensorflow::Slice::parse(stored.slice).cut_from(whole);
    } catch (const Error& error) {
      throw error.at(fmt::format("\"{}\" in the checkpoint", stored.key));
    }
  }

  void add_initializer(const NodeDef& handle, const Tensor& value) {
    const TensorType type{handle.attrs.get<DType>("dtype"),
                          handle.attrs.get_or("shape", Shape::unknown())};
    require(type.accepts(value), "the variable \"{}\" is {} {}, but the checkpoint holds {} {}",
            variable_name(handle), type.dtype, type.shape, value.dtype(), value.shape());
    const std::string constant = index_.fresh_name(handle.name + "/restored");
    added_.push_back({constant, "Const", {}, {}, "", {{"dtype", type.dtype}, {"value", value}}});
    added_.push_back(
        {handle.name + "/initializer", "AssignVariableOp", {{handle.name}, {constant}}});
  }

  tensorflow::GraphFile& file_;
  tensorflow::Bundle* checkpoint_;
  NodeIndex index_;
  std::vector<Declared> variables_;
  std::map<std::string, size_t> by_handle_;
  std::map<std::string, Tensor> values_;
  std::vector<NodeDef> added_;
};

}  // namespace

std::string variable_name(const NodeDef& handle) {
  const std::string shared_name = text_attr(handle, "shared_name");
  return shared_name.empty() ? handle.name : shared_name;
}

void adopt_variables(tensorflow::GraphFile& file, tensorflow::Bundle* checkpoint) {
  std::vector<NodeDef>& nodes = file.graph.nodes;
  if (std::none_of(nodes.begin(), nodes.end(), is_handle)) return;
  for (NodeDef& node : nodes) {
    if (text_attr(node, "shared_name") == anonymous) node.attrs.erase("shared_name");
  }
  make_room(nodes);
  std::vector<NodeDef> added = Adopter{file, checkpoint}.run();
  std::move(added.begin(), added.end(), std::back_inserter(nodes));
}

}  // namespace actorflow
