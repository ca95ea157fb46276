// From a program's nodes to blocks of instructions.
#include "actors/plan/fusion.hpp"
#include "actors/plan/invariants.hpp"
#include "actors/plan/releases.hpp"
#include "actors/plan/schedule.hpp"
#include "actors/plan/shortcuts.hpp"
#include "actors/plan/slot_reuse.hpp"
#include "actors/plan/survey.hpp"
#include "ops/building/frames.hpp"
#include "ops/placement/transfers.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

using Member = FrameLayout::Member;
using Kind = Instruction::Kind;

/// Its outputs are in their slots from the start, so that it has nothing to do when it runs.
bool is_inert(const Node& node) {
  if (node.may_be_dead || node.frame != nullptr || node.effect() == Effect::commits) return false;
  return instruction_kind(node) == Kind::constant ||
         (node.def.op == "Identity" && node.outputs[0].dtype == DType::resource);
}

/// A read that nothing orders, and so sees the value from before the step.
bool is_first_read(const Node& node) {
  const auto is_bare_handle = [](Edge input) {
    return input.node->effect() == Effect::declares && input.node->control_inputs.empty();
  };
  return node.effect() == Effect::reads && node.control_inputs.empty() &&
         std::ranges::all_of(node.inputs, is_bare_handle);
}

bool changes_list(const Node& node) {
  const auto is_list = [](const ValueInfo& info) { return info.dtype == DType::variant; };
  return !node.inputs.empty() && is_list(node.inputs[0].info()) &&
         std::ranges::any_of(node.outputs, is_list) && node.def.op != "ZerosLike" &&
         instruction_kind(node) == Kind::compute;
}

bool follows_remote_commit(const Node* node) {
  return node->def.attrs.contains(transfer::follows_commit);
}

template <class Actor>
void drop_repeats(std::vector<std::shared_ptr<Actor>>& actors) {
  std::ranges::sort(actors);
  actors.erase(std::unique(actors.begin(), actors.end()), actors.end());
}

/// What all the blocks of a plan share.
struct Context {
  Plan& plan;
  const Survey& survey;
  Resources& resources;
  bool fuses;
  bool has_accelerator;
  Tensor token = Tensor::scalar(true);
};

class BlockCompiler {
 public:
  BlockCompiler(Context& context, const Frame* frame)
      : context_{context}, survey_{context.survey}, frame_{frame} {}

  Block compile_root(const Program& program) && {
    for (const Output& feed : program.feeds) add_slot(edge_of(feed));
    compile_members();
    for (const Output& fetch : program.fetches) kept_.push_back(slots_.at(edge_of(fetch)));
    context_.plan.fetch_slots = kept_;
    std::vector<uint32_t> wanted = kept_;
    for (const Operation& target : program.targets) {
      const auto result = slots_.find({&GraphAccess::node(target), 0});
      if (result != slots_.end()) wanted.push_back(result->second);
    }
    finish_block(wanted);
    if (context_.has_accelerator) plan_exports(block_, kept_);
    return std::move(block_);
  }

  std::unique_ptr<Loop> compile_loop() && {
    loop_ = std::make_unique<Loop>();
    loop_->parallel_iterations = frame_->parallel_iterations;
    for (const Edge input : inputs_of(frame_)) {
      const bool first_only = input.node->def.op == "Enter" && !is_constant_enter(*input.node) &&
                              input.node->output_frame == frame_;
      const uint32_t slot = add_slot(input);
      loop_->lasting.push_back(!first_only);
      if (!first_only) kept_.push_back(slot);
    }
    add_carries();
    compile_members();
    for (const auto& [next, index] : carries_) {
      kept_.push_back(loop_->carries[index].from = slots_.at({next, 0}));
    }
    for (const Edge output : outputs_of(frame_)) {
      loop_->exits.push_back(kept_.emplace_back(slots_.at(output)));
    }
    finish_block(kept_);
    if (context_.has_accelerator) plan_exports(block_, {});
    loop_->body = std::move(block_);
    return std::move(loop_);
  }

