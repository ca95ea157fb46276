#include "actors/jobs/imported_model.hpp"

#include <actorflow/ops.hpp>

#include "actors/jobs/job_file.hpp"
#include "ops/import/node_index.hpp"
#include "ops/import/variables.hpp"
#include "ops/node.hpp"
#include "schema/fail.hpp"
#include "schema/hash.hpp"

namespace actorflow {
namespace {

using Names = std::map<std::string, std::string>;

ModelDef load(const Settings& model) {
  LoadOptions options{.tags = model.texts("tags"), .signature = model.text("signature", "")};
  if (model.has("checkpoint")) options.checkpoint = model.path("checkpoint");
  const std::filesystem::path file = model.path("file");
  return located_at(model.place("file"), [&] {
    return naming_file(file, [&] { return ModelDef::read(file, options); });
  });
}

/// The node of a tensor that the table's `key` names.
const NodeDef& node_named(const Settings& table, std::string_view key, const std::string& tensor,
                          const NodeIndex& index) {
  const NodeDef* node = index.find(tensor.substr(0, tensor.rfind(':')));
  if (node == nullptr) table.reject(key, fmt::format("names {:?}, which the graph lacks", tensor));
  return *node;
}

/// The tensor that `key` names or, if that is left out, the only one of the signature.
std::string read_end(const Settings& model, std::string_view key, const Names& signature) {
  if (model.has(key)) return tensor_for(signature, model.text(key));
  if (signature.size() != 1) {
    model.reject(key, fmt::format("is missing, and no signature has just one. `actorflow run {} "
                                  "--list` shows the choices",
                                  model.path("file").string()));
  }
  return signature.begin()->second;
}

std::vector<std::string> read_nodes(const Settings& model, std::string_view key,
                                    const NodeIndex& index) {
  std::vector<std::string> names = model.texts(key);
  for (std::string& name : names) name = node_named(model, key, name, index).name;
  return names;
}

ModelSpec::Switch read_switch(const Settings& feed, const Names& inputs, const NodeIndex& index) {
  feed.allow({"tensor", "training", "evaluation"});
  const std::string tensor = tensor_for(inputs, feed.text("tensor"));
  node_named(feed, "tensor", tensor, index);
  return {tensor, feed.number_or_flag("training"), feed.number_or_flag("evaluation")};
}

bool is_in_scope(std::string_view name, std::string_view scope) {
  if (scope.ends_with('/')) scope.remove_suffix(1);
  return name.starts_with(scope) && (name.size() == scope.size() || name[scope.size()] == '/');
}

/// Only variables that the output depends on train. Of those, "train" may pick some.
void mark_trainable(const Settings& model, std::vector<NodeDef>& nodes,
                    const std::vector<bool>& used) {
  const std::vector<std::string> scopes = model.texts("train");
  std::vector<bool> matched(scopes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].op != "VarHandleOp") continue;
    bool trains = used[i] && !model.has("train") && nodes[i].attrs.get_or(attr::trainable, false);
    for (size_t s = 0; used[i] && s < scopes.size(); ++s) {
      const std::string name = variable_name(nodes[i]);
      if (!is_in_scope(name, scopes[s])) continue;
      matched[s] = true;
      trains = trains || name == scopes[s] || nodes[i].attrs.get_or(attr::trainable, false);
    }
    nodes[i].attrs.set(attr::trainable, trains);
  }
  for (size_t s = 0; s < scopes.size(); ++s) {
    if (!matched[s])
      model.reject("train",
                   fmt::format("names {:?}, but the output uses no such variable", scopes[s]));
  }
}

/// What `roots` need, with the read and the initializer of each variable among that.
std::vector<NodeDef> needed_nodes(const std::vector<NodeDef>& nodes, const NodeIndex& index,
                                  std::vector<std::string> roots) {
  std::vector<bool> needed;
  for (std::vector<bool> more = index.needed_by(roots); more != needed;
       more = index.needed_by(roots)) {
    needed = more;
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (needed[i] && nodes[i].op == "VarHandleOp")
        roots.insert(roots.end(), {nodes[i].name + "/read", nodes[i].name + "/initializer"});
      const size_t partner =
          index.position(nodes[i].attrs.get_or<std::string>(attr::trains_with, ""));
      if (partner != NodeIndex::none && needed[partner]) roots.push_back(nodes[i].name);
    }
  }
  std::vector<NodeDef> kept;
  for (size_t i = 0; i < needed.size(); ++i) {
    if (needed[i]) kept.push_back(nodes[i]);
  }
  return kept;
}

