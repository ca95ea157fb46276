// TensorFlow's binary graph files: a GraphDef, a MetaGraph, or a SavedModel's saved_model.pb.
#pragma once

#include <optional>

#include <actorflow/graph_def.hpp>

namespace actorflow::tensorflow {

/// Tensor names, by the names that a signature gives them.
struct StoredSignature {
  std::map<std::string, std::string> inputs;
  std::map<std::string, std::string> outputs;
};

/// What one of those files says. A GraphDef has only `graph`.
struct GraphFile {
  bool is_meta_graph = false;
  bool is_saved_model = false;
  GraphDef graph;
  std::map<std::string, StoredSignature> signatures;
  /// The node that sets the variables from a checkpoint.
  std::string restore_node;
  /// Nodes to run once, after that.
  std::vector<std::string> init_nodes;
  /// File names in the model's assets folder, by the node that is to hold their path.
  std::map<std::string, std::string> assets;
  /// TensorFlow 1: the nodes of the variables that train.
  std::optional<std::vector<std::string>> trainable_nodes;
  /// TensorFlow 2: the numbers that the variables that train have among the checkpoint's objects.
  std::optional<std::vector<size_t>> trainable_objects;
};

/// The content tells the kind of file. Of a SavedModel's graphs it takes the one with exactly these
/// tags, or with none given, its only one or else that tagged "serve".
GraphFile parse_graph_file(std::string_view bytes, std::vector<std::string> tags,
                           size_t memory_limit);

/// Makes it a node that fails with `reason` if a step needs it.
void invalidate(NodeDef& node, const std::string& reason);

}  // namespace actorflow::tensorflow
