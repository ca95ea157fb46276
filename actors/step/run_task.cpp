// A run: it leases its variables one by one, asks the device for lanes, and executes its ops.
#include "actors/step/step.hpp"
#include "kernels/team.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

class RunTask final : public Task, Applicant {
 public:
  RunTask(const Unit& unit, std::atomic<bool>& uses_team) : Task{unit}, uses_team_{uses_team} {}

  void start() override {
    leases_held_ = 0;
    next_ = 0;
    used_team_ = false;
    request();
  }

  void execute() override {
    const RuntimeThread mark;
    const size_t count = unit().instructions.size();
    const bool ok = execute_until(step().batches_ops() ? count : next_ + 1);
    Device& device = step().device();
    if (used_team_ && !may_keep_team()) dismiss_team();

    const Delivery delivery{step().system()};
    device.actor->send(LaneScheduler::Finished{lanes_});
    if (ok && next_ < count) return request();
    if (ok) uses_team_.store(used_team_, std::memory_order_relaxed);
    finish();
  }

 private:
  bool is_cancelled() const override {
    return next_ <= unit().commit_start && step().is_cancelled();
  }

  void withdrawn() override {
    step().cut_short();
    finish();
  }

  void granted() override {
    if (leases_held_ < unit().leases.size()) {
      ++leases_held_;
      request();
    } else {
      step().dispatch(*this, lanes_ > 1);
    }
  }

  void request() {
    if (leases_held_ < unit().leases.size()) {
      const Lease& lease = unit().leases[leases_held_];
      return lease.actor->send(LeaseTable::Acquire{this, lease.exclusive, step().plan().commits});
    }
    // The guess decides only what else may run meanwhile. Kernels split their work by its size.
    Device& device = step().device();
    lanes_ = uses_team_.load(std::memory_order_relaxed) ? device.resources.threads : 1;
    device.runs.fetch_add(1, std::memory_order_relaxed);
    device.actor->send(LaneScheduler::Submit{this, lanes_, !step().plan().commits});
  }

  bool may_keep_team() const {
    return lanes_ > 1 ||
           (step().is_on_caller() && step().device().may_lead_team(std::this_thread::get_id()));
  }

  void finish() {
    for (size_t i = 0; i < leases_held_; ++i) unit().leases[i].actor->send(LeaseTable::Release{});
    step().finished(*this);
  }

  bool execute_until(size_t end) {
    try {
      for (; next_ < end; ++next_) {
        if (is_cancelled()) {
          step().cut_short();
          return false;
        }
        if (next_ == unit().commit_start) begin_commit();
        current_ = next_;
        execute_current();
      }
      return true;
    } catch (...) {
      step().fail(blame(current_, Error::from_current_exception()));
      return false;
    }
  }

  /// Does all that could fail in any update before the first is applied.
  void begin_commit() {
    for (current_ = next_; current_ < unit().instructions.size(); ++current_) {
      const Instruction& instruction = unit().instructions[current_];
      if (!instruction.checked_before_commit) continue;
      specialize(current_);
      if (instruction.node->def.op == "AssignVariableOp") continue;
      for (const InputBinding& input : instruction.inputs) {
        if (input.variable != nullptr)
          input.variable->elements_to_change(step().device().resources);
      }
    }
    step().commit();
  }

  void execute_current() {
    const Instruction& instruction = unit().instructions[current_];
    Tensor* slots = step().slots();
    const Specialization& ready = specialize(current_);
    detail::Invocation invocation{&step().device().resources, slots, instruction.inputs,
                                  slots + instruction.first_output, ready.outputs};
    if (instruction.random != nullptr) invocation.random = step().draw_from(*instruction.random);
    KernelContext context{invocation};
    ready.kernel(context);
    used_team_ = used_team_ || invocation.used_team;
    for (size_t port = 0; port < ready.outputs.size(); ++port) {
      require(invocation.outputs[port].has_value(), "its kernel did not set output {}", port);
    }
    step().spend_input(instruction);
    for (const uint32_t slot : instruction.releases) slots[slot].reset();
  }

  /// Whether this unit used every thread the last time that any step ran it.
  std::atomic<bool>& uses_team_;
  size_t leases_held_ = 0;
  int lanes_ = 1;
  size_t next_ = 0;
  /// The instruction to blame for a failure.
  size_t current_ = 0;
  bool used_team_ = false;
};

}  // namespace

std::unique_ptr<Task> make_run_task(const Unit& unit, std::atomic<bool>& uses_team) {
  return std::make_unique<RunTask>(unit, uses_team);
}

}  // namespace actorflow
