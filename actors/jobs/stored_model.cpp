#include "actors/jobs/stored_model.hpp"

#include "schema/fail.hpp"

namespace actorflow {
namespace {

constexpr int64_t version = 1;
constexpr std::string_view switch_prefix = "model/switch/";
constexpr auto prefers_best_key = "model/prefers_best";

const std::map<std::string, std::string StoredLearning::*> learning_names{
    {"model/learning/labels", &StoredLearning::labels},
    {"model/learning/rate", &StoredLearning::rate},
    {"model/learning/loss", &StoredLearning::loss},
    {"model/learning/metric", &StoredLearning::metric},
    {"model/learning/train", &StoredLearning::train},
    {"model/learning/metric_name", &StoredLearning::metric_name}};

void store_learning(const StoredLearning& learning, Attrs& metadata) {
  metadata.set("model/learning/graph", learning.graph.to_bytes());
  for (const auto& [key, member] : learning_names) metadata.set(key, learning.*member);
  metadata.set("model/learning/batch_size", learning.batch_size);
  metadata.set("model/learning/usual_rate", learning.usual_rate);
  metadata.set("model/learning/rate_power", learning.rate_power);
}

std::optional<StoredLearning> restore_learning(const Attrs& metadata) {
  const auto* graph = metadata.find<std::string>("model/learning/graph");
  if (graph == nullptr) return std::nullopt;
  StoredLearning learning{.graph = GraphDef::from_bytes(*graph),
                          .batch_size = metadata.get<int64_t>("model/learning/batch_size"),
                          .usual_rate = metadata.get<double>("model/learning/usual_rate"),
                          .rate_power = metadata.get<double>("model/learning/rate_power")};
  for (const auto& [key, member] : learning_names)
    learning.*member = metadata.get<std::string>(key);
  return learning;
}

}  // namespace

bool StoredModel::prefers_best_in(const Attrs& metadata) {
  return metadata.get_or(prefers_best_key, false);
}

void StoredModel::stop_preferring_best(Attrs& metadata) { metadata.set(prefers_best_key, false); }

void StoredModel::store(Attrs& metadata) const {
  metadata.set("model/version", version);
  metadata.set("model/graph", graph.to_bytes());
  metadata.set("model/inputs", inputs);
  metadata.set("model/output", output);
  metadata.set("model/labels", static_cast<int64_t>(labels));
  metadata.set("model/output_shape", output_shape);
  metadata.set(prefers_best_key, prefers_best);
  if (learning) store_learning(*learning, metadata);
  if (!learning) metadata.set("model/why_not_learning", why_not_learning);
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
                    .prefers_best = prefers_best_in(metadata),
                    .learning = restore_learning(metadata),
                    .why_not_learning = metadata.get_or<std::string>(
                        "model/why_not_learning", "its checkpoint has no training step")};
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