std::string describe(const ModelSpec& spec, const std::vector<NodeDef>& nodes,
                     const std::vector<bool>& used) {
  // A sum, since the order of the nodes has no meaning.
  uint64_t hash = 0;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (used[i]) hash += hash64(nodes[i].name + " " + nodes[i].op);
  }
  return fmt::format("the graph {:016x} from {} to {}", hash, spec.input,
                     TensorName::parse(spec.output).to_string());
}

}  // namespace

ModelSpec ModelSpec::read(const Settings& model) {
  model.allow({"file", "tags", "signature", "checkpoint", "input", "output", "probabilities",
               "init", "train", "updates", "feeds"});
  ModelDef def = load(model);
  std::vector<NodeDef>& nodes = def.graph.nodes;
  const NodeIndex index{nodes};
  const ModelSignature signature = def.chosen_signature();
  ModelSpec spec{.output = read_end(model, "output", signature.outputs),
                 .probabilities = model.boolean("probabilities", false),
                 .init = read_nodes(model, "init", index),
                 .updates = read_nodes(model, "updates", index),
                 .place = model.place()};

  const NodeDef& input =
      node_named(model, "input", read_end(model, "input", signature.inputs), index);
  if (!input.op.starts_with("Placeholder") || input.attrs.find<DType>("dtype") == nullptr)
    model.reject("input", fmt::format("must be a placeholder, not {} {:?}", input.op, input.name));
  spec.input = input.name;
  spec.input_type = {input.attrs.get<DType>("dtype"),
                     input.attrs.get_or("shape", Shape::unknown())};

  std::vector<std::string> roots{node_named(model, "output", spec.output, index).name};
  const std::vector<bool> used = index.needed_by(roots);
  if (!used[index.position(spec.input)]) model.reject("output", "does not depend on the input");
  mark_trainable(model, nodes, used);
  spec.description = describe(spec, nodes, used);

  for (const Settings& feed :
       model.has("feeds") ? model.tables("feeds") : std::vector<Settings>{}) {
    spec.switches.push_back(read_switch(feed, signature.inputs, index));
    roots.push_back(TensorName::parse(spec.switches.back().tensor).node);
  }
  roots.insert(roots.end(), spec.init.begin(), spec.init.end());
  roots.insert(roots.end(), spec.updates.begin(), spec.updates.end());
  spec.graph = {needed_nodes(nodes, index, roots), std::move(def.graph.functions)};
  return spec;
}

Output ModelSpec::fit(const Output& features) const {
  const Output x = cast(features, input_type.dtype);
  const Shape& wanted = input_type.shape;
  require(wanted.rank() != 0 && wanted[0] == any,
          "the input \"{}\" has shape {}, but its first axis must take a batch of any size", input,
          wanted);
  if (wanted.is_compatible_with(x.shape())) return x;
  const Shape record = x.shape().slice(1, x.shape().rank());
  require(wanted.slice(1, wanted.rank()).element_count() == record.element_count(),
          "the input \"{}\" has shape {}, which records of {} do not fit", input, wanted, record);
  return reshape(x, wanted);
}

ImportedModel::ImportedModel(const ModelSpec& spec, Graph& graph, const Output& features) {
  GraphDef def = spec.graph;
  const TensorName source = TensorName::parse(features.name());
  for (NodeDef& node : def.nodes) {
    if (node.name == spec.input) node = {node.name, "Identity", {source}};
  }
  graph.import(def);
  output_ = graph.output(spec.output);
  for (const auto& [name, training, evaluation] : spec.switches) {
    const Output tensor = graph.output(name);
    training_feeds_.push_back({tensor, Tensor::scalar(training).cast(tensor.dtype())});
    evaluation_feeds_.push_back({tensor, Tensor::scalar(evaluation).cast(tensor.dtype())});
  }
  for (const std::string& name : spec.updates) updates_.push_back(graph.operation(name));
  for (const std::string& name : spec.init) init_.push_back(graph.operation(name));
}

void ImportedModel::initialize(Session& session) const {
  if (init_.empty()) return;
  const NamedTensors before = session.snapshot().variables;
  Graph graph = session.graph();
  Feeds feeds = training_feeds_;
  for (Feed& feed : feeds) feed.tensor = graph.output(feed.tensor.name());
  for (const Operation& operation : init_)
    session.run(feeds, {}, {graph.operation(operation.name())});
  Targets restore;
  for (const Variable& variable : graph.variables()) {
    const auto value = before.find(variable.name());
    if (value != before.end()) restore.push_back(assign(variable, graph.constant(value->second)));
  }
  if (!restore.empty()) session.run({}, {}, restore);
}

}  // namespace actorflow
