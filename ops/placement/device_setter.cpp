// TensorFlow's replica_device_setter.
#include <actorflow/placement.hpp>

#include <cmath>

#include "ops/placement/scopes.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// Those of TensorFlow's that hold a variable or a table.
std::vector<std::string> standard_ps_ops() {
  return {"MutableDenseHashTable",
          "MutableDenseHashTableV2",
          "MutableHashTable",
          "MutableHashTableOfTensors",
          "MutableHashTableOfTensorsV2",
          "MutableHashTableV2",
          "VarHandleOp",
          "Variable",
          "VariableV2"};
}

/// An unknown size counts as 1.
double declared_bytes(const NodeDef& def) {
  const auto* dtype = def.attrs.find<DType>("dtype");
  const auto* shape = def.attrs.find<Shape>("shape");
  if (dtype == nullptr || shape == nullptr) return 1;
  auto bytes = static_cast<double>(size_of(*dtype));
  for (const int64_t size : *shape) bytes *= std::abs(static_cast<double>(size));
  return bytes;
}

struct ReplicaDeviceChooser {
  int ps_tasks;
  DeviceName ps_device;
  DeviceName worker_device;
  bool merge_devices;
  std::vector<std::string> ps_ops;
  PsStrategy strategy;

  DeviceName operator()(const NodeDef& def) const {
    DeviceName own = DeviceName::parse(def.device);
    if (!merge_devices && !def.device.empty()) return own;
    if (ps_device == DeviceName{} || std::ranges::count(ps_ops, def.op) == 0) {
      return worker_device.overridden_by(own);
    }
    DeviceName server = ps_device;
    // A variable that names its own task takes its turn all the same, unless it names another job.
    if (server.job && (!own.job || own.job == server.job)) {
      const int task = strategy(def, ps_tasks);
      require(task >= 0 && task < ps_tasks, "the ps_strategy chose task {} of {}", task, ps_tasks);
      server.task = task;
    }
    return server.overridden_by(own);
  }
};

}  // namespace

PsStrategy round_robin() {
  return [turns = std::make_shared<int64_t>()](const NodeDef&, int ps_tasks) {
    require(ps_tasks > 0, "there is no server to choose");
    return static_cast<int>((*turns)++ % ps_tasks);
  };
}

PsStrategy balance_bytes() {
  return [loads = std::make_shared<std::vector<double>>()](const NodeDef& def, int ps_tasks) {
    require(ps_tasks > 0, "there is no server to choose");
    loads->resize(ps_tasks);
    const auto least = std::ranges::min_element(*loads);
    *least += declared_bytes(def);
    return static_cast<int>(least - loads->begin());
  };
}

Graph::Scope replica_device_setter(const Graph& graph, const DeviceSetterOptions& options) {
  require(options.ps_tasks >= 0, "ps_tasks cannot be {}", options.ps_tasks);
  ReplicaDeviceChooser chooser{options.ps_tasks,
                               DeviceName::parse(options.ps_device),
                               DeviceName::parse(options.worker_device),
                               options.merge_devices,
                               options.ps_ops.value_or(standard_ps_ops()),
                               options.ps_strategy ? options.ps_strategy : round_robin()};
  Scopes scopes = current_scopes(graph);
  if (options.cluster) {
    chooser.ps_tasks = options.cluster->count(chooser.ps_device.job.value_or(""));
    scopes.cluster = std::make_shared<const ClusterSpec>(*options.cluster);
  }
  if (chooser.ps_tasks > 0) scopes = with_device_function(std::move(scopes), std::move(chooser));
  return enter_scopes(graph, std::move(scopes));
}

}  // namespace actorflow
