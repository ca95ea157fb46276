#include <actorflow/import.hpp>

#include "ops/import/model_def.hpp"
#include "schema/fail.hpp"
#include "schema/memory.hpp"
#include "storage/tensorflow/bundle.hpp"

namespace actorflow {
namespace {

Output find_tensor(const LoadedGraph& loaded,
                   std::map<std::string, std::string> ModelSignature::*side,
                   std::string_view name) {
  const auto signature = loaded.signatures.find(loaded.signature);
  if (signature == loaded.signatures.end()) return loaded.graph.output(name);
  const auto& names = signature->second.*side;
  try {
    return loaded.graph.output(tensor_for(names, name));
  } catch (const Error& error) {
    std::string choices;
    for (const auto& entry : names) choices += (choices.empty() ? "" : ", ") + entry.first;
    fail(error.code(), "{}; the signature \"{}\" has the {} {}", error.what(), loaded.signature,
         side == &ModelSignature::inputs ? "inputs" : "outputs",
         choices.empty() ? "(none)" : choices);
  }
}

}  // namespace

Output LoadedGraph::input(std::string_view name) const {
  return find_tensor(*this, &ModelSignature::inputs, name);
}

Output LoadedGraph::output(std::string_view name) const {
  return find_tensor(*this, &ModelSignature::outputs, name);
}

LoadedGraph load_graph(const std::filesystem::path& path, const LoadOptions& options) {
  return naming_file(path, [&] {
    const ModelDef model = ModelDef::read(path, options);
    LoadedGraph loaded{model.format, {}, model.signatures, model.signature};
    loaded.graph.import(model.graph, model.import_options);
    for (const std::string& name : model.init_nodes)
      loaded.init_operations.push_back(loaded.graph.operation(name));
    return loaded;
  });
}

NamedTensors read_tensorflow_checkpoint(const std::filesystem::path& path) {
  tensorflow::Bundle bundle{path, available_memory()};
  NamedTensors tensors;
  for (const std::string& name : bundle.names()) tensors[name] = bundle.read(name);
  return tensors;
}

}  // namespace actorflow
