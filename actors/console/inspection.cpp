#include "actors/console/inspection.hpp"

#include <unistd.h>

#include <fstream>

#include "actors/state/fence.hpp"
#include "actors/state/resources.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

using namespace std::chrono_literals;
using detail::RuntimeAccess;

constexpr auto sampling_time = 200ms;

template <class Number>
Report::Cell whole(Number number) {
  return static_cast<int64_t>(number);
}

std::map<std::string, InputStats> inputs_of(const Runtime& runtime) {
  std::map<std::string, InputStats> inputs;
  RuntimeAccess::state(runtime).observatory.for_each([&](const ObservedSession& session) {
    if (session.resources == nullptr) return;
    for (const auto& named : session.resources->inputs())
      inputs[named.first] = named.second->stats();
  });
  return inputs;
}

/// For each counter of nanoseconds, the percentage of a short while that it rose by.
std::vector<double> sample_busy(const std::vector<const std::atomic<int64_t>*>& counters) {
  std::vector<double> shares;
  shares.reserve(counters.size());
  for (const auto* counter : counters) shares.push_back(static_cast<double>(*counter));
  ++ActorGauge::watchers;
  const int64_t start = nanoseconds_now();
  std::this_thread::sleep_for(sampling_time);
  const auto elapsed = static_cast<double>(nanoseconds_now() - start);
  --ActorGauge::watchers;
  for (size_t i = 0; i < shares.size(); ++i)
    shares[i] = 100 * (static_cast<double>(*counters[i]) - shares[i]) / elapsed;
  return shares;
}

Report nodes(const Runtime& runtime) {
  int64_t pages = 0;
  std::ifstream{"/proc/self/statm"} >> pages >> pages;
  const size_t devices = RuntimeAccess::state(runtime).devices.size();
  return {{"pid", "devices", "threads", "actors", "memory_bytes"},
          {{whole(getpid()), whole(devices), whole(devices * runtime.threads()),
            whole(runtime.stats().actors), pages * sysconf(_SC_PAGESIZE)}}};
}

Report devices(const Runtime& runtime) {
  const std::deque<Device>& all = RuntimeAccess::state(runtime).devices;
  std::vector<const std::atomic<int64_t>*> counters;
  counters.reserve(all.size());
  for (const Device& device : all) counters.push_back(&device.busy_nanoseconds);
  const std::vector<double> busy = sample_busy(counters);
  Report report{{"device", "threads", "runs", "busy_percent"}};
  for (const Device& device : all) {
    report.rows.push_back({device.name.to_string(), whole(device.resources.threads),
                           whole(device.runs.load()), busy[report.rows.size()]});
  }
  return report;
}

Report variables(const Runtime& runtime) {
  Report report{{"name", "dtype", "shape", "bytes", "updates"}};
  for (const auto& [name, resource] : resources_of(runtime)) {
    if (!resource->variable) continue;
    VariableEntry& variable = *resource->variable;
    TensorType type = variable.cell.type;
    if (!type.shape.is_known()) {
      const Fence fence{{&variable}, {}};
      if (variable.cell.value.has_value()) type.shape = variable.cell.value.shape();
    }
    report.rows.push_back({name, std::string{to_string(type.dtype)}, type.shape.to_string(),
                           std::max<int64_t>(type.shape.element_count(), 0) *
                               static_cast<int64_t>(size_of(type.dtype)),
                           ask_actor<int64_t, LeaseTable::CountWrites>(*variable.actor)});
  }
  return report;
}

Report queues(const Runtime& runtime) {
  const auto inputs = inputs_of(runtime);
  Report report{
      {"name", "kind", "depth", "capacity", "waiting_enqueues", "waiting_dequeues", "state"}};
  for (const auto& [name, resource] : resources_of(runtime)) {
    if (!resource->queue) continue;
    const auto now = ask_actor<QueueServer::Status, QueueServer::Describe>(*resource->queue);
    report.rows.push_back(
        {name, inputs.contains(name) ? "input" : std::string{to_string(resource->info.kind)},
         now.depth, now.capacity == INT64_MAX ? -1 : now.capacity, now.enqueues, now.dequeues,
         now.is_closed ? "closed" : "open"});
  }
  return report;
}

Report containers(const Runtime& runtime) {
  Report report{{"container", "name", "kind"}};
  for (const std::string& container : runtime.containers()) {
    for (const ContainerEntry& entry : runtime.list_container(container))
      report.rows.push_back({container, entry.name, entry.kind});
  }
  return report;
}

