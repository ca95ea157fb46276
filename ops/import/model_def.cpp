#include "ops/import/model_def.hpp"

#include "ops/import/conventions.hpp"
#include "ops/import/references.hpp"
#include "ops/import/variables.hpp"
#include "schema/fail.hpp"
#include "schema/memory.hpp"
#include "storage/file.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;
using Format = LoadedGraph::Format;

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

void choose_signature(ModelDef& model, const std::string& wanted) {
  if (wanted.empty()) {
    if (model.signatures.size() == 1) model.signature = model.signatures.begin()->first;
    if (model.signatures.contains("serving_default")) model.signature = "serving_default";
    return;
  }
  model.signature = wanted;
  if (model.signatures.contains(wanted)) return;
  std::vector<std::string> names;
  names.reserve(model.signatures.size());
  for (const auto& entry : model.signatures) names.push_back(entry.first);
  fail(ErrorCode::not_found, "it has no signature \"{}\"{}{}", wanted,
       names.empty() ? ", nor any other" : ", only ", fmt::join(names, ", "));
}

void apply_options(ModelDef& model, const LoadOptions& options) {
  choose_signature(model, options.signature);
  model.import_options.allow_files = options.allow_files;
  const ModelSignature signature = model.chosen_signature();
  for (const auto& [name, dtype] : options.feeds)
    model.import_options.feeds[tensor_for(signature.inputs, name)] = dtype;
}

/// Empty if there is none.
fs::path find_checkpoint(const tensorflow::GraphFile& file, const fs::path& path) {
  if (path.empty()) return {};
  const fs::path variables = path.parent_path() / "variables" / "variables.index";
  if (file.is_saved_model && (is_there(variables) || !file.restore_node.empty())) return variables;
  const fs::path beside = fs::path{path}.replace_extension(".index");
  return is_there(beside) ? beside : fs::path{};
}

/// A model's init op is given the paths of its assets.
void name_assets(tensorflow::GraphFile& file, const fs::path& folder) {
  for (NodeDef& node : file.graph.nodes) {
    const auto asset = file.assets.find(node.name);
    if (asset == file.assets.end()) continue;
    const Tensor path = Tensor::scalar((folder / fs::path{asset->second}.filename()).string());
    node = {.name = node.name, .op = "Const", .attrs = {{"dtype", DType::string}, {"value", path}}};
  }
}

ModelDef from_tensorflow(std::string_view bytes, const fs::path& path, const LoadOptions& options) {
  const size_t limit = options.memory_limit > 0 ? options.memory_limit : available_memory() / 4 * 3;
  tensorflow::GraphFile file = tensorflow::parse_graph_file(bytes, options.tags, limit);
  ModelDef model{.format = file.is_meta_graph ? Format::meta_graph : Format::graph_def};
  if (file.is_saved_model) model.format = Format::saved_model;
  for (const auto& [name, stored] : file.signatures)
    model.signatures[name] = {stored.inputs, stored.outputs};
  apply_options(model, options);

  apply_conventions(file.graph, options.keep_devices);
  name_assets(file, path.parent_path() / "assets");
  std::set<std::string> fed;
  for (const auto& feed : model.import_options.feeds)
    fed.insert(TensorName::parse(feed.first).node);
  rewrite_references(file.graph.nodes, fed);

  const fs::path prefix =
      options.checkpoint.empty() ? find_checkpoint(file, path) : options.checkpoint;
  std::optional<tensorflow::Bundle> checkpoint;
  if (!prefix.empty()) checkpoint.emplace(prefix, limit);
  adopt_variables(file, checkpoint ? &*checkpoint : nullptr);

  model.graph = std::move(file.graph);
  if (file.is_saved_model) model.init_nodes = std::move(file.init_nodes);
  return model;
}

}  // namespace

ModelDef ModelDef::read(const fs::path& path, const LoadOptions& options) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return parse(read_file(path), path, options);
  const fs::path file = path / "saved_model.pb";
  if (is_there(file)) return parse(read_file(file), file, options);
  require(!is_there(path / "saved_model.pbtxt"),
          "this SavedModel is text, and must be binary. TensorFlow writes one with as_text=False");
  fail(ErrorCode::not_found, "this folder is no SavedModel: it has no saved_model.pb");
}

ModelDef ModelDef::parse(std::string_view bytes, const fs::path& path, const LoadOptions& options) {
  if (!bytes.starts_with("AFGRAPH\n")) return from_tensorflow(bytes, path, options);
  require(options.checkpoint.empty(), "a TensorFlow checkpoint goes only with TensorFlow's graphs");
  ModelDef model{.graph = GraphDef::from_bytes(bytes)};
  apply_options(model, options);
  return model;
}

ModelSignature ModelDef::chosen_signature() const {
  const auto found = signatures.find(signature);
  return found == signatures.end() ? ModelSignature{} : found->second;
}

std::string tensor_for(const std::map<std::string, std::string>& names, std::string_view name) {
  const auto found = names.find(std::string{name});
  return found == names.end() ? std::string{name} : found->second;
}

}  // namespace actorflow
