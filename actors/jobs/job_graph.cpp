#include "actors/jobs/job_graph.hpp"

#include <cmath>

#include <actorflow/ops.hpp>

#include "schema/fail.hpp"

namespace actorflow {

JobGraph::JobGraph(const JobFile& job, const JobData& data)
    : job_{job},
      steps_per_epoch_{(data.training.size() - 1) / job.batch_size + 1},
      input_{graph_, data.training, job.batch_size, job.shuffle_buffer},
      batch_size_{graph_.placeholder<int64_t>("input/batch_size", {})} {
  const std::vector<Output> batch = input_.queue.dequeue_many(batch_size_);
  const Output outputs = predict(batch[0], true);
  const Shape record = outputs.shape().slice(1, outputs.shape().rank());
  require(job.loss.labels != LossSpec::Labels::classes || record.rank() == 1,
          "{}: {} needs one list of scores for each record, but the last layer gives {}: flatten "
          "before it",
          job.layers.back().place, job.loss.name, record);
  check_labels(data.training, job.loss, record);
  if (job.validation.files) check_labels(*data.validation, job.loss, record);
  if (data.test) check_labels(*data.test, job.loss, record);
  training_loss_ = mean(job.loss.loss(outputs, as_targets(batch[1], outputs)));
  training_step_ = job.optimizer(training_loss_, steps_per_epoch_);

  const auto scope = graph_.name_scope("evaluation");
  features_ = graph_.placeholder<float>("features", input_.features.shape());
  labels_ = graph_.placeholder<double>("labels", input_.labels.shape());
  const Output predictions = predict(features_, false);
  const Output targets = as_targets(labels_, predictions);
  loss_ = mean(cast(job.loss.loss(predictions, targets), DType::float64));
  metric_ = mean(cast(job.loss.metric(predictions, targets), DType::float64));
}

Output JobGraph::predict(const Output& features, bool training) const {
  Output x = cast(features, DType::float32);
  if (job_.scale != 1) x = x * job_.scale;
  if (job_.offset != 0) x = x + job_.offset;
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

double JobGraph::train(Session& session, int64_t records) const {
  const auto [loss] =
      session.run({{batch_size_, Tensor::scalar(records)}}, {training_loss_}, {training_step_});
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
    const auto [loss, metric] = session.run(
        {{features_, batch[0].cast(DType::float32)}, {labels_, batch[1].cast(DType::float64)}},
        {loss_, metric_});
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
