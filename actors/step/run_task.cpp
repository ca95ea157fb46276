// A run: it leases its variables one by one, asks the device for lanes, and executes its ops.
#include "actors/step/step.hpp"
#include "kernels/team.hpp"
#include "ops/families/families.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// Whether it takes about the same time whenever it is not dead.
bool has_steady_cost(const Instruction& instruction) {
  if (instruction.kind != Instruction::Kind::compute)
    return instruction.kind != Instruction::Kind::loop;
  const auto is_fixed = [](const ValueInfo& info) {
    if (info.resource)
      return info.resource->components.size() == 1 && info.resource->components[0].shape.is_known();
    return info.shape.is_known() && info.dtype != DType::variant && info.dtype != DType::string;
  };
  const Node& node = *instruction.node;
  return is_built_in(*node.op) && std::ranges::all_of(node.inputs, is_fixed, &Edge::info) &&
         std::ranges::all_of(node.outputs, is_fixed);
}

class RunTask final : public Task, Applicant {
 public:
  using Task::Task;

  void start() override {
    leases_held_.store(0, relaxed);
    next_ = 0;
    used_team_ = false;
    request();
  }

  void execute() override {
    const RuntimeThread mark;
    const size_t count = unit().instructions.size();
    const size_t end = step().batches_ops() ? count : next_ + 1;
    if (StepRecord* record = step().record(); record != nullptr && next_ == 0)
      record->add(TraceEvent::Kind::mailbox_wait, unit().instructions[0].node, started_at());
    const int64_t start = ActorGauge::watchers.load(relaxed) > 0 ? nanoseconds_now() : 0;
    bool ok = step().exchange() == nullptr ? execute_until(end) : execute_in_piece(end);
    std::function<void()> completion;
    if (accelerator() != nullptr) ok = hand_to_accelerator(ok && next_ == count, completion) && ok;
    Device& device = step().device();
    if (start != 0) device.busy_nanoseconds += nanoseconds_now() - start;
    const bool is_over = !ok || next_ == count;
    if (!completion) computing_.store(nullptr, relaxed);
    used_team_ = interpreter().take_used_team() || used_team_;
    if (used_team_ && !may_keep_team()) dismiss_team();
    {
      const Delivery delivery{step().system()};
      device.actor->send(LaneScheduler::Finished{lanes_});
      if (!is_over) return request();
      if (ok) unit().uses_team->store(used_team_, std::memory_order_relaxed);
      // The accelerator works in order, so the next user of a variable need not wait for it.
      release_leases();
      if (!completion) return finished();
    }
    if (step().is_on_caller()) return finish_after(completion);
    device.completions.post([this, completion] { finish_after(completion); });
  }

  std::optional<Wait> wait() const override {
    if (const Node* node = computing_.load(relaxed)) return Wait{Wait::Kind::computing, node};
    const Node* first = unit().instructions[0].node;
    const size_t held = leases_held();
    if (held == unit().leases.size()) return Wait{Wait::Kind::lane, first};
    return Wait{Wait::Kind::lease, first, unit().leases[held].actor.get()};
  }
  size_t leases_held() const override { return leases_held_.load(relaxed); }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  bool is_cancelled() const override {
    return next_ <= unit().commit_start && step().is_cancelled();
  }

  void withdrawn() override {
    step().cut_short();
    release_leases();
    finished();
  }

  void granted() override {
    if (leases_held() < unit().leases.size()) {
      leases_held_.store(leases_held() + 1, relaxed);
      request();
    } else {
      step().dispatch(*this, is_on_team_lane());
    }
  }

  void request() {
    for (size_t held = leases_held(); held < unit().leases.size();
         leases_held_.store(++held, relaxed)) {
      const Lease& lease = unit().leases[held];
      has_joined_[held] = !lease.exclusive && lease.standing->join();
      if (has_joined_[held]) continue;
      return lease.actor->send(LeaseTable::Acquire{this, lease.exclusive, step().plan().commits});
    }
    // The guess decides only what else may run meanwhile. Kernels split their work by its size.
    Device& device = step().device();
    const bool takes_all = accelerator() != nullptr || unit().uses_team->load(relaxed);
    lanes_ = takes_all ? device.resources.threads : 1;
    device.runs.fetch_add(1, std::memory_order_relaxed);
    device.actor->send(LaneScheduler::Submit{this, lanes_, !step().plan().commits});
  }

  Accelerator* accelerator() const { return step().device().resources.accelerator.get(); }

  /// A run on an accelerator holds every lane only to keep others out.
  bool is_on_team_lane() const { return lanes_ > 1 && accelerator() == nullptr; }

