#include "actors/strategies/strategy_state.hpp"
#include "schema/fail.hpp"

namespace actorflow {

using detail::StrategyState;

StrategyState::StrategyState(const TrainingModel& model, const StrategyOptions& options,
                             const std::optional<SharePlan>& shares, const Attrs& input_attrs)
    : layout_{ReplicaLayout::of(options)},
      step_{StepAnatomy::of(model)},
      shares_{shares ? *shares
                     : SharePlan::make(step_.global_batches(), layout_.replicas, options)},
      replicated_{step_, layout_, shares_, input_attrs, options.kind != StrategyKind::allreduce},
      graph_{replicated_.graph()},
      steps_{add_training_steps(replicated_, shares_, options)},
      // An all-reduce rounds for itself, so that every mirror gets the same.
      compresses_floats_{options.compress && options.kind != StrategyKind::allreduce},
      description_{layout_.description} {
  if (shares_.policy != ShardPolicy::data)
    description_ += fmt::format(", sharded by {}", to_string(shares_.policy));
  if (options.compress) description_ += ", compressed";
}

Output StrategyState::counterpart(const Output& of_model) const {
  if (of_model.graph() == graph_) return of_model;
  return replicated_.find("", Edge{&GraphAccess::node_in(step_.graph, of_model), of_model.port()});
}

void StrategyState::start(Session& session) {
  require(session.graph() == graph_, "the session must be opened on the strategy's graph");
  steps_.driver->reset();
  if (!steps_.preparation.empty()) session.run({}, {}, steps_.preparation);
  is_started_ = true;
}

void StrategyState::run(Session& session, int64_t steps, const StrategyRun& options) {
  require(steps >= 0, "cannot train for {} steps", steps);
  if (!is_started_) fail(ErrorCode::failed_precondition, "Strategy::start must come before run");
  StrategyRun here = options;
  for (Feed& feed : here.feeds) {
    require(
        step_.is_shared(GraphAccess::node(step_.graph.operation(feed.tensor.operation().name()))),
        "to feed \"{}\" to every replica, list it in TrainingModel::fed", feed.tensor.name());
    feed.tensor = counterpart(feed.tensor);
  }
  steps_.driver->run(session, steps, here);
}

Strategy::Strategy(const TrainingModel& model, const StrategyOptions& options)
    : state_{std::make_unique<StrategyState>(model, options)} {}
Strategy::Strategy(Strategy&& other) noexcept = default;
Strategy& Strategy::operator=(Strategy&& other) noexcept = default;
Strategy::~Strategy() = default;

const Graph& Strategy::graph() const { return state_->graph(); }
Output Strategy::operator[](const Output& of_model) const { return state_->counterpart(of_model); }
bool Strategy::compresses_floats() const { return state_->compresses_floats(); }
int Strategy::replicas() const { return state_->replicated().layout().replicas; }
const std::vector<Input>& Strategy::inputs() const { return state_->replicated().inputs(); }
const std::string& Strategy::description() const { return state_->description(); }
void Strategy::start(Session& session) { state_->start(session); }

void Strategy::run(Session& session, int64_t steps, const StrategyRun& options) {
  state_->run(session, steps, options);
}

}  // namespace actorflow
