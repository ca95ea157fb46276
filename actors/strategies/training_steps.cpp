#include "actors/strategies/training_steps.hpp"

#include <actorflow/ops.hpp>

#include "actors/strategies/replica_sums.hpp"
#include "ops/placement/attributes.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

template <class Item>
void append(std::vector<Item>& list, const std::vector<Item>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

class StepAssembler {
 public:
  StepAssembler(ReplicatedGraph& replicated, const StrategyOptions& options)
      : replicated_{replicated},
        step_{replicated.step()},
        layout_{replicated.layout()},
        options_{options},
        graph_{replicated.graph()},
        names_{independent_scope(graph_, "_strategy/")} {}

  /// Each copy has an update of its own.
  TrainingSteps alone(const SharePlan& shares) {
    TurnTaking plan{{}, shares.turns(), options_.steps_in_flight, options_.staleness};
    const NodeList whole = whole_step();
    for (int copy = 0; copy < layout_.copies(); ++copy) {
      if (copy > 0) replicated_.add_copy(whole, true);
      ReplicaStep& step = plan.steps.emplace_back(computation(copy));
      append(step.targets, replicated_.find(prefix(copy), step_.update_targets));
    }
    return {make_turn_driver(std::move(plan))};
  }

  TrainingSteps through_servers() {
    for (int copy = 1; copy < layout_.copies(); ++copy) replicated_.add_copy(step_.compute, false);
    return in_lockstep(update_on_servers(weighted_summands()), {});
  }

  /// The first device has the variables themselves.
  TrainingSteps through_mirrors() {
    const std::vector<DeviceName> devices = layout_.busy_devices();
    std::vector<VariableMirror> mirrors;
    Targets filling;
    for (size_t d = 1; d < devices.size(); ++d) {
      mirrors.push_back(replicated_.add_mirror(fmt::format("_mirror_{}/", d), devices[d],
                                               whole_step(), step_.changed_by_replicas));
      append(filling, fill(mirrors.back()));
    }
    const auto mirror_on = [&](const DeviceName& device) {
      const auto found = std::ranges::find(mirrors, device, &VariableMirror::device);
      return found == mirrors.end() ? nullptr : &*found;
    };
    for (int copy = 1; copy < layout_.copies(); ++copy)
      replicated_.add_copy(step_.compute, false, mirror_on(layout_.device_of_copy[copy]));

    const auto sums = all_reduce(weighted_summands(), devices, options_.compress);
    Targets updates;
    for (size_t d = 0; d < devices.size(); ++d) {
      const CopyRules rules{fmt::format("_update_{}/", d), devices[d], mirror_on(devices[d]),
                            d == 0};
      append(updates, update(sums[d], rules));
    }
    TrainingSteps steps = in_lockstep(updates, filling);
    steps.mirrors = {{"", devices[0]}};
    append(steps.mirrors, mirrors);
    return steps;
  }

  TrainingSteps with_backups() {
    for (int copy = 1; copy < layout_.copies(); ++copy) replicated_.add_copy(step_.compute, true);
    Staging plan{.weights = graph_.placeholder<double>("weights", {layout_.copies()})};
    Targets emptying;
    std::vector<Summand> summands(step_.contributions.size());
    for (int copy = 0; copy < layout_.copies(); ++copy) {
      ReplicaStep& step = plan.computations.emplace_back(computation(copy));
      if (copy < layout_.replicas) plan.batches.push_back(step.batch);
      for (size_t i = 0; i < summands.size(); ++i) {
        const Contribution& contribution = step_.contributions[i];
        const DeviceName& server = replicated_.homes().of(*contribution.variable);
        const auto there = graph_.device_scope(server.to_string());
        const ReplicaTerm staged = stage(term_of(contribution, copy), server, step, emptying);
        summands[i].terms.push_back(unless_late(staged, strided_slice(plan.weights, {copy})));
      }
    }
    plan.commit = update_on_servers(summands);
    return {make_backup_driver(std::move(plan)), emptying};
  }

 private:
  const std::string& prefix(int copy) const { return replicated_.copies()[copy].prefix; }

  NodeList whole_step() const {
    NodeList nodes = step_.compute;
    append(nodes, step_.update);
    return as_set(std::move(nodes));
  }

  ReplicaStep computation(int copy) const {
    const ReplicatedGraph::Copy& model = replicated_.copies()[copy];
    return {{replicated_.find(model.prefix, step_.loss), model.records},
            replicated_.find(model.prefix, step_.replica_targets),
            model.batch};
  }

  ReplicaTerm term_of(const Contribution& contribution, int copy) const {
    ReplicaTerm term{replicated_.find(prefix(copy), contribution.values.source()),
                     {},
                     layout_.device_of_copy[copy]};
    if (contribution.rows) term.rows = replicated_.find(prefix(copy), contribution.rows->source());
    return with_distinct_rows(term);
  }

  /// Each replica weighs by its share of the step's records.
  std::vector<Summand> weighted_summands() {
    Outputs counts;
    for (const ReplicatedGraph::Copy& copy : replicated_.copies()) counts.push_back(copy.records);
    const auto first = graph_.device_scope(layout_.device_of_copy[0].to_string());
    const Output total = cast(add_n(counts), DType::float64);
    std::vector<Summand> summands;
    for (const Contribution& contribution : step_.contributions)
      summands.push_back({{}, contribution.variable->components[0].shape});
    for (int copy = 0; copy < layout_.copies(); ++copy) {
      const auto there = graph_.device_scope(layout_.device_of_copy[copy].to_string());
      const Output weight = divide_no_nan(cast(counts[copy], DType::float64), total);
      for (size_t i = 0; i < summands.size(); ++i)
        summands[i].terms.push_back(weighted(term_of(step_.contributions[i], copy), weight));
    }
    return summands;
  }

  Targets update(const ReplicaTerms& sums, CopyRules rules) {
    std::map<Inlet, Output> means;
    for (size_t i = 0; i < sums.size(); ++i) {
      const Contribution& contribution = step_.contributions[i];
      means[contribution.values] = sums[i].values;
      if (contribution.rows) means[*contribution.rows] = sums[i].rows;
    }
    rules.means = &means;
    replicated_.copy_nodes(step_.update, rules);
    return replicated_.find(rules.prefix, step_.update_targets);
  }

  Targets update_on_servers(const std::vector<Summand>& summands) {
    ReplicaTerms sums;
    for (size_t i = 0; i < summands.size(); ++i) {
      sums.push_back(
          sum_on(replicated_.homes().of(*step_.contributions[i].variable), summands[i].terms));
    }
    return update(sums, {"_update/", layout_.device_of_copy[0]});
  }

  /// What has no mean is taken from the first replica.
  TrainingSteps in_lockstep(const Targets& updates, Targets preparation) const {
    ReplicaStep step{{}, computation(0).targets};
    append(step.targets, updates);
    for (int copy = 0; copy < layout_.copies(); ++copy)
      append(step.fetches, computation(copy).fetches);
    return {make_turn_driver({{step}, {0}, options_.steps_in_flight, options_.staleness}),
            std::move(preparation)};
  }

  Targets fill(const VariableMirror& mirror) {
    Targets assignments;
    for (const auto& [name, handles] : mirror.handles) {
      const Output value = read_where_declared(handles.first);
      const auto here = graph_.device_scope(mirror.device.to_string());
      assignments.push_back(graph_.add("AssignVariableOp", {handles.second, value}));
    }
    return assignments;
  }

  /// Makes `step` leave `value` in a new transient variable, and returns a read of that.
  Output stage(const Output& value, const Shape& empty, ReplicaStep& step, Targets& emptying) {
    const Attrs attrs{
        {"dtype", value.dtype()}, {"shape", Shape::unknown()}, {attr::transient, true}};
    const Output handle = graph_.add("VarHandleOp", {}, attrs, "staged").output();
    emptying.push_back(
        graph_.add("AssignVariableOp", {handle, graph_.constant(Tensor{value.dtype(), empty})}));
    step.targets.push_back(graph_.add("AssignVariableOp", {handle, value}));
    return read_where_declared(handle);
  }

  ReplicaTerm stage(const ReplicaTerm& term, const DeviceName& server, ReplicaStep& step,
                    Targets& emptying) {
    Output sent = term.values;
    if (options_.compress && !on_one_task(server, term.device)) {
      const auto at_worker = graph_.device_scope(term.device.to_string());
      sent = narrowed_for_wire(sent);
    }
    Shape empty;
    if (term.rows) {
      empty = term.values.shape();
      require(empty.slice(1, empty.rank()).is_known(),
              "with backup workers, a sparse gradient's rows must have a known shape, not {}",
              empty);
      empty.set(0, 0);
    }
    return {cast(stage(sent, empty, step, emptying), term.values.dtype()),
            term.rows ? stage(term.rows, {0}, step, emptying) : Output{}, server};
  }

  /// A late worker may be staging meanwhile, so its values may not even fit its rows.
  static ReplicaTerm unless_late(ReplicaTerm term, const Output& weight) {
    if (term.rows) {
      const Output kept = range(0, size_of(term.rows) * cast(weight > 0, DType::int32));
      term = {gather(term.values, kept), gather(term.rows, kept), term.device};
    }
    return weighted(term, weight);
  }

  ReplicatedGraph& replicated_;
  const StepAnatomy& step_;
  const ReplicaLayout& layout_;
  const StrategyOptions& options_;
  Graph graph_;
  Graph::Scope names_;
};

}  // namespace

TrainingSteps add_training_steps(ReplicatedGraph& graph, const SharePlan& shares,
                                 const StrategyOptions& options) {
  StepAssembler assembler{graph, options};
  if (options.kind == StrategyKind::async || graph.layout().copies() == 1)
    return assembler.alone(shares);
  if (options.backup_workers > 0) return assembler.with_backups();
  const bool has_mirrors =
      options.kind == StrategyKind::allreduce && graph.layout().busy_devices().size() > 1;
  return has_mirrors ? assembler.through_mirrors() : assembler.through_servers();
}

}  // namespace actorflow
