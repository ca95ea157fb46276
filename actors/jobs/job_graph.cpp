#include "actors/jobs/job_graph.hpp"

#include <cmath>

#include <actorflow/ops.hpp>

#include "actors/jobs/array_examples.hpp"
#include "actors/jobs/table/table_scores.hpp"
#include "ops/families/updates.hpp"
#include "ops/node.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// Beside an imported model, the job's own nodes take names that TensorFlow never gives.
template <class Build>
auto apart_from_model(const JobFile& job, Graph& graph, const Build& build) {
  if (!job.model) return build();
  const auto scope = independent_scope(graph, "_job/");
  return build();
}

/// Undoes a softmax or a sigmoid, which the losses apply themselves.
Output as_logits(const Output& probabilities, LossSpec::Labels labels) {
  constexpr double least = 1e-7;
  const Output logits = log(maximum(probabilities, least));
  if (labels == LossSpec::Labels::classes) return logits;
  return logits - log(maximum(1 - probabilities, least));
}

Input training_input(Graph& graph, const JobData& data, int64_t batch_size) {
  const Dataset batches = data.training_batches(batch_size);
  // Waking the reader disturbs the step's threads, so it reads far ahead, and alone if it can.
  constexpr int64_t bytes_ahead = int64_t{3} << 20;
  const int64_t capacity = bytes_ahead / record_bytes(batches) / batch_size;
  return {graph,
          "input",
          batches,
          {.capacity = std::clamp<int64_t>(capacity, 2, 64),
           .threads = data.training.is_streamed() ? 0 : 1}};
}

}  // namespace

JobGraph::JobGraph(const JobFile& job, const JobData& data)
    : job_{job},
      table_{data.table},
      steps_per_epoch_{(data.training.count - 1) / job.batch_size + 1} {
  Outputs batch = apart_from_model(job, graph_, [&] {
    chosen_rate_ = graph_.placeholder<double>("chosen_learning_rate", {});
    input_ = training_input(graph_, data, job.batch_size);
    return input_.next();
  });
  batch_ = batch;
  batch_labels_ = batch.back();
  batch.pop_back();
  if (table_) table_inputs_.emplace(*table_, *job.table);
  const Output outputs =
      job.model ? located_at(job.model->place, [&] { return import_model(batch[0], data); })
                : predict(batch, true);
  require_outputs_fit(data, outputs.shape().slice(1, outputs.shape().rank()));
  training_loss_ = mean(job.loss.loss(outputs, as_targets(batch_labels_, outputs)));

  const auto scope = graph_.name_scope("evaluation");
  for (size_t i = 0; !imported_ && i < batch.size(); ++i) {
    features_.push_back(graph_.placeholder("features", table_ ? batch[i].dtype() : DType::float32,
                                           batch[i].shape()));
  }
  labels_ = graph_.placeholder<double>("labels", batch_labels_.shape());
  predictions_ = imported_ ? outputs : predict(features_, false);
  const Output targets = as_targets(labels_, predictions_);
  loss_ = mean(cast(job.loss.loss(predictions_, targets), DType::float64));
  metric_ = mean(cast(job.loss.metric(predictions_, targets), DType::float64));
  stored_ = describe_model();
}

void JobGraph::require_outputs_fit(const JobData& data, const Shape& record) const {
  const std::string& place = job_.model ? job_.model->place : job_.layers.back().place;
  if (table_) {
    const LabelEncoding& label = table_->label;
    require(record == Shape{label.outputs()},
            "{}: for the {} label {:?} the last layer must give [{}], not {}", place,
            to_string(label.task), label.name, label.outputs(), record);
  }
  // A label may be a sequence of classes, each with its list of scores.
  const int label_rank = batch_labels_.shape().rank() - 1;
  require(job_.loss.labels != LossSpec::Labels::classes ||
              (record.rank() >= 1 && (record.rank() == 1 || label_rank > 0)),
          "{}: {} needs one list of scores for each record, but the last layer gives {}: flatten "
          "before it",
          place, job_.loss.name, record);
  for (const LabelFile& file : data.label_files) check_labels(file, job_.loss, record);
}

