#include "actors/jobs/job_summaries.hpp"

#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// Some training records, if they look like pictures.
Tensor sample_images(const JobFile& job, const JobData& data) {
  constexpr int64_t least_side = 8;
  constexpr int64_t most_side = 1024;
  if (job.table || job.text) return {};
  const Dataset batches = data.training.batches(3);
  Shape shape = batches.components()[0].type.shape;
  if (shape.rank() == 3) shape = shape.followed_by({1});
  if (shape.rank() != 4 || std::min(shape[1], shape[2]) < least_side ||
      std::max(shape[1], shape[2]) > most_side || (shape[3] != 1 && shape[3] != 3))
    return {};
  const Tensor images = batches.iterator({.threads = 1}).next().value()[0];
  shape.set(0, images.shape()[0]);
  return images.reshaped(shape);
}

}  // namespace

template <class Write>
void JobSummaries::attempt(const Write& write) {
  if (!job_.summaries.enabled || has_failed_) return;
  try {
    if (!training_) open();
    write();
  } catch (const Error& error) {
    has_failed_ = true;
    if (warn_) warn_(fmt::format("no more is written for TensorBoard: {}", error.what()));
  }
}

void JobSummaries::begin(int64_t step, int64_t last_step, const Graph& graph, const JobData& data) {
  const int64_t usual = std::clamp<int64_t>(last_step / 100, 1, 100);
  every_ = job_.summaries.every_steps > 0 ? job_.summaries.every_steps : usual;
  first_step_ = step + 1;
  loss_sum_ = 0;
  losses_ = 0;
  training_.reset();
  write_start_ = [this, graph, &data] {
    GraphDef placed = graph.to_def();
    for (NodeDef& node : placed.nodes) {
      if (node.device.empty()) node.device = "/job:localhost/replica:0/task:0/device:CPU:0";
    }
    training_->graph(placed);
    const Tensor images = first_step_ == 1 ? sample_images(job_, data) : Tensor{};
    if (images.has_value()) training_->images("input", images, 1);
  };
}

void JobSummaries::open() {
  const std::filesystem::path folder = job_.folder / "tensorboard";
  training_.emplace(folder / "train", first_step_);
  const ValidationSpec& spec = job_.validation;
  if (spec.holdout > 0 || spec.files || (job_.table && !job_.table->validation.empty()))
    validation_.emplace(folder / "validation", first_step_);
  write_start_();
}

void JobSummaries::note_step(const TrainProgress& progress) {
  loss_sum_ += progress.step_loss;
  ++losses_;
  const bool is_due = progress.step % every_ == 0 || progress.step == progress.last_step;
  if (!is_due && progress.validation.empty()) return;
  attempt([&] {
    for (const auto& [name, value] : progress.validation)
      validation_->scalar(name, value, progress.step);
    if (!is_due) return;
    const auto count = static_cast<double>(std::exchange(losses_, 0));
    training_->scalar("loss", std::exchange(loss_sum_, 0) / count, progress.step);
    training_->scalar("examples_per_second", progress.examples_per_second, progress.step);
  });
}

void JobSummaries::note_weights(Session& session, const Graph& model, int64_t step, bool is_last) {
  constexpr int64_t most_elements = int64_t{1} << 22;
  const auto now = std::chrono::steady_clock::now();
  if (!job_.summaries.enabled || has_failed_ || (now < next_weights_ && !is_last)) return;
  std::vector<Variable> variables = model.trainable_variables();
  std::erase_if(variables, [](const Variable& variable) {
    return !variable.shape().is_known() || variable.shape().element_count() > most_elements;
  });
  Fetches reads;
  for (const Output& read : variables) reads.push_back(session.graph().output(read.name()));
  const Tensors values = reads.empty() ? Tensors{} : session.run({}, reads);
  attempt([&] {
    for (size_t i = 0; i < values.size(); ++i)
      training_->histogram(variables[i].name(), values[i], step);
  });
  // They may take a hundredth of the time.
  const auto end = std::chrono::steady_clock::now();
  next_weights_ =
      end + std::max<std::chrono::nanoseconds>(100 * (end - now), std::chrono::seconds{1});
}

}  // namespace actorflow
