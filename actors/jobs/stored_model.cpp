#include "actors/jobs/stored_model.hpp"

#include "schema/fail.hpp"

namespace actorflow {
namespace {

constexpr int64_t version = 1;
constexpr std::string_view switch_prefix = "model/switch/";

}  // namespace

void StoredModel::store(Attrs& metadata) const {
  metadata.set("model/version", version);
  metadata.set("model/graph", graph.to_bytes());
  metadata.set("model/inputs", inputs);
  metadata.set("model/output", output);
  metadata.set("model/labels", static_cast<int64_t>(labels));
  metadata.set("model/output_shape", output_shape);
  metadata.set("model/prefers_best", prefers_best);
  for (const auto& [name, value] : switches) metadata.set(std::string{switch_prefix} + name, value);
}

StoredModel StoredModel::restore(const Attrs& metadata) {
  if (!metadata.contains("model/version")) {
    fail(ErrorCode::failed_precondition,
         "the checkpoint has weights but no model, since `actorflow train` did not write it");
  }
  if (const auto stored = metadata.get<int64_t>("model/version"); stored != version) {
    fail(ErrorCode::unimplemented,
         "the checkpoint's model is of version {}, but this release reads version {}", stored,
         version);
  }
  StoredModel model{.graph = GraphDef::from_bytes(metadata.get<std::string>("model/graph")),
                    .inputs = metadata.get<std::vector<std::string>>("model/inputs"),
                    .output = metadata.get<std::string>("model/output"),
                    .labels = static_cast<LossSpec::Labels>(metadata.get<int64_t>("model/labels")),
                    .output_shape = metadata.get<Shape>("model/output_shape"),
                    .prefers_best = metadata.get<bool>("model/prefers_best")};
  for (const auto& entry : metadata) {
    if (entry.first.starts_with(switch_prefix))
      model.switches[entry.first.substr(switch_prefix.size())] = metadata.get<Tensor>(entry.first);
  }
  return model;
}

std::optional<Checkpoint> read_best_checkpoint(const std::filesystem::path& folder,
                                               const WarningHandler& warn) {
  try {
    return read_checkpoint(folder, {.best = true}, warn);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found && error.code() != ErrorCode::data_loss) throw;
    return std::nullopt;
  }
}

}  // namespace actorflow
