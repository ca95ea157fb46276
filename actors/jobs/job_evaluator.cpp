#include "actors/jobs/job_evaluator.hpp"

#include <actorflow/ops/queue.hpp>

#include "ops/passes/rewriter.hpp"
#include "ops/placement/attributes.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

constexpr auto prefix = "_evaluator/";
constexpr int64_t most_waiting = 16;
constexpr int64_t most_waiting_bytes = int64_t{1} << 30;

}  // namespace

std::unique_ptr<JobEvaluator> JobEvaluator::if_needed(detail::StrategyState& strategy,
                                                      const JobGraph& graph, const JobData& data,
                                                      Session& session,
                                                      const TrainOptions& options) {
  if (!options.cluster || options.cluster->spec().count("evaluator") == 0) return nullptr;
  const std::optional<Examples>& examples = data.test ? data.test : data.validation;
  if (examples)
    return std::make_unique<JobEvaluator>(strategy.replicated(), graph, *examples, session,
                                          options);
  if (options.on_warning)
    options.on_warning("the evaluator is idle, since the job has no test or validation data");
  return nullptr;
}

JobEvaluator::JobEvaluator(ReplicatedGraph& replicated, const JobGraph& graph,
                           const Examples& examples, Session& session, const TrainOptions& options)
    : graph_{graph}, examples_{examples}, session_{session}, options_{options} {
  const Program evaluation = graph.evaluation();
  const NodeList nodes = needed_nodes(evaluation);
  const VariableMirror mirror =
      replicated.add_mirror(prefix, TaskName{"evaluator"}.device(), nodes);
  replicated.copy_nodes(nodes, {prefix, mirror.device, &mirror, false});
  for (const Output& fetch : evaluation.fetches)
    scores_.push_back(replicated.find(prefix, edge_of(fetch)));
  add_transfer(replicated.graph(), mirror);
}

void JobEvaluator::add_transfer(Graph graph, const VariableMirror& mirror) {
  const auto named = independent_scope(graph, "_to_evaluator/");
  Outputs weights;
  std::vector<DType> dtypes;
  int64_t bytes = 1;
  for (const auto& [name, handles] : mirror.handles) {
    const Output& value = weights.emplace_back(read_where_declared(handles.first));
    dtypes.push_back(value.dtype());
    bytes += std::max<int64_t>(value.shape().element_count(), 0) *
             static_cast<int64_t>(size_of(value.dtype()));
  }
  capacity_ = std::clamp<int64_t>(most_waiting_bytes / bytes, 1, most_waiting);
  const auto there = graph.device_scope(mirror.device.to_string());
  const Queue queue{
      graph.add("FIFOQueueV2", {}, {{"component_types", dtypes}, {attr::transient, true}})
          .output()};
  send_ = queue.enqueue(weights);
  const Outputs waiting = queue.dequeue();
  for (const auto& [name, handles] : mirror.handles)
    load_.push_back(graph.add("AssignVariableOp", {handles.second, waiting[load_.size()]}));
}

void JobEvaluator::offer(int64_t step) {
  while (std::ssize(pending_) > capacity_) report_first();
  if (is_closing_) return;
  try {
    session_.run({}, {}, {send_});
  } catch (const Error& error) {
    return give_up(error);
  }
  const auto score = std::make_shared<std::packaged_task<Metrics()>>([this] {
    if (is_closing_) return Metrics{};
    session_.run({}, {}, load_);
    return graph_.evaluate(session_, examples_, scores_);
  });
  pending_.push_back({step, score->get_future()});
  thread_.post([score] { (*score)(); });
}

void JobEvaluator::report_finished() {
  while (!pending_.empty() &&
         pending_.front().metrics.wait_for(std::chrono::seconds{0}) == std::future_status::ready)
    report_first();
}

void JobEvaluator::report_all() {
  while (!pending_.empty()) report_first();
}

void JobEvaluator::report_first() {
  Pending first = std::move(pending_.front());
  pending_.pop_front();
  Metrics metrics;
  try {
    metrics = first.metrics.get();
  } catch (const Error& error) {
    return give_up(error);
  }
  if (options_.on_evaluation) options_.on_evaluation(first.step, metrics);
}

void JobEvaluator::give_up(const Error& error) {
  is_closing_ = true;
  pending_.clear();
  if (options_.on_warning)
    options_.on_warning(error.at("the evaluator scores no more checkpoints").what());
}

}  // namespace actorflow
