#include "storage/tensorflow/graph_file.hpp"

#include <google/protobuf/arena.h>

#include "schema/fail.hpp"
#include "storage/tensorflow/nodes.hpp"

namespace actorflow::tensorflow {
namespace {

using Tags = std::vector<std::string>;

bool is_text(std::string_view bytes, std::string_view spaces) {
  return !bytes.empty() && std::all_of(bytes.begin(), bytes.end(), [&](char c) {
    return (c > ' ' && c <= '~') || spaces.find(c) != std::string_view::npos;
  });
}

/// The formats have no magic number, and the bytes of one can parse as another.
bool is_plausible(const wire::Graph& graph) {
  return !graph.nodes().empty() && is_text(graph.nodes(0).op(), "");
}

std::string node_of(std::string_view tensor) {
  return std::string{tensor.substr(0, tensor.find(':'))};
}

Tags tags_of(const wire::MetaGraph& graph) {
  Tags tags{graph.info().tags().begin(), graph.info().tags().end()};
  std::sort(tags.begin(), tags.end());
  return tags;
}

const wire::MetaGraph& choose(const wire::SavedModel& model, Tags wanted) {
  if (wanted.empty() && model.meta_graphs_size() == 1) return model.meta_graphs(0);
  if (wanted.empty()) wanted = {"serve"};
  std::sort(wanted.begin(), wanted.end());
  std::vector<std::string> offered;
  for (const wire::MetaGraph& graph : model.meta_graphs()) {
    if (tags_of(graph) == wanted) return graph;
    offered.push_back(fmt::format("\"{}\"", fmt::join(tags_of(graph), ",")));
  }
  fail(ErrorCode::not_found, "it has no graph with the tags \"{}\", only {}",
       fmt::join(wanted, ","), fmt::join(offered, ", "));
}

/// Sparse and ragged entries, which are made of several tensors, are left out.
std::map<std::string, std::string> tensor_names(
    const google::protobuf::RepeatedPtrField<wire::Signature::Entry>& entries) {
  std::map<std::string, std::string> names;
  for (const auto& entry : entries) {
    if (!entry.tensor().name().empty()) names[entry.key()] = entry.tensor().name();
  }
  return names;
}

void read_signatures(const wire::MetaGraph& stored, GraphFile& file) {
  for (const auto& entry : stored.signatures()) {
    StoredSignature signature{tensor_names(entry.value().inputs()),
                              tensor_names(entry.value().outputs())};
    if (entry.key() == "__saved_model_init_op" && !signature.outputs.empty()) {
      file.init_nodes = {node_of(signature.outputs.begin()->second)};
    } else if (!entry.key().starts_with("__saved_model_")) {
      file.signatures[entry.key()] = std::move(signature);
    }
  }
}

void read_asset(const wire::Asset& asset, GraphFile& file) {
  file.assets[node_of(asset.tensor().name())] = asset.file();
}

/// Each item is a tensor's name, or a message that begins with one.
std::vector<std::string> nodes_in(const wire::Collection& collection) {
  std::vector<std::string> nodes;
  for (const std::string& name : collection.nodes().items()) nodes.push_back(node_of(name));
  for (const std::string& bytes : collection.messages().items()) {
    if (wire::Named item; parse(bytes, item)) nodes.push_back(node_of(item.name()));
  }
  return nodes;
}

void read_collections(const wire::MetaGraph& stored, GraphFile& file) {
  for (const auto& entry : stored.collections()) {
    const std::string& key = entry.key();
    if (key == "trainable_variables") file.trainable_nodes = nodes_in(entry.value());
    if (key == "saved_model_main_op" || (key == "legacy_init_op" && file.init_nodes.empty()))
      file.init_nodes = nodes_in(entry.value());
    if (key != "saved_model_assets") continue;
    for (const wire::TextPair& item : entry.value().packed_messages().items()) {
      if (wire::Asset asset; parse(item.value(), asset)) read_asset(asset, file);
    }
  }
}

GraphFile read_meta_graph(const wire::MetaGraph& stored, bool is_saved_model, size_t memory_limit) {
  GraphFile file{true, is_saved_model, to_graph(stored.graph(), memory_limit)};
  file.restore_node = node_of(stored.saver().restore_op());
  read_collections(stored, file);
  read_signatures(stored, file);
  for (const wire::Asset& asset : stored.assets()) read_asset(asset, file);
  if (!stored.has_object_graph()) return file;
  file.trainable_objects.emplace();
  for (int i = 0; i < stored.object_graph().objects_size(); ++i) {
    if (stored.object_graph().objects(i).variable().trainable())
      file.trainable_objects->push_back(i);
  }
  return file;
}

}  // namespace

GraphFile parse_graph_file(std::string_view bytes, std::vector<std::string> tags,
                           size_t memory_limit) {
  using google::protobuf::Arena;
  Arena arena;
  if (auto& graph = *Arena::CreateMessage<wire::Graph>(&arena);
      parse(bytes, graph) && is_plausible(graph))
    return {.graph = to_graph(graph, memory_limit)};
  arena.Reset();
  if (auto& meta = *Arena::CreateMessage<wire::MetaGraph>(&arena);
      parse(bytes, meta) && is_plausible(meta.graph()))
    return read_meta_graph(meta, false, memory_limit);
  arena.Reset();
  if (auto& model = *Arena::CreateMessage<wire::SavedModel>(&arena);
      parse(bytes, model) && !model.meta_graphs().empty() &&
      is_plausible(model.meta_graphs(0).graph()))
    return read_meta_graph(choose(model, std::move(tags)), true, memory_limit);

  if (bytes.empty()) fail(ErrorCode::data_loss, "the file is empty");
  require(!is_text(bytes.substr(0, 256), " \t\r\n"),
          "this is a text file, and a graph must be binary. TensorFlow writes one with "
          "as_text=False");
  fail(ErrorCode::data_loss,
       "the file is truncated or damaged, or is no graph: neither actorflow's, nor TensorFlow's "
       "GraphDef, MetaGraph or SavedModel");
}

}  // namespace actorflow::tensorflow