  bool may_keep_team() const {
    return is_on_team_lane() ||
           (step().is_on_caller() && step().device().may_lead_team(std::this_thread::get_id()));
  }

  void release_leases() {
    for (size_t i = 0; i < leases_held_; ++i) {
      const Lease& lease = unit().leases[i];
      if (!has_joined_[i] || lease.standing->leave()) lease.actor->send(LeaseTable::Release{});
    }
    leases_held_.store(0, relaxed);
  }

  /// Returns false if that failed.
  bool hand_to_accelerator(bool is_whole, std::function<void()>& completion) {
    return attempt([&] {
      std::vector<Tensor*> leaving;
      for (const uint32_t slot : unit().exports) {
        if (is_whole) leaving.push_back(&scene().slots[slot]);
      }
      completion = accelerator()->end_run(std::move(leaving));
      if (completion && !is_whole) std::exchange(completion, nullptr)();
    });
  }

  void finish_after(const std::function<void()>& completion) {
    attempt(completion);
    computing_.store(nullptr, relaxed);
    const Delivery delivery{step().system()};
    finished();
  }

  bool attempt(const std::function<void()>& action) {
    try {
      action();
      return true;
    } catch (...) {
      step().fail(Error::from_current_exception());
      return false;
    }
  }

  bool execute_in_piece(size_t end) {
    const auto start = std::chrono::steady_clock::now();
    const bool ok = execute_until(end);
    const bool was_quick = std::chrono::steady_clock::now() - start < quick_enough;
    const bool ran_all = !interpreter().take_skipped_any() && end == unit().instructions.size();
    unit().is_quick->store(ok && was_quick && ran_all && has_steady_cost_ &&
                               accelerator() == nullptr && step().batches_ops(),
                           std::memory_order_relaxed);
    // Also after a failure, since the signal to commit may be among them.
    interpreter().flush(scene());
    return ok;
  }

  bool execute_until(size_t end) {
    try {
      for (; next_ < end; ++next_) {
        computing_.store(interpreter().node_at(next_), relaxed);
        const bool cancelled = is_cancelled() || (next_ == unit().commit_start && !may_commit());
        if (!cancelled && next_ == unit().commit_start) begin_commit();
        if (cancelled || !interpreter().execute(next_, scene())) {
          step().cut_short();
          return false;
        }
      }
      return true;
    } catch (...) {
      step().fail(Error::from_current_exception());
      return false;
    }
  }

  bool may_commit() const {
    return step().exchange() == nullptr || step().exchange()->begin_commit();
  }

  /// Does all that could fail in any update before the first is applied.
  void begin_commit() {
    bool any_live = false;
    for (size_t index = next_; index < unit().instructions.size(); ++index) {
      const Instruction& update = unit().instructions[index];
      const bool is_signal = update.kind != Instruction::Kind::compute;
      if (!update.checked_before_commit || is_signal || scene().is_dead(update)) continue;
      any_live = true;
      try {
        check(index);
      } catch (...) {
        throw scene().blame(update, Error::from_current_exception());
      }
    }
    if (any_live) step().commit();
    if (Exchange* exchange = step().exchange()) {
      step().spend_all_input();
      exchange->committing(any_live);
    }
  }

  void check(size_t index) {
    const Instruction& update = unit().instructions[index];
    const Site site = interpreter().specialize(index, scene()).site;
    const std::string& op = update.node->def.op;
    if (op == "AssignVariableOp") return;
    DeviceResources& device = step().device().resources;
    if (site == Site::accelerator)
      return device.accelerator->prepare_update({&device, scene().slots, update.inputs});
    // Any copy is made now, while failing is harmless. The kernel will tell which rows it changes.
    static const Tensor no_rows{DType::int32, {0}};
    const bool by_rows = op.starts_with("ResourceSparseApply") ||
                         op.starts_with("ResourceScatter") || op == "GrowingApply";
    for (const InputBinding& input : update.inputs) {
      if (input.variable == nullptr || !input.may_write) continue;
      move_to_host(*input.variable);
      by_rows ? input.variable->rows_to_change(no_rows, device)
              : input.variable->elements_to_change(device);
    }
  }

  bool has_steady_cost_ = std::ranges::all_of(unit().instructions, has_steady_cost);
  std::atomic<size_t> leases_held_{0};
  /// For each lease, whether it is a share of the standing one.
  std::vector<bool> has_joined_ = std::vector<bool>(unit().leases.size());
  std::atomic<const Node*> computing_{nullptr};
  int lanes_ = 1;
  size_t next_ = 0;
  bool used_team_ = false;
};

}  // namespace

std::unique_ptr<Task> make_run_task(const Unit& unit, Activation& activation) {
  return std::make_unique<RunTask>(unit, activation);
}

}  // namespace actorflow