 private:
  /// What is scheduled: a member, or else the arrival of a carry.
  struct Item {
    Member member{};
    uint32_t carry = 0;
    /// For a Recv, the others of its bundle.
    std::vector<const Node*> bundled{};

    bool is_arrival() const { return member.node == nullptr && member.loop == nullptr; }
  };

  void finish_block(std::span<const uint32_t> wanted) {
    if (context_.fuses) take_shortcuts(block_, wanted);
    if (context_.fuses) std::ranges::for_each(block_.units, gather_fusions);
    plan_releases(block_, kept_);
    if (context_.fuses) std::ranges::for_each(block_.units, describe_fusions);
    reuse_slots(block_);
  }

  uint32_t new_slot(Tensor initial = {}) {
    block_.initial_slots.push_back(std::move(initial));
    return static_cast<uint32_t>(block_.initial_slots.size() - 1);
  }
  uint32_t add_slot(Edge edge, Tensor initial = {}) {
    return slots_[edge] = new_slot(std::move(initial));
  }

  bool has_slot(Edge edge) const { return edge.port != control_port || survey_.pulses(*edge.node); }

  std::vector<Edge> inputs_of(const Frame* loop) const {
    std::vector<Edge> edges = survey_.layout()[loop].captures;
    std::erase_if(edges, [&](Edge edge) { return !has_slot(edge); });
    return edges;
  }

  std::vector<Edge> outputs_of(const Frame* loop) const {
    std::vector<Edge> edges;
    for (const Node* exit : survey_.layout()[loop].exits) {
      edges.push_back({exit, 0});
      if (survey_.pulses(*exit)) edges.push_back({exit, control_port});
    }
    return edges;
  }

  Tensor token_of(const Node& node) const {
    return node.def.op == "Const" ? node.outputs[0].value : context_.token;
  }

  void add_carries() {
    const bool waits = survey_.conduct({.loop = frame_}).waits;
    for (const Node* merge : survey_.layout()[frame_].merges) {
      const auto index = static_cast<uint32_t>(loop_->carries.size());
      if (!carries_.emplace(merge->back_edge, index).second) continue;
      loop_->carries.push_back({.to = new_slot()});
      if (!waits) continue;
      items_.push_back({.carry = index});
      work_.push_back({.waits = true});
    }
  }

  void compile_members() {
    for (const Member member : survey_.layout()[frame_].members) {
      if (member.loop != nullptr) {
        add_loop(member.loop);
      } else if (!slots_.contains({member.node, 0})) {  // A feed has its slot already.
        add_node(*member.node);
      }
    }
    for (const ScheduledUnit& unit : schedule(work_)) block_.units.push_back(emit(unit));
    for (const Unit& unit : block_.units) {
      for (const uint32_t successor : unit.successors) ++block_.units[successor].predecessor_count;
    }
  }

  Work& add_work(Member member, std::span<const Edge> dependencies) {
    const Survey::Conduct conduct = survey_.conduct(member);
    Work work{.effect = conduct.effect, .waits = conduct.waits};
    for (const auto& used : conduct.variables) work.variables.push_back(used.first->name);
    for (const Edge edge : dependencies) {
      const auto producer = producers_.find(edge.node);
      if (producer != producers_.end()) work.inputs.push_back(producer->second);
    }
    items_.push_back({member});
    return work_.emplace_back(std::move(work));
  }

  void add_loop(const Frame* loop) {
    Work& work = add_work({.loop = loop}, survey_.layout()[loop].captures);
    work.follows_commit = std::ranges::any_of(survey_.layout()[loop].exits, follows_remote_commit);
    for (const Edge output : outputs_of(loop)) {
      add_slot(output);
      producers_[output.node] = work_.size() - 1;
    }
  }

  /// Returns false if the node must be a wait of its own.
  bool join_bundle(const Node& node) {
    const auto* bundle = node.def.attrs.find<int64_t>(transfer::bundle);
    if (bundle == nullptr || instruction_kind(node) != Kind::receive) return false;
    const auto [first, is_first] = bundles_.emplace(*bundle, items_.size());
    if (is_first) return false;
    items_[first->second].bundled.push_back(&node);
    producers_[&node] = first->second;
    add_slot({&node, 0});
    return true;
  }

