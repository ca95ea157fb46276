#include "apps/shell/workbench.hpp"

#include <set>
#include <thread>

#include <actorflow/array_files.hpp>
#include <actorflow/import.hpp>

#include "actors/cluster/cluster_state.hpp"
#include "ops/node.hpp"
#include "schema/fail.hpp"
#include "storage/checkpoint_store.hpp"

namespace actorflow::shell {

using namespace std::chrono_literals;

Workbench::Workbench(int devices, Connection* job)
    : devices_{devices > 1 ? std::optional{Cluster{{.devices = devices}}} : std::nullopt},
      session_{graph_, {.cluster = devices_}},
      console_{session_.runtime(), devices_ ? &detail::ClusterState::of(*devices_) : nullptr},
      job_{job} {}

void Workbench::begin_command(std::stop_token stop) {
  stop_ = std::move(stop);
  live_names_.clear();
  for (Live& live : live_) live.value.reset();
}

std::optional<Value> Workbench::find_own(const std::string& name) const {
  if (const auto bound = bindings_.find(name); bound != bindings_.end()) return bound->second;
  const std::string node = name.substr(0, name.rfind(':'));
  if (std::ranges::count(loaded_nodes_, node) == 0) return std::nullopt;
  const Operation operation = graph_.operation(node);
  return operation.output_count() == 0 ? Value{operation} : Value{graph_.output(name)};
}

const std::vector<std::string>& Workbench::live_names(const std::string& listing) {
  if (job_ != nullptr && !live_names_.contains(listing)) {
    const Report report = job_->report(listing, stop_);
    for (const Report::Row& row : report.rows)
      live_names_[listing].push_back(report.text(row, "name"));
  }
  return live_names_[listing];
}

bool Workbench::is_live_variable(const std::string& name) {
  return std::ranges::count(live_names("variables"), name) > 0;
}

Tensor Workbench::probe(const std::string& name) {
  const auto phase = [&](const std::string& which) {
    return job_->ask("probe", stop_, {{"phase", which}, {"steps", int64_t{200}}, {"probe", name}});
  };
  phase("start");
  Tensors found;
  for (int round = 0; round < 200 && found.empty(); ++round) {
    std::this_thread::sleep_for(15ms);
    found = phase("poll").tensors;
  }
  phase("abandon");
  require(!found.empty(),
          "no step has computed \"{}\" in 3 s: the job is not stepping, or does without that node",
          name);
  return found[0];
}

std::optional<Value> Workbench::find_live(const std::string& name, std::optional<Rows> rows) {
  std::function<Tensor()> fetch;
  if (is_live_variable(name)) {
    Attrs fields{{"name", name}};
    if (rows) fields.set("rows", std::vector{rows->first, rows->second});
    fetch = [this, fields] { return job_->ask("read", stop_, fields).tensors.at(0); };
  } else if (std::ranges::count(live_names("placement"), name.substr(0, name.rfind(':'))) > 0) {
    fetch = [this, name] { return probe(name); };
  } else {
    return std::nullopt;
  }
  const Tensor value = fetch();
  // One node for all mentions, so that a gradient can be taken by it.
  for (Live& live : live_) {
    if (live.name != name || live.rows != rows || live.placeholder.shape() != value.shape() ||
        live.placeholder.dtype() != value.dtype()) {
      continue;
    }
    live.value = value;
    return Value{live.placeholder};
  }
  live_.push_back(
      {name, rows, graph_.placeholder("live", value.dtype(), value.shape()), fetch, value});
  return Value{live_.back().placeholder};
}

std::vector<std::string> Workbench::names() {
  std::vector<std::string> all = loaded_nodes_;
  for (const auto& named : bindings_) all.push_back(named.first);
  try {
    for (const char* listing : {"variables", "queues"})
      std::ranges::copy(live_names(listing), std::back_inserter(all));
  } catch (const Error&) {
    // The next command will tell why the job does not answer.
  }
  return all;
}

void Workbench::feed_live(Feeds& feeds, const Fetches& fetches, const Targets& targets) {
  std::vector<const Node*> roots;
  for (const Output& fetch : fetches) roots.push_back(edge_of(fetch).node);
  for (const Operation& target : targets) roots.push_back(&GraphAccess::node(target));
  const std::vector<const Node*> needed = ancestry(roots);
  for (Live& live : live_) {
    if (std::ranges::count(needed, edge_of(live.placeholder).node) == 0) continue;
    if (!live.value.has_value()) live.value = live.fetch();
    feeds.push_back({live.placeholder, live.value});
  }
}

void Workbench::adopt() { session_.run({}, {graph_.constant(true)}, {}, {.stop = stop_}); }

Tensors Workbench::run(Feeds feeds, const Fetches& fetches, const Targets& targets) {
  if (!live_.empty()) feed_live(feeds, fetches, targets);
  return session_.run(feeds, fetches, targets, {.stop = stop_});
}

Tensor Workbench::evaluate(const Value& value, const Output& beside) {
  return run({}, {value.output(graph_, beside)})[0];
}

void Workbench::start(Feeds feeds, const Fetches& fetches, const Targets& targets,
                      const std::string& typed) {
  feed_live(feeds, fetches, targets);
  adopt();
  // So that it has begun by the next command.
  Outputs fed;
  for (const Feed& feed : feeds) fed.push_back(feed.tensor);
  session_.placement(fed, fetches, targets);
  session_.run_async(feeds, fetches, targets, [this, typed](const Result<Tensors>& result) {
    std::string text = fmt::format("`{}` has {}", typed, result ? "ended" : "failed: ");
    if (!result) text += result.error().what();
    for (const Tensor& value : result ? result.value() : Tensors{})
      text += ": " + value.to_string();
    const std::lock_guard lock{news_mutex_};
    news_.push_back(std::move(text));
  });
}

std::vector<std::string> Workbench::take_news() {
  const std::lock_guard lock{news_mutex_};
  return std::exchange(news_, {});
}

std::string Workbench::load(const std::filesystem::path& path) {
  if (CheckpointDb::exists(path)) {
    const Checkpoint checkpoint = read_checkpoint(path);
    for (const auto& [name, value] : checkpoint.variables) {
      const std::vector<Variable> all = graph_.variables();
      const auto known = std::ranges::find(all, name, &Variable::name);
      const bool is_known =
          known != all.end() && TensorType{known->dtype(), known->shape()}.accepts(value);
      const Variable variable =
          is_known ? *known : graph_.variable(name, value.dtype(), value.shape());
      const Output stored = graph_.placeholder("stored", value.dtype(), value.shape());
      run({{stored, value}}, {}, {assign(variable, stored)});
      bind(name, {variable});
    }
    return fmt::format("loaded {} variables of step {}", checkpoint.variables.size(),
                       checkpoint.step);
  }
  require(path.extension() != ".npz",
          "an .npz file is for NumPy: `save` to a folder to load it again");
  const LoadedGraph loaded = load_graph(path);
  const GraphDef def = loaded.graph.to_def();
  graph_.import(def);
  for (const NodeDef& node : def.nodes) loaded_nodes_.push_back(node.name);
  for (const Variable& variable : loaded.graph.variables())
    bind(variable.name(), {graph_.output(Output{variable}.name())});
  if (const auto chosen = loaded.signatures.find(loaded.signature);
      chosen != loaded.signatures.end()) {
    for (const auto* names : {&chosen->second.inputs, &chosen->second.outputs}) {
      for (const auto& named : *names) bind(named.first, {graph_.output(named.second)});
    }
  }
  adopt();
  for (const Operation& operation : loaded.init_operations)
    run({}, {}, {graph_.operation(operation.name())});
  return fmt::format("loaded {} nodes", def.nodes.size());
}

std::string Workbench::save(const std::filesystem::path& path) {
  if (path.extension() == ".graph") {
    graph_.save(path);
    return fmt::format("saved {} nodes", graph_.node_count());
  }
  const Checkpoint state = session_.snapshot();
  require(
      job_ == nullptr || !state.variables.empty(),
      "`save` is for the workbench's own variables, and it has none: `checkpoint` saves the job");
  if (path.extension() == ".npz") {
    write_npz(path, state.variables);
  } else {
    CheckpointStore store{path, SessionOptions{}.keep_checkpoints, {}};
    const std::optional<Checkpoint> newest = store.restore();
    require(!newest || newest->metadata == Attrs{}, "{} is a job's folder, which this would spoil",
            path.string());
    store.save(state);
  }
  return fmt::format("saved {} variables", state.variables.size());
}

}  // namespace actorflow::shell
