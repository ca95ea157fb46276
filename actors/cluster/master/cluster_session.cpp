#include "actors/cluster/master/cluster_session.hpp"

#include "actors/cluster/master/cluster_checkpoints.hpp"
#include "actors/cluster/master/planner.hpp"
#include "actors/session/signature_cache.hpp"
#include "actors/session/step_registry.hpp"
#include "actors/step/quick_runs.hpp"
#include "ops/graph_state.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

using detail::ClusterState;

class ClusterSession final : public MasterSession {
 public:
  ClusterSession(const Graph& graph, const SessionOptions& options, const Succession& succession,
                 ClusterState& node)
      : MasterSession{graph, options, node.runtime()},
        roster_{node, graph, options, succession.tasks},
        checkpoints_{roster_, options, succession},
        planner_{roster_, options},
        plans_{options.max_cached_plans},
        steps_{std::make_shared<StepBoard>(roster_, restored() ? restored()->step : 0,
                                           options.max_steps_in_flight)},
        late_starts_{options.max_steps_in_flight} {
    node.set_board(roster_.session(), steps_);
    try {
      checkpoints_.require_same_model(nodes_of(graph));
      catch_up();
    } catch (...) {
      close();
      throw;
    }
  }
  ~ClusterSession() override { close(); }

  Tensors run(const Signature& signature, const Feeds& feeds, const RunOptions& options) override {
    return run(plan_for(signature), feeds, options, true);
  }

  void run_async(const Feeds& feeds, const Fetches& fetches, const Targets& targets,
                 StepCallback done, const RunOptions& options) override {
    // `close` waits for each callback, as it does for those of refused steps.
    late_starts_.begin_refusal();
    const StepBoard::Ending ending =
        [this, callback = std::make_shared<StepCallback>(std::move(done))](Result<Tensors> result) {
          lanes().post([this, callback, result = std::move(result)]() mutable {
            call_safely(*callback, std::move(result));
            late_starts_.end_refusal();
          });
        };
    try {
      const Signature signature = signature_of(feeds, fetches, targets);
      // It must not overtake a step that is still being planned.
      const auto plan = planning_ == 0 ? plans_.find(signature) : nullptr;
      if (plan && !plan->is_measured) return steps_->launch(plan, feeds, options, ending);
      start_late(signature, feeds, options, ending);
    } catch (...) {
      ending(Error::from_current_exception());
    }
  }

  std::vector<PlacedNode> placement(const Signature& signature) override {
    return plan_for(signature)->nodes;
  }

  int64_t step() const override { return steps_->commits(); }
  uint64_t seed() const override { return checkpoints_.persistence().seed(); }
  const std::optional<Checkpoint>& restored() const override {
    return checkpoints_.persistence().restored();
  }

  InputStats input_stats(const std::string& input) override {
    const std::optional<size_t> task = planner_.task_of(input);
    if (!task) return {};
    const Attrs stats =
        roster_.ask(*task, roster_.message(Verb::input_stats, {}, {{"input", input}})).fields;
    const auto& counts = stats.get<std::vector<int64_t>>("counts");
    return {counts.at(0), counts.at(1), counts.at(2), stats.get<double>("wait_seconds")};
  }

  Checkpoint snapshot() override {
    const std::lock_guard lock{adoption_mutex_};
    adopt_new_nodes();
    return checkpoints_.snapshot(*steps_);
  }

  void save(const SaveOptions& options) override {
    const std::lock_guard lock{adoption_mutex_};
    adopt_new_nodes();
    checkpoints_.save(*steps_, options);
  }

  void wait_for_save() override { checkpoints_.persistence().wait_for_save(); }

  void close() override {
    end_work();
    roster_.close();
    roster_.node().set_board(roster_.session(), nullptr);
  }

  const Roster& roster() const override { return roster_; }

  bool is_up_to_date(const DeviceName& device) override {
    const auto& devices = roster_.devices();
    const size_t index = std::ranges::find(devices, device) - devices.begin();
    return index < devices.size() && roster_.seats()[roster_.task_of(index)].link->is_open() &&
           !steps_->has_missed_commit(index);
  }

  Estate bequeath(const std::optional<StandIn>& stand_in) override {
    end_work();
    Estate estate = collect_estate(roster_, stand_in);
    merge_part(estate.at_master, checkpoints_.persistence().unclaimed());
    estate.at_master.step = step();
    close();
    return estate;
  }

 private:
  void end_work() {
    closed_ = true;
    steps_->close();
    late_starts_.close();
    checkpoints_.persistence().close();
  }

  WorkerPool& lanes() const { return detail::RuntimeAccess::state(runtime()).first_device().lanes; }