  void add_node(const Node& node) {
    if (join_bundle(node)) return;
    Work& work = add_work({&node}, dependencies(node));
    work.is_urgent = instruction_kind(node) == Kind::send;
    work.follows_commit = instruction_kind(node) == Kind::receive && follows_remote_commit(&node);
    work.inert = is_inert(node);
    work.changes_input = changes_list(node);
    work.first_read = is_first_read(node) && frame_ == nullptr;
    // The next iteration may be waiting for it, so nothing that it needs is to be put off.
    if (node.def.op == "NextIteration") work.effect = Effect::writes;
    if (node.merges_loop && items_[0].is_arrival())
      work.inputs.push_back(carries_.at(node.back_edge));
    producers_[&node] = work_.size() - 1;
    for (int port = 0; port < std::ssize(node.outputs); ++port) {
      add_slot({&node, port}, work.inert ? token_of(node) : Tensor{});
    }
    if (survey_.pulses(node)) add_slot({&node, control_port});
    if (node.def.op.starts_with("QueueDequeue") && frame_ == nullptr) {
      receipts_.emplace(work_.size() - 1, context_.plan.receipt_count++);
    }
  }

  Unit emit(const ScheduledUnit& scheduled) {
    Unit unit{.successors = scheduled.successors};
    std::map<size_t, Lease> leases;
    for (const ScheduledWork& entry : scheduled.work) {
      const Member member = items_[entry.index].member;
      if (items_[entry.index].is_arrival()) {
        loop_->carries[items_[entry.index].carry].arrival = block_.units.size();
        unit.kind = Unit::Kind::arrival;
      } else if (!work_[entry.index].inert) {
        emit(entry, unit);
        if (!scheduled.waits) add_leases(member, leases);
      }
    }
    for (auto& ranked : leases) {
      context_.plan.variables.push_back(ranked.second.actor);
      unit.leases.push_back(std::move(ranked.second));
    }
    return unit;
  }

  void add_leases(Member member, std::map<size_t, Lease>& leases) const {
    for (const auto& [info, writes] : survey_.conduct(member).variables) {
      const VariableEntry& variable = context_.resources.variable(*info);
      Lease& lease = leases[variable.rank];
      lease = {variable.actor, lease.exclusive || writes, variable.standing};
    }
  }

  void emit(const ScheduledWork& entry, Unit& unit) {
    const Work& work = work_[entry.index];
    const Member member = items_[entry.index].member;
    Instruction instruction = member.loop != nullptr ? emit(member.loop) : emit(*member.node);
    const bool spends =
        instruction.kind != Kind::send || member.node->def.attrs.contains(transfer::spends);
    for (const size_t wait : entry.waits_followed) {
      if (spends && receipts_.contains(wait)) instruction.spends.push_back(receipts_.at(wait));
    }
    if (work.effect == Effect::commits) {
      instruction.checked_before_commit = !entry.follows_commit;
      unit.commit_start = std::min(unit.commit_start, unit.instructions.size());
      context_.plan.commits = true;
    }
    if (work.waits)
      unit.kind = member.loop != nullptr ? Unit::Kind::loop : Unit::Kind::async_kernel;
    if (instruction.kind == Kind::receive) unit.kind = Unit::Kind::receive;
    if (work.effect == Effect::queue) bind_queue(entry.index, unit);
    if (carries_.contains(member.node)) unit.carries.push_back(carries_.at(member.node));
    unit.instructions.push_back(std::move(instruction));
    for (const Node* other : items_[entry.index].bundled) unit.instructions.push_back(emit(*other));
  }

  void bind_queue(size_t index, Unit& unit) {
    const ResourceInfo& queue = *items_[index].member.node->inputs[0].info().resource;
    unit.kind = Unit::Kind::queue_op;
    unit.queue = context_.resources.queue(queue);
    if (receipts_.contains(index)) unit.receipt = receipts_.at(index);
    context_.plan.queues.push_back(unit.queue);
    if (queue.kind == ResourceInfo::Kind::mutex) context_.plan.mutexes.push_back(unit.queue);
  }

