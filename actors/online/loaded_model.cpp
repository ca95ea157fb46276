#include "actors/online/loaded_model.hpp"

#include <cmath>

#include "actors/strategies/step_anatomy.hpp"
#include "ops/import/variables.hpp"
#include "ops/placement/attributes.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

using Labels = LossSpec::Labels;

Shape record_shape(const Shape& batch) { return batch.slice(1, batch.rank()); }

std::vector<std::string> classes_of(const StoredModel& model, const RecordFormat& format) {
  if (format.table()) return format.table()->label.classes.words();
  if (model.labels == Labels::numbers) return {};
  std::vector<std::string> classes(model.labels == Labels::classes ? model.output_shape[-1] : 2);
  for (size_t i = 0; i < classes.size(); ++i) classes[i] = std::to_string(i);
  return classes;
}

/// By the softmax of each run of `classes` logits. `shape` is that of the predicted classes.
Predictions classify(std::vector<double> scores, const Shape& shape, int64_t classes) {
  std::vector<int64_t> likeliest;
  for (auto first = scores.begin(); first != scores.end(); first += classes) {
    const std::span<double> row{first, first + classes};
    likeliest.push_back(std::max_element(row.begin(), row.end()) - row.begin());
    const double top = row[likeliest.back()];
    double total = 0;
    for (double& score : row) total += score = std::exp(score - top);
    for (double& score : row) score /= total;
  }
  return {Tensor::of(likeliest, shape), Tensor::of(scores, shape.followed_by({classes}))};
}

/// The servers take the variables in turn, and this process computes.
GraphDef placed(GraphDef def, const Cluster& cluster) {
  std::vector<TaskName> servers = cluster.spec().tasks();
  std::erase_if(servers, [](const TaskName& task) { return task.job != "ps"; });
  if (servers.empty()) servers = cluster.spec().workers();
  if (servers.empty()) return def;
  const std::string here = cluster.task().value_or(TaskName{"localhost"}).device(0).to_string();
  Graph graph;
  graph.import(def);
  std::map<std::string, std::string> homes;
  size_t turn = 0;
  for (const Node* node : nodes_of(graph)) {
    if (!node->declares(ResourceInfo::Kind::variable)) continue;
    const auto owner = homes.find(node->def.attrs.get_or<std::string>(attr::slot_of, ""));
    homes.try_emplace(variable_tied_to(*node)->name,
                      owner != homes.end()
                          ? owner->second
                          : servers[turn++ % servers.size()].device(0).to_string());
  }
  for (NodeDef& node : def.nodes) {
    const ResourceInfo* variable = variable_tied_to(GraphAccess::node(graph.operation(node.name)));
    node.device = variable != nullptr ? homes.at(variable->name) : here;
    node.attrs.erase(attr::colocation);
  }
  return def;
}

}  // namespace

LoadedModel::LoadedModel(Attrs metadata, int64_t first_step, Session session, bool is_live)
    : metadata_{std::move(metadata)},
      first_step_{first_step},
      stored_{StoredModel::restore(metadata_)},
      format_{stored_, TableEncoding::restore(metadata_)},
      classes_{std::make_shared<std::vector<std::string>>(classes_of(stored_, format_))},
      session_{std::move(session)},
      is_live_{is_live} {}

std::shared_ptr<LoadedModel> LoadedModel::frozen(const Checkpoint& checkpoint,
                                                 const ModelOptions& options) {
  Session session{
      Graph{}, {.initialize = false, .runtime = options.runtime, .on_warning = options.on_warning}};
  auto model = std::make_shared<LoadedModel>(checkpoint.metadata, checkpoint.step,
                                             std::move(session), false);
  model->add_graph(model->stored_.graph);
  model->assign(checkpoint.variables);
  return model;
}

std::shared_ptr<LoadedModel> LoadedModel::live(const std::filesystem::path& folder,
                                               const ModelOptions& options) {
  // The graph comes later, since it is that of whichever checkpoint turns out to be whole.
  Session session{Graph{},
                  {.checkpoints = folder,
                   .keep_checkpoints = options.learning.keep_checkpoints,
                   .initialize = false,
                   .runtime = options.cluster ? std::nullopt : options.runtime,
                   .cluster = options.cluster,
                   .on_warning = options.on_warning}};
  const std::optional<Checkpoint> restored = session.restored();
  if (!restored) fail(ErrorCode::not_found, "{} holds no checkpoints", folder.string());
  return located_at(folder.string(), [&] {
    auto model =
        std::make_shared<LoadedModel>(restored->metadata, restored->step, std::move(session), true);
    const StoredModel& stored = model->stored_;
    const GraphDef& def = stored.learning ? stored.learning->graph : stored.graph;
    model->add_graph(options.cluster ? placed(def, *options.cluster) : def);
    // Hands out the variables, and plans the step, before a prediction has to wait for that.
    model->predict(model->format_.features_of({}));
    return model;
  });
}