  void require_open() const {
    if (closed_) fail(ErrorCode::cancelled, "the session was closed");
  }

  Tensors run(const std::shared_ptr<ClusterPlan>& plan, const Feeds& feeds,
              const RunOptions& options, bool within_limit) {
    const auto promise = std::make_shared<std::promise<Result<Tensors>>>();
    auto outcome = promise->get_future();
    {
      const QuickRuns quick;
      const auto ending = [promise](Result<Tensors> result) {
        promise->set_value(std::move(result));
      };
      steps_->launch(plan, feeds, options, ending, within_limit);
    }
    return outcome.get().value();
  }

  void start_late(const Signature& signature, const Feeds& feeds, const RunOptions& options,
                  const StepBoard::Ending& ending) {
    const StepRegistry::Ticket place = late_starts_.admit(nullptr);
    ++planning_;
    late_starter_.post([this, place, signature, feeds, options, ending] {
      try {
        steps_->launch(plan_for(signature), feeds, options, ending);
      } catch (...) {
        ending(Error::from_current_exception());
      }
      --planning_;
      late_starts_.dismiss(place);
    });
  }

  std::shared_ptr<ClusterPlan> plan_for(const Signature& signature) {
    require_open();
    std::shared_ptr<ClusterPlan> plan = plans_.find(signature);
    if (plan && !(plan->is_measured && plan->is_measured.exchange(false))) return plan;
    if (!plan && declares_any(adopted_nodes_)) catch_up();
    const auto better =
        plan ? planner_.improve(*plan) : planner_.plan(signature, program_of(signature), false);
    if (!better) return plan;
    plans_.put(signature, better);
    return better;
  }

  void catch_up() {
    const std::lock_guard lock{adoption_mutex_};
    adopt_new_nodes();
  }

  /// Places the resources that were added to the graph, starts their actors, and fills them. The
  /// caller holds `adoption_mutex_`.
  void adopt_new_nodes() {
    require_open();
    const std::vector<const Node*> nodes = nodes_of(graph());
    std::vector<const Node*> declarations;
    for (const Node* node : std::span{nodes}.subspan(adopted_nodes_)) {
      if (node->effect() == Effect::declares) declarations.push_back(node);
    }
    if (declarations.empty() && adopted_nodes_ > 0) return;
    // One node's failure must not leave the others without their values.
    std::optional<Error> failure;
    const auto attempt = [&](const auto& action) {
      try {
        action();
      } catch (...) {
        if (!failure) failure = Error::from_current_exception();
      }
    };
    std::vector<const Node*> initializers;
    for (const auto& entry : planner_.settle(nodes, declarations))
      attempt([&] { declare(entry.first, entry.second, initializers); });
    // One at a time, in order, since one may read the variables before it.
    for (const Node* initializer : as_set(std::move(initializers))) {
      const Signature signature{{}, {}, {initializer}};
      attempt(
          [&] { run(planner_.plan(signature, program_of(signature, true), true), {}, {}, false); });
    }
    adopted_nodes_ = nodes.size();
    if (failure) throw Error{*failure};
  }

  void declare(size_t task, const std::vector<const Node*>& declarations,
               std::vector<const Node*>& initializers) {
    GraphDef def;
    for (const Node* node : declarations) def.nodes.emplace_back(node->def).control_inputs.clear();
    WireMessage request = roster_.message(Verb::declare, {}, {{"graph", def.to_bytes()}});
    put_checkpoint(request, checkpoints_.bring(declarations, task));
    const WireMessage answer = roster_.ask(task, std::move(request));
    for (const std::string& name : answer.fields.get<std::vector<std::string>>("unset")) {
      if (const Node* initializer = initializer_of(GraphAccess::node(graph().operation(name))))
        initializers.push_back(initializer);
    }
  }

  Roster roster_;
  ClusterCheckpoints checkpoints_;
  Planner planner_;
  SignatureCache<ClusterPlan> plans_;
  std::shared_ptr<StepBoard> steps_;
  std::atomic<bool> closed_{false};

  std::mutex adoption_mutex_;
  std::atomic<size_t> adopted_nodes_{0};
  /// The asynchronous steps that must wait for their plans.
  StepRegistry late_starts_;
  std::atomic<size_t> planning_{0};
  WorkerPool late_starter_{1};
};

}  // namespace

std::unique_ptr<detail::SessionState> MasterSession::open(const Graph& graph,
                                                          const SessionOptions& options,
                                                          const Succession& succession) {
  return std::make_unique<ClusterSession>(graph, options, succession,
                                          ClusterState::of(*options.cluster));
}

}  // namespace actorflow
