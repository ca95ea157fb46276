#include "ops/placement/partition.hpp"

#include "ops/building/stand_ins.hpp"
#include "ops/families/families.hpp"
#include "ops/frame_layout.hpp"
#include "ops/passes/rewriter.hpp"
#include "ops/placement/partition_phases.hpp"
#include "ops/placement/partition_pieces.hpp"
#include "ops/placement/partition_timing.hpp"
#include "ops/placement/transfers.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

bool is_constant(const Node* node) { return node->def.op == "Const"; }

/// Whether each device that uses it gets its own, in place of its outputs.
bool is_copied(const Node& node) {
  const std::string& op = node.def.op;
  if (is_constant(&node)) return std::ranges::none_of(node.control_inputs, is_constant);
  return op == "Enter" || op == "NextIteration" || op == "Placeholder" ||
         node.effect() == Effect::declares;
}

/// Nothing has to happen before it, so all of a device's are ready together.
bool is_plain_read(const Node& node) {
  const auto is_bare_handle = [](Edge input) {
    return input.node->effect() == Effect::declares && input.node->control_inputs.empty();
  };
  return node.effect() == Effect::reads && node.control_inputs.empty() &&
         std::ranges::all_of(node.inputs, is_bare_handle);
}

bool may_wait(const Node& node) {
  return node.effect() == Effect::queue || node.frame != nullptr || node.op->traits.uses_files ||
         !is_built_in(*node.op);
}

/// A group is replaced by its members, which then need not tell anyone that they have run.
std::vector<const Node*> targets_of(const Program& program) {
  std::vector<const Node*> open;
  for (const Operation& target : program.targets) open.push_back(&GraphAccess::node(target));
  std::unordered_set<const Node*> seen;
  std::vector<const Node*> targets;
  while (!open.empty()) {
    const Node* node = open.back();
    open.pop_back();
    if (!seen.insert(node).second) continue;
    if (node->def.op != "NoOp") targets.push_back(node);
    if (node->def.op == "NoOp")
      open.insert(open.end(), node->control_inputs.begin(), node->control_inputs.end());
  }
  return as_set(std::move(targets));
}

class Partitioner {
 public:
  Partitioner(const Program& program, const DeviceOfNode& device_of,
              const PartitionOptions& options)
      : program_{program},
        device_of_{device_of},
        options_{options},
        nodes_{nodes_to_place(program)},
        phases_{nodes_} {
    for (size_t i = 0; i < program.feeds.size(); ++i) feeds_[edge_of(program.feeds[i]).node] = i;
    for (const Node* node : nodes_) survey(*node);
    // On one device these iterations would not overlap, and here their order would show. Only in a
    // training step do random nodes draw by the iteration's number.
    for (const auto& [loop, shared] : loops_) {
      if (is_shared(loop) && (shared.writes || (shared.draws && updating_.empty())))
        writer_.keep_in_order(loop);
    }
  }

  Partition run() && {
    for (const Node* node : nodes_) {
      if (!is_copied(*node)) write(*node, device_of_.at(node));
    }
    for (size_t i = 0; i < program_.fetches.size(); ++i) {
      const Edge edge = edge_of(program_.fetches[i]);
      const size_t device = device_of_.at(edge.node);
      const std::string name = reach(edge, device).to_string();
      writer_.piece(device).fetches.push_back(static_cast<int64_t>(i));
      writer_.piece(device).fetch_names.push_back(name);
    }
    for (const Node* target : targets_of(program_)) {
      const size_t device = device_of_.at(target);
      const std::string name = reach({target, control_port}, device).node;
      writer_.piece(device).targets.push_back(name);
    }
    drive_loops();
    if (!updating_.empty()) {
      dequeuing_.insert(late_.begin(), late_.end());
      writer_.agree_on_commit(*updating_.begin(), dequeuing_);
    }
    return {std::move(writer_).finish(),
            updating_.empty() ? std::nullopt : std::optional{*updating_.begin()}, late_,
            waits_after_commit_};
  }

 private:
  struct SharedLoop {
    const Node* condition = nullptr;
    std::set<size_t> devices;
    bool writes = false;
    bool draws = false;
  };
  using EdgeOnDevice = std::pair<Edge, size_t>;

  void survey(const Node& node) {
    if (node.effect() == Effect::declares) declarations_[node.outputs[0].resource->name] = &node;
    if (is_copied(node)) return entered_.insert(node.inputs.begin(), node.inputs.end());
    const size_t device = device_of_.at(&node);
    for (const Edge input : node.inputs) users_[{input, device}].push_back(&node);
    for (const Frame* loop = node.frame; loop != nullptr; loop = loop->parent) {
      if (loops_[loop].devices.empty()) loop_order_.push_back(loop);
      loops_[loop].devices.insert(device);
      loops_[loop].writes |= node.effect() == Effect::writes || node.effect() == Effect::commits;
      loops_[loop].draws |= node.effect() == Effect::random;
    }
    if (node.def.op == "LoopCond" && node.frame != nullptr) loops_[node.frame].condition = &node;
    if (phases_.is_late(node)) {
      late_.insert(device);
      waits_after_commit_ = waits_after_commit_ || may_wait(node);
    }
    if (CommitPhases::commits(node)) updating_.insert(device);
    if (node.def.op.starts_with("QueueDequeue") && node.frame == nullptr) dequeuing_.insert(device);
  }

