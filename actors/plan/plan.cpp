#include "actors/plan/plan.hpp"

#include "actors/plan/schedule.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

bool changes_state(const Node& node) {
  return node.effect() == Effect::writes || node.effect() == Effect::commits;
}

bool is_inert(const Node& node) {
  const bool is_handle = node.outputs.size() == 1 && node.outputs[0].dtype == DType::resource;
  return is_handle || node.def.op == "Const" || node.def.op == "NoOp";
}

class Compiler {
 public:
  Compiler(const Signature& signature, Resources& resources, const DeviceName& device,
           bool soft_placement)
      : resources_{resources}, device_{device}, soft_placement_{soft_placement} {
    plan_.signature = signature;
  }

  Plan compile() && {
    bind_feeds();
    const std::vector<const Node*> nodes = prune();
    for (const Node* node : nodes) admit(*node);
    const SchedulingRules rules{[&](Edge edge) { return feed_slots_.contains(edge); },
                                [&](const Node& node) { return kind_of(node) != Unit::Kind::run; },
                                is_inert};
    for (const ScheduledUnit& unit : schedule(nodes, rules)) plan_.units.push_back(emit(unit));
    for (const Edge fetch : plan_.signature.fetches) plan_.fetch_slots.push_back(slot_of(fetch));
    for (const Unit& unit : plan_.units) {
      for (const uint32_t successor : unit.successors) ++plan_.units[successor].predecessor_count;
    }
    plan_releases();
    return std::move(plan_);
  }

 private:
  static void require_tensor(Edge edge, std::string_view action) {
    require(edge.info().dtype != DType::resource,
            "cannot {} {}, which is a handle and not a tensor", action, edge.node->label());
  }

  void bind_feeds() {
    for (const Edge feed : plan_.signature.feeds) {
      require_tensor(feed, "feed");
      require(feed_slots_.emplace(feed, feed_slots_.size()).second, "{} is fed twice",
              feed.node->label());
    }
    plan_.initial_slots.resize(feed_slots_.size());
  }

  std::vector<const Node*> prune() const {
    std::vector<const Node*> roots;
    for (const Edge fetch : plan_.signature.fetches) {
      require_tensor(fetch, "fetch");
      if (!feed_slots_.contains(fetch)) roots.push_back(fetch.node);
    }
    for (const Node* target : plan_.signature.targets) {
      if (target->outputs.size() != 1 || !feed_slots_.contains({target, 0}))
        roots.push_back(target);
    }
    return ancestry(roots, [&](Edge edge) { return feed_slots_.contains(edge); });
  }

  /// Checks that the node can run here, and gives its outputs slots.
  void admit(const Node& node) {
    if (node.def.op == "Placeholder") {
      fail(ErrorCode::invalid_argument, "{} must be fed: the step needs its {} {} value",
           node.label(), node.outputs[0].dtype, node.outputs[0].shape);
    }
    require(soft_placement_ || DeviceName::parse(node.def.device).matches(device_),
            "{} asks for the device {}, but there is only {}. Change its device scope, or allow "
            "soft placement",
            node.label(), node.def.device, device_.to_string());
    if (!is_inert(node) && node.effect() != Effect::queue) resolve_kernel(node);
    if (node.def.op.starts_with("QueueDequeue")) receipts_.emplace(&node, plan_.receipt_count++);
    first_slots_[&node] = static_cast<uint32_t>(plan_.initial_slots.size());
    for (const ValueInfo& output : node.outputs) {
      plan_.initial_slots.push_back(node.def.op == "Const" ? output.value : Tensor{});
    }
  }

  void resolve_kernel(const Node& node) {
    const KernelDef* kernel = find_kernel(node.def.op, *device_.type);
    if (kernel == nullptr) {
      fail(ErrorCode::unimplemented, "{} has no kernel for the {}", node.label(), *device_.type);
    }
    const auto is_resource = [](Edge input) { return input.info().dtype == DType::resource; };
    require(
        kernel->factory ||
            (node.effect() != Effect::commits && std::ranges::none_of(node.inputs, is_resource)),
        "{} has an asynchronous kernel, which cannot hold a variable while it waits", node.label());
    kernels_[&node] = kernel;
  }

  Unit::Kind kind_of(const Node& node) const {
    if (node.effect() == Effect::queue) return Unit::Kind::queue_op;
    return is_inert(node) || kernels_.at(&node)->factory ? Unit::Kind::run
                                                         : Unit::Kind::async_kernel;
  }

  uint32_t slot_of(Edge edge) const {
    const auto fed = feed_slots_.find(edge);
    return fed != feed_slots_.end() ? fed->second : first_slots_.at(edge.node) + edge.port;
  }

