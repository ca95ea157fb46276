#include "actors/jobs/job_graph.hpp"

#include <cmath>

#include <actorflow/ops.hpp>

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

}  // namespace

JobGraph::JobGraph(const JobFile& job, const JobData& data)
    : job_{job},
      steps_per_epoch_{(data.training.size() - 1) / job.batch_size + 1},
      input_{apart_from_model(job, graph_, [&] {
        return InputQueue{graph_, data.training, job.batch_size, job.shuffle_buffer};
      })} {
  const Outputs batch = apart_from_model(job, graph_, [&] {
    batch_size_ = graph_.placeholder<int64_t>("input/batch_size", {});
    return input_.queue.dequeue_many(batch_size_);
  });
  const Output outputs =
      job.model ? located_at(job.model->place, [&] { return import_model(batch[0], data); })
                : predict(batch[0], true);
  const Shape record = outputs.shape().slice(1, outputs.shape().rank());
  // A label may be a sequence of classes, each with its list of scores.
  const int label_rank = data.training.record_types()[1].shape.rank();
  require(job.loss.labels != LossSpec::Labels::classes ||
              (record.rank() >= 1 && (record.rank() == 1 || label_rank > 0)),
          "{}: {} needs one list of scores for each record, but the last layer gives {}: flatten "
          "before it",
          job.model ? job.model->place : job.layers.back().place, job.loss.name, record);
  check_labels(data.training, job.loss, record);
  if (job.validation.files) check_labels(*data.validation, job.loss, record);
  if (data.test) check_labels(*data.test, job.loss, record);
  training_loss_ = mean(job.loss.loss(outputs, as_targets(batch[1], outputs)));
  if (imported_) training_step_ = imported_->updates();
  training_step_.push_back(job.optimizer(training_loss_, steps_per_epoch_));

  const auto scope = graph_.name_scope("evaluation");
  if (!imported_) features_ = graph_.placeholder<float>("features", input_.features.shape());
  labels_ = graph_.placeholder<double>("labels", input_.labels.shape());
  const Output predictions = imported_ ? outputs : predict(features_, false);
  const Output targets = as_targets(labels_, predictions);
  loss_ = mean(cast(job.loss.loss(predictions, targets), DType::float64));
  metric_ = mean(cast(job.loss.metric(predictions, targets), DType::float64));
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
    features_ = identity(cast(features, whole ? DType::int64 : DType::float32));
    return spec.fit(whole ? features_ : scaled(features_));
  });
  imported_.emplace(spec, graph_, input);
  Output outputs = cast(imported_->output(), DType::float32);
  Shape shape = outputs.shape();
  if (shape.rank() < 1 || !shape.slice(1, shape.rank()).is_known()) {
    // Only running it tells the shape, or why the model cannot run.
    Session trial{graph_, {.runtime = Runtime{1}}};
    initialize(trial);
    Feeds feeds = imported_->feeds(false);
    feeds.push_back({features_, data.training.features.rows(0, 1).cast(features_.dtype())});
    shape = trial.run(feeds, {outputs})[0].shape();
    require(shape.rank() > 0 && shape[0] == 1,
            "the output \"{}\" must have a row for each record, but for one record it is {}",
            spec.output, shape);
    shape.set(0, any);
    outputs = reshape(outputs, shape);
  }
  return spec.probabilities ? as_logits(outputs, job_.loss.labels) : outputs;
}

Output JobGraph::predict(const Output& features, bool training) const {
  Output x = scaled(features);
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
    count += variable.shape().element_count();
  return count;
}

void JobGraph::initialize(Session& session) const {
  if (imported_) imported_->initialize(session);
}

double JobGraph::train(Session& session, int64_t records) const {
  Feeds feeds = imported_ ? imported_->feeds(true) : Feeds{};
  feeds.push_back({batch_size_, Tensor::scalar(records)});
  const auto [loss] = session.run(feeds, {training_loss_}, training_step_);
  return loss.item<float>();
}

Metrics JobGraph::evaluate(Session& session, const Examples& examples) const {
  // With no backward pass, this takes about the memory of a training batch.
  const int64_t batch_size = 4 * std::min(job_.batch_size, examples.size());
  double loss_sum = 0;
  double metric_sum = 0;
  for (std::span rest{examples.records}; !rest.empty();) {
    const size_t count = std::min<size_t>(batch_size, rest.size());
    const Tensors batch = examples.gather(rest.first(count));
    Feeds feeds = imported_ ? imported_->feeds(false) : Feeds{};
    feeds.push_back({features_, batch[0].cast(features_.dtype())});
    feeds.push_back({labels_, batch[1].cast(DType::float64)});
    const auto [loss, metric] = session.run(feeds, {loss_, metric_});
    loss_sum += loss.item<double>() * static_cast<double>(count);
    metric_sum += metric.item<double>() * static_cast<double>(count);
    rest = rest.subspan(count);
  }
  const auto records = static_cast<double>(examples.size());
  const std::string name{job_.loss.metric_name};
  return {{"loss", loss_sum / records},
          {name, name == "rmse" ? std::sqrt(metric_sum / records) : metric_sum / records}};
}

}  // namespace actorflow
