// A step, compiled: integer slots, resolved kernels and actors, and dependency counts. A slot with
// no value, once its producer has had its turn, is a dead tensor.
#pragma once

#include <actorflow/passes.hpp>

#include "actors/state/resources.hpp"
#include "kernels/kernel_registry.hpp"

namespace actorflow {

/// What a caller asks of a step.
struct Signature {
  std::vector<Edge> feeds;
  std::vector<Edge> fetches;
  std::vector<const Node*> targets;

  auto operator<=>(const Signature&) const = default;
};

struct Loop;

/// Consecutive instructions that can be computed in one pass over their elements, with the same
/// bits. Each can still be run by itself.
struct Fusion {
  /// One for each output of each instruction.
  struct Part {
    /// Counted through `inputs`, and then the results of the parts.
    std::vector<uint32_t> operands;
    uint32_t slot = 0;
    /// Whether anything else needs its result.
    bool is_kept = false;
  };

  std::vector<Part> parts;
  /// Those of the first part come first, in its order.
  std::vector<InputBinding> inputs;
  /// What the parts' guards ask of slots that they do not fill.
  std::vector<uint32_t> guards;
};

struct Instruction {
  /// All but the first only route values, which the executor does by itself on any device.
  enum class Kind {
    compute,  ///< By a kernel, or by a queue's actor.
    constant,
    forward,  ///< Each output is the matching input.
    branch,
    merge,
    loop,
    send,
    receive,
  };

  Kind kind = Kind::compute;
  Site site = Site::host;
  /// For a loop, one of its nodes.
  const Node* node = nullptr;
  const KernelDef* kernel = nullptr;
  std::vector<InputBinding> inputs;
  /// Its outputs have consecutive slots.
  uint32_t first_output = 0;
  uint32_t output_count = 0;
  /// It is dead if any of these slots is.
  std::vector<uint32_t> guards;
  /// Where it puts `token` when it has run, for the control edges from a node that may be dead.
  std::optional<uint32_t> pulse;
  /// A constant's value; otherwise, what stands for a handle or a pulse.
  Tensor token;
  /// The slots that nothing needs once it has run.
  std::vector<uint32_t> releases;

  RandomSite* random = nullptr;
  uint64_t random_key = 0;
  std::unique_ptr<const Loop> loop;
  /// For a Send and a Recv, and the device that a Send is for.
  uint64_t channel = 0;
  size_t destination = 0;
  /// An update whose inputs are ready before the commit begins, and so can be checked then.
  bool checked_before_commit = false;
  /// If it makes a lasting change: the receipts of the dequeues that it follows, whose elements
  /// then cannot go back.
  std::vector<uint32_t> spends;
  /// If it is the first of a fusion.
  std::unique_ptr<const Fusion> fusion;
  /// Whether it is one of the others.
  bool is_fused = false;
};

struct Lease {
  std::shared_ptr<VariableActor> actor;
  bool exclusive = false;
  std::shared_ptr<StandingLease> standing{};
};

/// What travels as one message.
struct Unit {
  enum class Kind {
    run,
    queue_op,
    async_kernel,
    /// One Recv, or a bundle of them.
    receive,
    /// A loop that waits. Any other is an instruction of a run.
    loop,
    /// In such a loop's body, the coming of a value from the iteration before.
    arrival,
  };

  Kind kind = Kind::run;
  std::vector<Instruction> instructions;
  /// In the order in which to take them.
  std::vector<Lease> leases;
  /// The first instruction of the commit, past which the run cannot be cancelled.
  size_t commit_start = SIZE_MAX;
  std::shared_ptr<QueueActor> queue;
  /// For a dequeue outside loops: which of the step's receipts stands for its elements.
  std::optional<uint32_t> receipt;
  /// Which of its loop's carries it gives.
  std::vector<uint32_t> carries;
  /// On a device with an accelerator: the slots that a run fills and that the host then needs.
  std::vector<uint32_t> exports;
  std::vector<uint32_t> successors;
  uint32_t predecessor_count = 0;
  /// Whether it used every thread the last time that any step ran it.
  std::unique_ptr<std::atomic<bool>> uses_team = std::make_unique<std::atomic<bool>>(false);
  /// In a piece: whether it took less time than waking a thread does, the last time.
  std::unique_ptr<std::atomic<bool>> is_quick = std::make_unique<std::atomic<bool>>(false);
};

/// The units of a step, or of one iteration of a loop.
struct Block {
  std::vector<Unit> units;
  /// What the slots hold as it begins: constants. Its inputs go in the first ones.
  Tensors initial_slots;
  /// The slots that may be filled while it runs, and so are cleared after it.
  std::vector<uint32_t> filled_slots;
};

/// Input `i` of its instruction goes to slot `i` of the body. It goes on while a carry is live.
struct Loop {
  /// A value that goes from each iteration to the next.
  struct Carry {
    uint32_t from = 0;
    uint32_t to = 0;
    /// The unit of kind `arrival`, in a loop that waits.
    uint32_t arrival = 0;
  };

  /// One run at most, unless the loop waits.
  Block body;
  /// Whether each input is for every iteration, and not for the first alone.
  std::vector<bool> lasting;
  std::vector<Carry> carries;
  /// The slot of the body that gives each output, in whichever iteration it is live.
  std::vector<uint32_t> exits;
  int64_t parallel_iterations = 1;
};

struct PlanOptions {
  DeviceName device;
  bool soft_placement = false;
  /// If false, every loop is run as one that waits.
  bool batch_ops = true;
  /// Whether the program is one device's piece of a step, and so may send and receive.
  bool is_piece = false;
  bool fuses = false;
  const Accelerator* accelerator = nullptr;
};

struct Plan {
  /// `program` is `signature`, pruned. Throws if a needed placeholder is not fed, or a node has no
  /// kernel or cannot be placed.
  static Plan compile(const Signature& signature, const Program& program, Resources& resources,
                      const PlanOptions& options);

  Signature signature;
  /// Owns the nodes.
  Graph graph;
  Block root;
  std::vector<uint32_t> fetch_slots;
  /// Whether it is a training step.
  bool commits = false;
  /// The actors that it may wait on.
  std::vector<std::shared_ptr<VariableActor>> variables;
  std::vector<std::shared_ptr<QueueActor>> queues;
  /// Also among the queues.
  std::vector<std::shared_ptr<QueueActor>> mutexes;
  size_t receipt_count = 0;
};

}  // namespace actorflow
