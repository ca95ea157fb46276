#include "actors/strategies/strategy_state.hpp"
#include "schema/fail.hpp"

namespace actorflow {

using detail::StrategyState;

StrategyState::StrategyState(StepAnatomy step, const StrategyOptions& options,
                             const std::optional<SharePlan>& shares, const Attrs& input_attrs)
    : layout_{ReplicaLayout::of(options)},
      step_{std::move(step)},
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

std::map<std::string, std::vector<int64_t>> StrategyState::batches_taken(
    const TurnLedger& ledger) const {
  const std::vector<int> turns = shares_.turns();
  std::map<std::string, std::vector<int64_t>> taken;
  for (int replica = 0; replica < layout_.replicas; ++replica) {
    std::vector<int64_t>& own = taken[replicated_.inputs()[replica].handle().operation().name()];
    int64_t batch = 0;
    for (int64_t turn = ledger.first; turn < ledger.begun(); ++turn) {
      if (shares_.takes_turns && turns[turn % std::ssize(turns)] != replica) continue;
      if (ledger.taken.contains(turn)) own.push_back(batch);
      ++batch;
    }
  }
  return taken;
}

void StrategyState::run(Session& session, TurnLedger& ledger, const StrategyRun& options) {
  if (!is_started_) fail(ErrorCode::failed_precondition, "Strategy::start must come before run");
  StrategyRun here = options;
  for (Feed& feed : here.feeds) {
    require(
        step_.is_shared(GraphAccess::node(step_.graph.operation(feed.tensor.operation().name()))),
        "to feed \"{}\" to every replica, list it in TrainingModel::fed", feed.tensor.name());
    feed.tensor = counterpart(feed.tensor);
  }
  steps_.driver->run(session, ledger, here);
}

Strategy::Strategy(const TrainingModel& model, const StrategyOptions& options) {
  ReplicaLayout::of(options);  // Wrong options must leave the model's graph as it was.
  state_ = std::make_unique<StrategyState>(StepAnatomy::of(model), options);
}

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
  require(steps >= 0, "cannot train for {} steps", steps);
  const int64_t first = session.step();
  TurnLedger ledger{
      .first = first, .end = first + std::min(steps, INT64_MAX - first), .forgets = true};
  state_->run(session, ledger, options);
}

}  // namespace actorflow