  Unit emit(const ScheduledUnit& scheduled) {
    Unit unit{.kind = kind_of(*scheduled.nodes.front().node), .successors = scheduled.successors};
    std::map<size_t, Lease> leases;
    for (const ScheduledNode& item : scheduled.nodes) {
      if (is_inert(*item.node)) continue;
      if (item.node->effect() == Effect::commits) {
        unit.commit_start = std::min(unit.commit_start, unit.instructions.size());
        plan_.commits = true;
      }
      unit.instructions.push_back(emit(item, leases));
    }
    for (auto& ranked : leases) unit.leases.push_back(std::move(ranked.second));
    if (unit.kind == Unit::Kind::queue_op) {
      const Node* node = unit.instructions[0].node;
      unit.queue = resources_.queue(node->inputs[0].info().resource->name);
      if (receipts_.contains(node)) unit.receipt = receipts_.at(node);
      if (std::ranges::count(plan_.queues, unit.queue) == 0) plan_.queues.push_back(unit.queue);
    }
    return unit;
  }

  Instruction emit(const ScheduledNode& item, std::map<size_t, Lease>& leases) {
    const Node& node = *item.node;
    const Effect effect = node.effect();
    Instruction instruction{
        .node = &node,
        .kernel = effect == Effect::queue ? nullptr : kernels_.at(&node),
        .first_output = first_slots_.at(&node),
        .random = effect == Effect::random ? &resources_.random_site(node.def.name) : nullptr,
        .checked_before_commit = effect == Effect::commits && !item.follows_commit};
    for (const Node* wait : item.waits_followed) {
      if (receipts_.contains(wait)) instruction.spends.push_back(receipts_.at(wait));
    }
    for (const Edge input : node.inputs) {
      InputBinding binding{.slot = slot_of(input), .may_write = changes_state(node)};
      const auto& resource = input.info().resource;
      if (resource && resource->kind == ResourceInfo::Kind::variable) {
        VariableEntry& variable = resources_.variable(resource->name);
        binding.variable = &variable.cell;
        Lease& lease = leases[variable.rank];
        lease = {variable.actor, lease.exclusive || binding.may_write};
      }
      instruction.inputs.push_back(binding);
    }
    return instruction;
  }

  struct SlotUse {
    const Unit* unit = nullptr;
    Instruction* last = nullptr;
    /// It is fetched, constant, or read by units that may run at the same time.
    bool lasts_the_step = false;
  };

  void plan_releases() {
    std::vector<SlotUse> uses(plan_.initial_slots.size());
    for (const uint32_t slot : plan_.fetch_slots) uses[slot].lasts_the_step = true;
    for (Unit& unit : plan_.units) {
      for (Instruction& instruction : unit.instructions) {
        for (const InputBinding& input : instruction.inputs) {
          SlotUse& use = uses[input.slot];
          use = {&unit, &instruction,
                 use.lasts_the_step || (use.unit != nullptr && use.unit != &unit)};
        }
      }
    }
    for (Unit& unit : plan_.units) {
      for (Instruction& instruction : unit.instructions) {
        for (uint32_t port = 0; port < instruction.node->outputs.size(); ++port) {
          SlotUse& use = uses[instruction.first_output + port];
          if (use.last == nullptr) use.last = &instruction;
        }
      }
    }
    for (uint32_t slot = 0; slot < uses.size(); ++slot) {
      const SlotUse& use = uses[slot];
      if (use.last == nullptr || use.lasts_the_step || plan_.initial_slots[slot].has_value())
        continue;
      release_after(*use.last, slot);
    }
  }

  /// A slot that is two of an instruction's inputs can be given up through neither.
  static void release_after(Instruction& instruction, uint32_t slot) {
    instruction.releases.push_back(slot);
    if (std::ranges::count(instruction.inputs, slot, &InputBinding::slot) == 1) {
      std::ranges::find(instruction.inputs, slot, &InputBinding::slot)->last_use = true;
    }
  }

  Resources& resources_;
  const DeviceName& device_;
  bool soft_placement_;
  Plan plan_;
  std::map<Edge, uint32_t> feed_slots_;
  std::unordered_map<const Node*, uint32_t> first_slots_;
  std::unordered_map<const Node*, const KernelDef*> kernels_;
  std::unordered_map<const Node*, uint32_t> receipts_;
};

}  // namespace

Plan Plan::compile(const Signature& signature, Resources& resources, const DeviceName& device,
                   bool soft_placement) {
  return Compiler{signature, resources, device, soft_placement}.compile();
}

}  // namespace actorflow
