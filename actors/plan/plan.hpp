// A step, compiled: integer slots, resolved kernels and actors, and dependency counts.
#pragma once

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

struct Instruction {
  const Node* node = nullptr;
  /// Null for a queue op.
  const KernelDef* kernel = nullptr;
  std::vector<InputBinding> inputs;
  /// Its outputs have consecutive slots.
  uint32_t first_output = 0;
  /// The slots that nothing needs once it has run.
  std::vector<uint32_t> releases;
  RandomSite* random = nullptr;
  /// An update whose inputs are ready before the commit begins, and so can be checked then.
  bool checked_before_commit = false;
  /// If it makes a lasting change: the receipts of the dequeues that it follows, whose elements
  /// then cannot go back.
  std::vector<uint32_t> spends;
};

struct Lease {
  std::shared_ptr<VariableActor> actor;
  bool exclusive = false;
};

/// What travels as one message.
struct Unit {
  enum class Kind { run, queue_op, async_kernel };

  Kind kind = Kind::run;
  std::vector<Instruction> instructions;
  /// In the order in which to take them.
  std::vector<Lease> leases;
  /// The first instruction of the commit, past which the run cannot be cancelled.
  size_t commit_start = SIZE_MAX;
  std::shared_ptr<QueueActor> queue;
  /// For a dequeue: which of the step's receipts stands for its elements.
  std::optional<uint32_t> receipt;
  std::vector<uint32_t> successors;
  uint32_t predecessor_count = 0;
};

struct Plan {
  /// Throws if a needed placeholder is not fed, or a node has no kernel or cannot be placed.
  static Plan compile(const Signature& signature, Resources& resources, const DeviceName& device,
                      bool soft_placement);

  Signature signature;
  std::vector<Unit> units;
  /// What the slots hold as a step begins: constants. The feeds go in the first ones.
  Tensors initial_slots;
  std::vector<uint32_t> fetch_slots;
  /// Whether it is a training step.
  bool commits = false;
  std::vector<std::shared_ptr<QueueActor>> queues;
  size_t receipt_count = 0;
};

}  // namespace actorflow