  Instruction emit(const Frame* loop) {
    const std::vector<Edge> outputs = outputs_of(loop);
    Instruction instruction{.kind = Kind::loop,
                            .node = survey_.layout()[loop].exits.at(0),
                            .first_output = slots_.at(outputs[0]),
                            .output_count = static_cast<uint32_t>(outputs.size()),
                            .loop = BlockCompiler{context_, loop}.compile_loop()};
    for (const Edge input : inputs_of(loop)) instruction.inputs.push_back({slots_.at(input)});
    return instruction;
  }

  Instruction emit(const Node& node) {
    Instruction instruction{.kind = instruction_kind(node),
                            .site = survey_.sites()[node],
                            .node = &node,
                            .kernel = survey_.kernel(node),
                            .first_output = node.outputs.empty() ? 0 : slots_.at({&node, 0}),
                            .output_count = static_cast<uint32_t>(node.outputs.size()),
                            .token = token_of(node)};
    if (survey_.pulses(node)) instruction.pulse = slots_.at({&node, control_port});
    if (node.effect() == Effect::random) {
      instruction.random = &context_.resources.random_site(node.def.name);
      instruction.random_key = random_key(context_.resources.seed(), node.def, node.def.name);
    }
    if (instruction.kind == Kind::send || instruction.kind == Kind::receive) {
      instruction.channel = node.def.attrs.get<int64_t>(transfer::channel);
      instruction.destination = node.def.attrs.get_or<int64_t>(transfer::destination, 0);
    }
    for (const Edge input : node.inputs) instruction.inputs.push_back(bind(node, input));
    if (node.merges_loop) {
      instruction.inputs.push_back({loop_->carries[carries_.at(node.back_edge)].to});
    }
    for (const Edge edge : dependencies(node)) {
      const bool may_be_dead = edge.port == control_port ? has_slot(edge) : edge.node->gives_dead();
      if (may_be_dead && !node.op->traits.takes_dead) instruction.guards.push_back(slots_.at(edge));
    }
    return instruction;
  }

  InputBinding bind(const Node& node, Edge input) const {
    InputBinding binding{
        .slot = slots_.at(input),
        .may_write = node.effect() == Effect::writes || node.effect() == Effect::commits};
    const auto& resource = input.info().resource;
    // A handle that is only passed on may be that of another task's variable.
    if (resource && resource->kind == ResourceInfo::Kind::variable &&
        instruction_kind(node) == Kind::compute) {
      binding.variable = &context_.resources.variable(*resource).cell;
    }
    binding.is_invariant = frame_ != nullptr && context_.fuses &&
                           node.def.op.find("MatMul") != std::string::npos &&
                           is_invariant(input, frame_, survey_);
    binding.is_constant = context_.has_accelerator && is_constant(input);
    return binding;
  }

  Context& context_;
  const Survey& survey_;
  const Frame* frame_;
  Block block_;
  std::unique_ptr<Loop> loop_;
  std::map<Edge, uint32_t> slots_;
  std::vector<uint32_t> kept_;
  /// By `NextIteration`. Their arrivals, if any, are the first items.
  std::unordered_map<const Node*, uint32_t> carries_;

  std::vector<Item> items_;
  /// For each item.
  std::vector<Work> work_;
  std::unordered_map<const Node*, size_t> producers_;
  std::unordered_map<size_t, uint32_t> receipts_;
  /// The item of each bundle's first Recv.
  std::unordered_map<int64_t, size_t> bundles_;
};

}  // namespace

Plan Plan::compile(const Signature& signature, const Program& program, Resources& resources,
                   const PlanOptions& options) {
  const Survey survey{program, options};
  Plan plan{signature, program.graph};
  Context context{plan, survey, resources, options.fuses && options.batch_ops,
                  options.accelerator != nullptr};
  plan.root = BlockCompiler{context, nullptr}.compile_root(program);
  drop_repeats(plan.variables);
  drop_repeats(plan.queues);
  drop_repeats(plan.mutexes);
  return plan;
}

}  // namespace actorflow
