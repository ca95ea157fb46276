#pragma once

#include "actors/step/briefs.hpp"
#include "actors/step/exchange.hpp"

namespace actorflow {

class FusedRun;
class Step;

/// Where instructions execute.
struct Scene {
  Step* step = nullptr;
  Tensor* slots = nullptr;
  /// Tells an iteration from every other in the step; 0 outside loops.
  uint64_t iteration = 0;
  /// For the placer, or for a trace.
  bool is_measured = false;

  /// That of iteration `number` of a loop that runs here.
  uint64_t inner_iteration(uint64_t number) const;

  bool is_dead(const Instruction& instruction) const {
    return std::ranges::any_of(instruction.guards,
                               [&](uint32_t slot) { return !slots[slot].has_value(); });
  }
  /// Moved, if nothing else needs it.
  Tensor take(const InputBinding& input) const {
    return input.last_use ? std::move(slots[input.slot]) : slots[input.slot];
  }
  /// Ends an instruction's turn. The outputs of a dead one stay empty.
  void retire(const Instruction& instruction, bool ran) const {
    if (ran && instruction.pulse) slots[*instruction.pulse] = instruction.token;
    for (const uint32_t slot : instruction.releases) slots[slot].reset();
  }
  /// `error`, with the node, the device and the shapes of the inputs.
  Error blame(const Instruction& instruction, const Error& error) const;
};

/// About what it takes to wake a thread, or to send a message.
inline constexpr std::chrono::microseconds quick_enough{30};

/// Empties all but the constants.
void clear_slots(const Block& block, Tensors& slots);

/// Executes the instructions of one unit, and keeps their kernels for the next time.
class Interpreter {
 public:
  explicit Interpreter(const Unit& unit);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter();

  Specialization& specialize(size_t index, const Scene& scene);
  /// Returns false if it is a loop that the step's cancellation ended. What it throws is blamed.
  bool execute(size_t index, const Scene& scene) {
    if (!outbox_.empty() || scene.is_measured) return perform_timed(index, scene);
    return briefs_[index].is_plain ? perform_plainly(index, scene) : perform(index, scene);
  }
  const Node* node_at(size_t index) { return briefs_[index].node; }
  /// Sends what its Sends have gathered. They wait for this, or for an instruction that is slow.
  void flush(const Scene& scene);
  /// Whether a kernel has used the whole thread budget since the last call.
  bool take_used_team() { return std::exchange(used_team_, false); }
  /// Likewise, whether one was passed over as dead.
  bool take_skipped_any() { return std::exchange(skipped_any_, false); }

 private:
  struct InnerLoop;

  bool perform(size_t index, const Scene& scene);
  bool perform_plainly(size_t index, const Scene& scene);
  bool perform_timed(size_t index, const Scene& scene);
  void post(const Instruction& send, const Scene& scene);
  void compute(size_t index, const Scene& scene);
  void call_kernel(size_t index, const Scene& scene, const Specialization& ready,
                   const RandomStream& random);
  bool compute_fused(size_t index, const Scene& scene);
  bool run_loop(size_t index, const Scene& scene);

  const Unit& unit_;
  Briefs briefs_;
  std::vector<SpecializationCache> caches_;
  SharedSpecializations shared_;
  std::map<size_t, std::unique_ptr<InnerLoop>> loops_;
  std::vector<std::unique_ptr<FusedRun>> fusions_;
  /// Whether the fusion that began last was computed whole.
  bool has_fused_ = false;
  /// If it is the body of a loop, how often that has been entered.
  uint64_t loop_entries_ = 0;
  bool used_team_ = false;
  bool skipped_any_ = false;
  std::vector<Parcel> outbox_;
  /// For each instruction, whether it was quick the last time that it was timed.
  std::vector<bool> was_quick_;
};

}  // namespace actorflow