void LoadedModel::add_graph(const GraphDef& def) {
  Graph graph = session_.graph();
  graph.import(def);
  for (const std::string& name : stored_.inputs) placeholders_.push_back(graph.output(name));
  for (const auto& entry : stored_.switches)
    switches_.push_back({graph.output(entry.first), entry.second});
  output_ = graph.output(stored_.output);
}

void LoadedModel::assign(const NamedTensors& variables) {
  Graph graph = session_.graph();
  Feeds values;
  Targets assignments;
  for (const NodeDef& node : stored_.graph.nodes) {
    const auto stored =
        node.op == "VarHandleOp" ? variables.find(variable_name(node)) : variables.end();
    if (stored == variables.end()) continue;
    const Tensor& value = stored->second;
    values.push_back({graph.placeholder("stored", value.dtype(), value.shape()), value});
    assignments.push_back(graph.add("AssignVariableOp",
                                    {graph.output(node.name), values.back().tensor},
                                    {{"dtype", value.dtype()}}));
  }
  if (!assignments.empty()) session_.run(values, {}, assignments);
}

const StoredLearning& LoadedModel::learning() const {
  if (!stored_.learning)
    fail(ErrorCode::failed_precondition, "this model cannot learn: {}", stored_.why_not_learning);
  return *stored_.learning;
}

Feeds LoadedModel::feeds_for(const Tensors& batch, UnseenValues* unseen) const {
  const Tensors features = format_.table() ? format_.table()->encode(batch, unseen) : batch;
  Feeds feeds = switches_;
  for (size_t i = 0; i < placeholders_.size(); ++i) {
    const Output& input = placeholders_[i];
    const Shape shape = Shape{batch[0].shape()[0]}.followed_by(record_shape(input.shape()));
    feeds.push_back({input, features[i].reshaped(shape).cast(input.dtype())});
  }
  return feeds;
}

Predictions LoadedModel::interpret(const Tensor& outputs) const {
  std::vector<double> values = outputs.cast(DType::float64).to_vector<double>();
  const Shape& shape = outputs.shape();
  if (stored_.labels == Labels::classes)
    return classify(std::move(values), shape.slice(0, shape.rank() - 1), shape[-1]);
  const Shape each = record_shape(shape).element_count() == 1 ? Shape{shape[0]} : shape;
  if (stored_.labels == Labels::probabilities) {
    std::vector<double> pairs;
    for (const double logit : values) pairs.insert(pairs.end(), {0, logit});
    return classify(std::move(pairs), each, 2);
  }
  if (const std::optional<TableEncoding>& table = format_.table()) {
    for (double& value : values) value = table->label.center + table->label.spread * value;
  }
  return {Tensor::of(values, each)};
}

Predictions LoadedModel::predict(const Tensors& batch) {
  format_.require_fit(batch);
  UnseenValues unseen;
  const auto [outputs] = session_.run(feeds_for(batch, &unseen), {output_});
  Predictions predictions = interpret(outputs);
  predictions.unseen = std::move(unseen);
  predictions.classes = classes_;
  return predictions;
}

LoadedModel::Scores LoadedModel::learn(const Tensors& examples, double learning_rate) {
  const StoredLearning& step = learning();
  const Graph& graph = session_.graph();
  const Tensor labels = format_.table()
                            ? format_.table()->label.encode(examples.back()).cast(DType::float64)
                            : examples.back();
  // A rollback may replay examples of a class that this model lacks.
  require(std::ranges::none_of(labels.values<double>(), [](double x) { return std::isnan(x); }),
          "its label is not one of this model's");
  const double share =
      static_cast<double>(labels.shape()[0]) / static_cast<double>(step.batch_size);
  Feeds feeds = feeds_for(examples, nullptr);
  feeds.push_back({graph.output(step.labels), labels});
  feeds.push_back(
      {graph.output(step.rate), Tensor::scalar(learning_rate * std::pow(share, step.rate_power))});
  const auto [loss, metric] = session_.run(
      feeds, {graph.output(step.loss), graph.output(step.metric)}, {graph.operation(step.train)});
  return {loss.item<double>(), metric.item<double>()};
}

}  // namespace actorflow