Report actors(const Runtime& runtime) {
  Report report{{"name", "kind", "mailbox", "messages", "busy_percent"}};
  std::vector<const std::atomic<int64_t>*> counters;
  const auto add = [&](const std::string& name, std::string_view kind, const ActorGauge& gauge) {
    const int64_t handled = gauge.handled;
    report.rows.push_back({name, std::string{kind}, gauge.sent - handled, handled});
    counters.push_back(&gauge.busy_nanoseconds);
  };
  for (const Device& device : RuntimeAccess::state(runtime).devices)
    add(device.name.to_string(), "device", device.actor->gauge());
  const HeldResources resources = resources_of(runtime);
  for (const auto& named : names_by_actor(resources)) {
    const Resource& resource = *resources.at(named.second);
    add(named.second, to_string(resource.info.kind),
        resource.queue ? resource.queue->gauge() : resource.variable->actor->gauge());
  }
  const std::vector<double> busy = sample_busy(counters);
  for (size_t i = 0; i < busy.size(); ++i) report.rows[i].emplace_back(busy[i]);
  std::sort(report.rows.begin(), report.rows.end());
  return report;
}

Report placement(const Runtime& runtime) {
  std::set<Report::Row> rows;
  RuntimeAccess::state(runtime).observatory.for_each([&](const ObservedSession& session) {
    if (!session.nodes) return;
    for (const PlacedNode& node : session.nodes())
      rows.insert({node.name, node.op, node.device.to_string()});
  });
  return {{"name", "op", "device"}, {rows.begin(), rows.end()}};
}

Report input(const Runtime& runtime) {
  Report report{{"name", "records", "bytes", "skipped", "wait_seconds"}};
  for (const auto& [name, stats] : inputs_of(runtime))
    report.rows.push_back(
        {name, stats.records, stats.bytes_read, stats.skipped, stats.wait_seconds});
  return report;
}

Report trace_events(const Runtime& runtime) {
  Report report{{"step", "device", "kind", "node", "op", "start", "end", "transfer", "thread"}};
  for (const auto& record : RuntimeAccess::state(runtime).tracer.ended(true)) {
    for (const TraceEvent& event : record->events()) {
      const bool has_node = event.node != nullptr;
      report.rows.push_back({whole(record->number), record->device, whole(event.kind),
                             has_node ? event.node->def.name : "",
                             has_node ? event.node->def.op : "", event.start, event.end,
                             whole(event.transfer), event.thread});
    }
  }
  return report;
}

/// The steps that have been recorded, and what the probe has found.
WireMessage trace_progress(const Runtime& runtime) {
  std::set<uint64_t> steps;
  WireMessage answer;
  for (const auto& record : RuntimeAccess::state(runtime).tracer.ended(false)) {
    steps.insert(record->number);
    if (Tensor value = record->probed(); value.has_value()) answer.tensors = {std::move(value)};
  }
  answer.fields.set("steps", std::ssize(steps));
  return answer;
}

}  // namespace

HeldResources resources_of(const Runtime& runtime) {
  HeldResources all;
  RuntimeAccess::state(runtime).observatory.for_each([&](const ObservedSession& session) {
    // Of two sessions that have one name, the later is the one in use.
    if (session.resources == nullptr) return;
    for (auto& named : session.resources->all()) all[named.first] = std::move(named.second);
  });
  return all;
}

std::map<const void*, std::string> names_by_actor(const HeldResources& resources) {
  std::map<const void*, std::string> names;
  for (const auto& [name, resource] : resources) {
    if (resource->queue) names[resource->queue.get()] = name;
    if (resource->variable && !resource->is_slot) names[resource->variable->actor.get()] = name;
  }
  return names;
}

bool is_input(const Runtime& runtime, const std::string& queue) {
  return inputs_of(runtime).contains(queue);
}

WireMessage inspect(const Runtime& runtime, const WireMessage& request) {
  static const std::map<std::string, Report (*)(const Runtime&)> reports{
      {"nodes", nodes},           {"devices", devices},
      {"variables", variables},   {"queues", queues},
      {"containers", containers}, {"actors", actors},
      {"placement", placement},   {"input", input},
      {"waits", pending_waits},   {"trace_events", trace_events}};
  const Attrs& fields = request.fields;
  const auto& topic = fields.get<std::string>("topic");
  if (const auto found = reports.find(topic); found != reports.end())
    return found->second(runtime).to_message();
  if (topic == "clock") return {.fields = {{"now", nanoseconds_now()}}};
  if (topic == "trace_progress") return trace_progress(runtime);
  if (topic == "trace_start") {
    RuntimeAccess::state(runtime).tracer.start(fields.get<int64_t>("steps"),
                                               fields.get<std::string>("probe"));
    return {};
  }
  if (topic == "reset") {
    runtime.reset_container(fields.get<std::string>("name"));
    return {};
  }
  return access_state(runtime, topic, request);
}

}  // namespace actorflow
