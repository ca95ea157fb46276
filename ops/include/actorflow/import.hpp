// Loading a graph from a file, whether actorflow's or TensorFlow's.
#pragma once

#include <actorflow/checkpoint.hpp>
#include <actorflow/graph.hpp>

namespace actorflow {

/// Tensors of a graph, as "node" or "node:port", by the names that callers know them by.
struct ModelSignature {
  std::map<std::string, std::string> inputs;
  std::map<std::string, std::string> outputs;
};

struct LoadOptions {
  /// Picks one of a SavedModel's graphs. By default, its only one or else that tagged "serve".
  std::vector<std::string> tags{};
  /// By default, the only one or else "serving_default", if there is such a one.
  std::string signature{};
  /// A TensorFlow checkpoint: see `read_tensorflow_checkpoint`. By default, a SavedModel's own, or
  /// for the file NAME.EXTENSION the checkpoint NAME, if there is one.
  std::filesystem::path checkpoint{};
  /// The bytes that the checkpoint's values may take, and likewise constants beyond their size in
  /// the file. 0 is three quarters of the memory that the process may use.
  size_t memory_limit = 0;
  /// Whether TensorFlow's nodes keep their device constraints.
  bool keep_devices = false;
  /// Whether nodes that read or write files may run.
  bool allow_files = false;
  /// The dtypes of the tensors that will be fed, named as for `LoadedGraph::input`. They are needed
  /// only to feed a TensorFlow 1 variable that the step also changes, or the output of an
  /// unsupported node whose attributes do not tell.
  std::map<std::string, DType> feeds{};
};

struct LoadedGraph {
  enum class Format { native, graph_def, meta_graph, saved_model };

  Format format = Format::native;
  /// A variable that the checkpoint holds has that value as its initial one, so a `Session` starts
  /// with it, and `Graph::save` keeps it. TensorFlow's other variables have no initial value.
  Graph graph;
  std::map<std::string, ModelSignature> signatures;
  /// The name of the one that was chosen; empty if none.
  std::string signature;
  /// What the model asks each new session to run once, in order.
  std::vector<Operation> init_operations;

  /// By a name in the chosen signature, or else as `Graph::output` finds it. Throws `not_found`.
  Output input(std::string_view name) const;
  Output output(std::string_view name) const;
};

/// Reads a file that `Graph::save` wrote, a binary GraphDef or MetaGraph, or a SavedModel's folder.
/// The content tells which it is. As with `Graph::import`, a node that is unsupported or wrong
/// fails only the steps that need it.
LoadedGraph load_graph(const std::filesystem::path& path, const LoadOptions& options = {});

/// Every tensor of a TensorFlow checkpoint, by its key. `path` is the checkpoint's prefix, one of
/// its files, a folder whose "checkpoint" file names it, or a SavedModel.
NamedTensors read_tensorflow_checkpoint(const std::filesystem::path& path);

}  // namespace actorflow