Output JobGraph::scaled(const Output& features) const {
  Output x = cast(features, DType::float32);
  if (job_.scale != 1) x = x * job_.scale;
  if (job_.offset != 0) x = x + job_.offset;
  return x;
}

Output JobGraph::import_model(const Output& features, const JobData& data) {
  const ModelSpec& spec = *job_.model;
  const Output input = apart_from_model(job_, graph_, [&] {
    // Large whole numbers, such as ids, would not survive float32.
    const bool whole = is_integer(spec.input_type.dtype) && job_.scale == 1 && job_.offset == 0;
    features_ = {identity(cast(features, whole ? DType::int64 : DType::float32))};
    return spec.fit(whole ? features_[0] : scaled(features_[0]));
  });
  imported_.emplace(spec, graph_, input);
  Output outputs = cast(imported_->output(), DType::float32);
  Shape shape = outputs.shape();
  if (shape.rank() < 1 || !shape.slice(1, shape.rank()).is_known()) {
    // Only running it tells the shape, or why the model cannot run.
    Session trial{graph_, {.runtime = Runtime{1}}};
    initialize(trial);
    Feeds feeds = imported_->feeds(false);
    const Tensors first = data.training.batches(1).iterator({.threads = 1}).next().value();
    feeds.push_back({features_[0], first[0].cast(features_[0].dtype())});
    shape = trial.run(feeds, {outputs})[0].shape();
    require(shape.rank() > 0 && shape[0] == 1,
            "the output \"{}\" must have a row for each record, but for one record it is {}",
            spec.output, shape);
    shape.set(0, any);
    outputs = reshape(outputs, shape);
  }
  return spec.probabilities ? as_logits(outputs, job_.loss.labels) : outputs;
}

Output JobGraph::predict(const Outputs& features, bool training) {
  Output x = table_inputs_ ? (*table_inputs_)(features, training) : scaled(features[0]);
  for (const LayerSpec& layer : job_.layers) {
    x = located_at(layer.place, [&] { return layer.build(x, training); });
  }
  return x;
}

Output JobGraph::as_targets(const Output& labels, const Output& predictions) const {
  if (job_.loss.labels == LossSpec::Labels::classes) return cast(labels, DType::int64);
  return reshape(cast(labels, DType::float32), predictions.shape());
}

int64_t JobGraph::parameter_count() const {
  int64_t count = 0;
  for (const Variable& variable : graph_.trainable_variables())
    count += std::max<int64_t>(variable.shape().element_count(), 0);
  return count;
}

StoredModel JobGraph::describe_model() const {
  const Feeds switches = imported_ ? imported_->feeds(false) : Feeds{};
  Program program{graph_, features_, {predictions_}};
  for (const Feed& feed : switches) program.feeds.push_back(feed.tensor);
  const Program pruned = prune(program);
  StoredModel model{.graph = pruned.graph.to_def(),
                    .output = pruned.fetches[0].name(),
                    .labels = job_.loss.labels,
                    .output_shape = predictions_.shape().slice(1, predictions_.shape().rank()),
                    .prefers_best = job_.validation.test_best};
  for (size_t i = 0; i < features_.size(); ++i) model.inputs.push_back(pruned.feeds[i].name());
  for (size_t i = 0; i < switches.size(); ++i)
    model.switches[pruned.feeds[features_.size() + i].name()] = switches[i].value;
  try {
    model.learning = describe_learning();
  } catch (const Error& error) {
    model.why_not_learning = error.what();
  }
  return model;
}

StoredLearning JobGraph::describe_learning() const {
  Graph graph;
  graph.import(graph_.to_def());
  const auto copy_of = [&](const Output& x) { return graph.output(x.name()); };
  const Output rate = graph.placeholder<double>("_learning_rate", {});
  const Output loss = copy_of(loss_);
  const Operation update = job_.optimizer.at_rate(compute_gradients(loss), rate);
  Targets all = finite_update_checks(update);
  all.insert(all.end(), {check_numerics(loss, "the loss"), update});
  Program program{graph,
                  {copy_of(labels_), rate},
                  {loss, copy_of(metric_), copy_of(predictions_)},
                  {group(all, "_learn")}};
  for (const Output& feed : evaluation().feeds) {
    if (feed != labels_) program.feeds.push_back(copy_of(feed));
  }
  const Program pruned = prune(program);
  return {.graph = pruned.graph.to_def(),
          .labels = pruned.feeds[0].name(),
          .rate = pruned.feeds[1].name(),
          .loss = pruned.fetches[0].name(),
          .metric = pruned.fetches[1].name(),
          .train = pruned.targets[0].name(),
          .metric_name = std::string{job_.loss.metric_name},
          .batch_size = job_.batch_size,
          .usual_rate = job_.optimizer.usual_rate,
          .rate_power = job_.optimizer.rate_power};
}

