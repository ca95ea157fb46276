// A graph file in our own ops, but still as plain data, which a caller may edit before importing.
#pragma once

#include <actorflow/import.hpp>

namespace actorflow {

struct ModelDef {
  /// Errors do not always name the file.
  static ModelDef read(const std::filesystem::path& path, const LoadOptions& options);
  /// From the bytes of a file; `path` tells where its checkpoint and assets are, and may be empty.
  static ModelDef parse(std::string_view bytes, const std::filesystem::path& path,
                        const LoadOptions& options);

  /// The chosen one, which is empty if there is none.
  ModelSignature chosen_signature() const;

  LoadedGraph::Format format = LoadedGraph::Format::native;
  GraphDef graph;
  std::map<std::string, ModelSignature> signatures{};
  std::string signature{};
  std::vector<std::string> init_nodes{};
  /// With the feeds under their tensors' names.
  ImportOptions import_options{};
};

/// The tensor that `names` has under `name`, or else `name` itself.
std::string tensor_for(const std::map<std::string, std::string>& names, std::string_view name);

/// Calls `action`, putting `path` in front of any error that does not name it.
template <class Action>
auto naming_file(const std::filesystem::path& path, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (std::string_view{error.what()}.find(path.string()) != std::string_view::npos) throw;
    throw error.at(path.string());
  }
}

}  // namespace actorflow