  bool is_shared(const Frame* loop) const {
    const auto found = loops_.find(loop);
    return found != loops_.end() && found->second.devices.size() > 1;
  }
  Moment moment_of(const Node& node) const { return {node.output_frame, phases_.is_late(node)}; }

  void write(const Node& node, size_t device) {
    NodeDef def = node.def;
    for (size_t i = 0; i < node.inputs.size(); ++i) def.inputs[i] = reach(node.inputs[i], device);
    def.control_inputs.clear();
    for (const Node* control : node.control_inputs) {
      def.control_inputs.push_back(reach({control, control_port}, device).node);
    }
    if (def.op == "Enter")
      def.attrs.set("parallel_iterations", writer_.parallel_iterations(node.output_frame));
    // No device may begin an iteration that the others do not.
    if (def.op == "NextIteration" && is_shared(node.frame))
      def.control_inputs.push_back(writer_.pivot(device, node.frame));
    writer_.add(device, std::move(def), moment_of(node));
    if (const Node* next = node.back_edge) reach({next, 0}, device);
    if (const auto feed = feeds_.find(&node); feed != feeds_.end()) {
      writer_.piece(device).feeds.push_back(static_cast<int64_t>(feed->second));
      writer_.piece(device).feed_names.push_back(node.def.name);
    }
  }

  /// What stands for an edge on a device.
  TensorName reach(Edge edge, size_t device) {
    const Node& source = *edge.node;
    if (is_copied(source) && copies_.emplace(&source, device).second) write(source, device);
    if (is_copied(source) || device_of_.at(&source) == device)
      return {source.def.name, std::max(edge.port, 0)};
    if (const auto found = received_.find({edge, device}); found != received_.end())
      return found->second;
    if (edge.port == control_port)
      return received_[{edge, device}] = {carry_pulse(source, source.def.name, device)};
    return received_[{edge, device}] =
               edge.info().resource ? carry_handle(edge, device) : carry_tensor(edge, device);
  }

  PieceWriter::Channel connect(const Node& source, const TensorName& value, const TensorType& type,
                               size_t to) {
    const size_t from = device_of_.at(&source);
    const PieceWriter::Channel channel = writer_.connect(from, to, value, type, moment_of(source));
    if (phases_.has_early_effect(source))
      writer_.def(from, channel.send).attrs.set(transfer::spends, true);
    return channel;
  }

  /// Adds a node that is part of `source`'s transfer, and returns its name.
  std::string add_beside(const Node& source, size_t device, NodeDef def) {
    def.name = writer_.fresh_name(source.def.name, def.name);
    return writer_.def(device, writer_.add(device, std::move(def), moment_of(source))).name;
  }

  /// Returns a node on `to` that is dead exactly when `control`, which is beside `source`, is.
  std::string carry_pulse(const Node& source, const std::string& control, size_t to) {
    const std::string pulse =
        add_beside(source, device_of_.at(&source),
                   {.name = "pulse",
                    .op = "Const",
                    .control_inputs = {control},
                    .attrs = {{"dtype", DType::boolean}, {"value", Tensor::scalar(true)}}});
    const size_t receive = connect(source, {pulse}, {DType::boolean, {}}, to).receive;
    return add_beside(source, to, {"ran", "Identity", {{writer_.def(to, receive).name}}});
  }

  /// What a handle names is known ahead, so only whether it is dead has to travel.
  TensorName carry_handle(Edge edge, size_t to) {
    const Node& source = *edge.node;
    const std::string given = add_beside(source, device_of_.at(&source),
                                         {"given", "Identity", {{source.def.name, edge.port}}});
    NodeDef handle = declarations_.at(edge.info().resource->name)->def;
    if (handle.attrs.get_or<std::string>("shared_name", "").empty())
      handle.attrs.set("shared_name", handle.name);
    handle.name = "handle";
    handle.control_inputs.clear();
    const std::string bare = add_beside(source, to, std::move(handle));
    return {
        add_beside(source, to, {"taken", "Identity", {{bare}}, {carry_pulse(source, given, to)}})};
  }

  bool are_apart(size_t a, size_t b) const {
    const DeviceName& first = options_.devices[a];
    const DeviceName& second = options_.devices[b];
    return first.job != second.job || first.task != second.task;
  }