Feeds JobGraph::training_feeds(std::optional<double> learning_rate) const {
  Feeds feeds = imported_ ? imported_->feeds(true) : Feeds{};
  feeds.push_back({chosen_rate_, Tensor::scalar(learning_rate.value_or(-1))});
  return feeds;
}

TrainingModel JobGraph::model(int64_t steps_per_epoch) const {
  const auto optimizer = [this, steps_per_epoch](const Gradients& gradients) {
    return job_.optimizer.scheduled(gradients, steps_per_epoch, chosen_rate_);
  };
  TrainingModel model{batch_, training_loss_, optimizer};
  if (imported_) model.updates = imported_->updates();
  for (const Feed& feed : training_feeds()) model.fed.push_back(feed.tensor);
  return model;
}

void JobGraph::add_training_step() {
  const TrainingModel alone = model(steps_per_epoch_);
  const std::string& place = job_.model ? job_.model->place : job_.layers.back().place;
  training_step_ = alone.updates;
  training_step_.push_back(
      alone.optimizer(located_at(place, [&] { return compute_gradients(alone.loss); })));
}

Program JobGraph::evaluation() const {
  Program program{graph_, features_, {loss_, metric_, predictions_}};
  program.feeds.push_back(labels_);
  for (const Feed& feed : imported_ ? imported_->feeds(false) : Feeds{})
    program.feeds.push_back(feed.tensor);
  return program;
}

void JobGraph::initialize(Session& session) const {
  if (imported_) imported_->initialize(session);
}

JobGraph::StepResult JobGraph::train(Session& session, std::optional<double> learning_rate) const {
  const auto [loss, labels] =
      session.run(training_feeds(learning_rate), {training_loss_, batch_labels_}, training_step_);
  return {labels.shape()[0], loss.item<float>()};
}

Metrics JobGraph::evaluate(Session& session, const Examples& examples, Fetches fetches) const {
  const auto in_session = [&](const Output& x) { return session.graph().output(x.name()); };
  if (fetches.empty()) fetches = {in_session(loss_), in_session(metric_), in_session(predictions_)};
  // With no backward pass, this takes about the memory of a training batch.
  const int64_t batch_size = 4 * std::min(job_.batch_size, examples.count);
  DatasetIterator pass =
      examples.batches(batch_size)
          .iterator({.threads = examples.is_streamed() ? session.runtime().threads() : 1});
  std::optional<TableScores> scores;
  if (table_) scores.emplace(table_->label);
  double loss_sum = 0;
  double metric_sum = 0;
  while (const std::optional<Tensors> next = pass.next()) {
    const Tensors& batch = *next;
    const int64_t count = batch.back().shape()[0];
    Feeds feeds = imported_ ? imported_->feeds(false) : Feeds{};
    for (size_t i = 0; i < features_.size(); ++i)
      feeds.push_back({features_[i], batch[i].cast(features_[i].dtype())});
    feeds.push_back({labels_, batch.back().cast(DType::float64)});
    for (Feed& feed : feeds) feed.tensor = in_session(feed.tensor);
    const auto [loss, metric, predictions] =
        session.run(feeds, {fetches[0], fetches[1], fetches[2]});
    if (scores) scores->add(predictions, batch.back());
    loss_sum += loss.item<double>() * static_cast<double>(count);
    metric_sum += metric.item<double>() * static_cast<double>(count);
  }
  const auto records = static_cast<double>(examples.count);
  const std::string name{job_.loss.metric_name};
  Metrics metrics{{"loss", loss_sum / records},
                  {name, name == "rmse" ? std::sqrt(metric_sum / records) : metric_sum / records}};
  if (scores) scores->complete(metrics);
  return metrics;
}

}  // namespace actorflow