  bool is_compressed(Edge edge, size_t to) {
    constexpr int64_t fewest_elements = 256;
    const ValueInfo& info = edge.info();
    const auto assigns = [](const Node* user) {
      return user->def.op == "AssignVariableOp" || user->def.op == "ResourceScatterUpdate";
    };
    return options_.compress_floats && info.dtype == DType::float32 &&
           are_apart(device_of_.at(edge.node), to) &&
           (!info.shape.is_known() || info.shape.element_count() >= fewest_elements) &&
           std::ranges::none_of(users_[{edge, to}], assigns);
  }

  /// The node on `to` that a large tensor is held back for, if any.
  const Node* held_back_for(Edge edge, size_t to) {
    constexpr double least_bytes = 4 << 20;
    const Node& source = *edge.node;
    const double bytes = options_.costs.bytes(edge);
    if (bytes < least_bytes || source.output_frame != nullptr || entered_.contains(edge) ||
        !are_apart(device_of_.at(&source), to)) {
      return nullptr;
    }
    const Node* moment =
        latest_moment_to_ask(users_[{edge, to}], bytes, device_of_, options_.costs);
    const bool helps = moment != nullptr && !phases_.is_late(*moment) &&
                       (is_plain_read(source) || source.id < moment->id);
    return helps ? moment : nullptr;
  }

  TensorName carry_tensor(Edge edge, size_t to) {
    const Node& source = *edge.node;
    const size_t from = device_of_.at(&source);
    TensorName value{source.def.name, edge.port};
    TensorType type{edge.info().dtype, edge.info().shape};
    require(type.dtype != DType::variant, "{} gives a variant, which cannot leave {}",
            source.label(), options_.devices[from].to_string());
    const auto cast = [&](size_t device, DType dtype) {
      value = {add_beside(source, device, {"cast", "Cast", {value}, {}, "", {{"DstT", dtype}}})};
      type.dtype = dtype;
    };
    const bool compressed = is_compressed(edge, to);
    if (compressed) cast(from, DType::bfloat16);
    const PieceWriter::Channel channel = connect(source, value, type, to);
    if (const Node* moment = held_back_for(edge, to)) {
      const size_t asked = writer_.signal(to, from, {moment->def.name}, {}).receive;
      writer_.def(from, channel.send).control_inputs.push_back(writer_.def(from, asked).name);
    } else if (is_plain_read(source) && options_.costs.bytes(edge) < transfer::large_bytes) {
      writer_.def(to, channel.receive).attrs.set(transfer::bundle, static_cast<int64_t>(from));
    }
    value = {writer_.def(to, channel.receive).name};
    if (compressed) cast(to, DType::float32);
    return value;
  }

  void drive_loops() {
    std::ranges::stable_sort(loop_order_, std::greater{}, &Frame::depth);
    for (const Frame* loop : loop_order_) {
      if (!is_shared(loop)) continue;
      const SharedLoop& shared = loops_.at(loop);
      require(shared.condition != nullptr,
              "the loop \"{}\" has no LoopCond, so it cannot span devices", loop->name);
      std::map<size_t, TensorName> conditions;
      for (const size_t device : shared.devices)
        conditions[device] = reach({shared.condition, 0}, device);
      writer_.drive_loop(loop, phases_.is_late(loop), device_of_.at(shared.condition), conditions);
    }
  }

  const Program& program_;
  const DeviceOfNode& device_of_;
  const PartitionOptions& options_;
  std::vector<const Node*> nodes_;
  CommitPhases phases_;
  PieceWriter writer_;

  std::unordered_map<const Node*, size_t> feeds_;
  std::unordered_map<std::string, const Node*> declarations_;
  /// Without the nodes that are copied, whose inputs are in `entered_`.
  std::map<EdgeOnDevice, std::vector<const Node*>> users_;
  std::set<Edge> entered_;
  std::unordered_map<const Frame*, SharedLoop> loops_;
  std::vector<const Frame*> loop_order_;
  std::set<size_t> updating_;
  std::set<size_t> late_;
  bool waits_after_commit_ = false;
  /// They keep their elements until the step commits, so that a failure gives them back.
  std::set<size_t> dequeuing_;

  std::set<std::pair<const Node*, size_t>> copies_;
  std::map<EdgeOnDevice, TensorName> received_;
};

}  // namespace

std::vector<const Node*> nodes_to_place(const Program& program) {
  needed_nodes(program);  // It checks the feeds, fetches and targets.
  std::vector<const Node*> roots = targets_of(program);
  for (const Output& fetch : program.fetches) roots.push_back(edge_of(fetch).node);
  std::vector<const Node*> nodes = ancestry(std::move(roots));
  require_supported(nodes);
  for (const Node* node : nodes)
    require(!transfer::is_op(node->def.op), "{} is for the runtime's own use", node->label());
  return nodes;
}

Partition partition(const Program& program, const DeviceOfNode& device_of,
                    const PartitionOptions& options) {
  return Partitioner{program, device_of, options}.run();
}

}  // namespace actorflow
