#include <fmt/format.h>

#include <fstream>

#include <actorflow/array_files.hpp>
#include <actorflow/session.hpp>

#include "apps/command/commands.hpp"
#include "apps/command/describe.hpp"
#include "apps/command/json_line.hpp"

namespace actorflow::command {
namespace {

using Clock = std::chrono::steady_clock;

void warn(const std::string& message) { std::cerr << "warning: " << message << '\n'; }

void refuse_missing_features(const RunArguments& arguments) {
  const auto refuse = [](const char* message) { throw Error{ErrorCode::unimplemented, message}; };
  if (arguments.device != "cpu") refuse("this build has no GPU back end: use --device cpu");
  if (arguments.precision != "float32")
    refuse("this build computes in a graph's own dtypes: use --precision float32");
  if (!arguments.local_cluster.empty())
    refuse("this build runs in one process: leave out --local-cluster");
}

NamedTensors read_feeds(const std::vector<std::string>& feeds) {
  NamedTensors values;
  for (const std::string& feed : feeds) {
    const size_t sign = feed.find('=');
    const std::string name = feed.substr(0, sign);
    if (!values.emplace(name, read_array(feed.substr(sign + 1))).second)
      throw Error{ErrorCode::invalid_argument, fmt::format("\"{}\" is fed twice", name)};
  }
  return values;
}

/// A target may be named by one of its outputs.
Operation find_node(const Graph& graph, const std::string& name) {
  return graph.operation(TensorName::parse(name.substr(name.starts_with('^') ? 1 : 0)).node);
}

/// Keeps a bounded, evenly spaced sample of the steps' times.
class StepTimes {
 public:
  void add(Clock::duration time) {
    if (steps_++ % stride_ != 0) return;
    microseconds_.push_back(std::chrono::duration<double, std::micro>{time}.count());
    if (microseconds_.size() < capacity) return;
    for (size_t i = 0; i < capacity / 2; ++i) microseconds_[i] = microseconds_[2 * i];
    microseconds_.resize(capacity / 2);
    stride_ *= 2;
  }

  /// Null if there was no step.
  Json median() {
    const size_t count = microseconds_.size();
    std::sort(microseconds_.begin(), microseconds_.end());
    return count == 0 ? Json()
                      : Json((microseconds_[(count - 1) / 2] + microseconds_[count / 2]) / 2);
  }

 private:
  static constexpr size_t capacity = size_t{1} << 16;
  std::vector<double> microseconds_;
  int64_t steps_ = 0;
  int64_t stride_ = 1;
};

class Runner {
 public:
  Runner(const RunArguments& arguments, LoadedGraph loaded, const NamedTensors& values)
      : arguments_{arguments}, loaded_{std::move(loaded)}, fetch_names_{arguments.fetches} {
    for (const auto& [name, value] : values) {
      const Output tensor = loaded_.input(name);
      // NumPy has no bfloat16.
      const bool narrow = tensor.dtype() == DType::bfloat16 && value.dtype() == DType::float32;
      feeds_.push_back({tensor, narrow ? value.cast(DType::bfloat16) : value});
    }
    for (const std::string& name : arguments.init) init_.push_back(find_node(loaded_.graph, name));
    for (const std::string& name : arguments.targets)
      targets_.push_back(find_node(loaded_.graph, name));
    if (fetch_names_.empty() && targets_.empty()) fetch_signature();
    for (const std::string& name : fetch_names_) fetches_.push_back(loaded_.output(name));
  }

  void run() {
    describe();
    Json report{{"median_step_us", nullptr}, {"steps", 0}, {"fetches", Json::array()}};
    if (has_step() || !init_.empty() || !arguments_.variables_file.empty()) {
      compute(report);
    } else if (!only_looks()) {
      throw Error{ErrorCode::invalid_argument,
                  "there is nothing to run: give --fetch or --target. --list shows the choices"};
    }
    if (arguments_.json) print_json_line(report);
  }

 private:
  bool has_step() const { return arguments_.steps > 0 && !(fetches_.empty() && targets_.empty()); }

  /// Whether there is a use for the command besides a step.
  bool only_looks() const {
    return arguments_.list || arguments_.parameters || !arguments_.graphviz_file.empty() ||
           !arguments_.native_file.empty() || !arguments_.variables_file.empty() ||
           arguments_.steps == 0;
  }

  void fetch_signature() {
    const auto signature = loaded_.signatures.find(loaded_.signature);
    if (signature == loaded_.signatures.end() || (only_looks() && feeds_.empty())) return;
    for (const auto& output : signature->second.outputs) fetch_names_.push_back(output.first);
  }

  void describe() const {
    if (arguments_.list) std::cout << contents_list(loaded_);
    if (arguments_.parameters) std::cout << parameter_table(parameters_by_layer(loaded_.graph));
    if (!arguments_.native_file.empty()) loaded_.graph.save(arguments_.native_file);
    if (arguments_.graphviz_file.empty()) return;
    Program program{loaded_.graph, {}, fetches_, targets_};
    for (const Feed& feed : feeds_) program.feeds.push_back(feed.tensor);
    if (!fetches_.empty() || !targets_.empty()) program = prune(program);
    if (!(std::ofstream{arguments_.graphviz_file} << to_graphviz(program.graph)).flush())
      throw Error{ErrorCode::unavailable, "cannot write " + arguments_.graphviz_file};
  }

  void compute(Json& report) {
    if (!arguments_.out.empty()) std::filesystem::create_directories(arguments_.out);
    // Of TensorFlow's variables, only those that were restored have an initial value.
    const bool native = loaded_.format == LoadedGraph::Format::native;
    Session session{loaded_.graph,
                    {.initialize = !native || arguments_.init_all,
                     .seed = arguments_.seed,
                     .runtime = Runtime{arguments_.threads, arguments_.load.memory_limit},
                     .optimize = !arguments_.no_optimize,
                     .check_numerics = arguments_.check_numerics,
                     .soft_placement = true,
                     .on_warning = warn}};
    RunOptions options;
    if (arguments_.timeout > 0) {
      options = RunOptions::within(std::chrono::duration_cast<Clock::duration>(
          std::chrono::duration<double>{arguments_.timeout}));
    }
    initialize(session, options);
    if (has_step()) run_steps(session, options, report);
    if (arguments_.variables_file.empty()) return;
    const NamedTensors variables = session.snapshot().variables;
    write_npz(arguments_.variables_file, variables);
    std::cerr << fmt::format("wrote {} variables to {}\n", variables.size(),
                             arguments_.variables_file);
  }

  void initialize(Session& session, const RunOptions& options) const {
    for (const Operation& operation : loaded_.init_operations) {
      try {
        session.run({}, {}, {operation}, options);
      } catch (const Error& error) {
        // It may fill tables that the step has no use for.
        if (error.code() != ErrorCode::unimplemented) throw;
        warn(fmt::format("the model's init op was left out: {}", error.what()));
      }
    }
    // The feeds are for the steps, but a placeholder has no other value.
    Feeds feeds = feeds_;
    std::erase_if(
        feeds, [](const Feed& feed) { return feed.tensor.operation().def().op != "Placeholder"; });
    for (const Operation& operation : init_) session.run(feeds, {}, {operation}, options);
  }

  void run_steps(Session& session, const RunOptions& options, Json& report) const {
    StepTimes times;
    Tensors values;
    for (int64_t step = 0; step < arguments_.steps; ++step) {
      // A fetched variable that is still held would have to be copied by its next update.
      values.clear();
      const Clock::time_point start = Clock::now();
      values = session.run(feeds_, fetches_, targets_, options);
      times.add(Clock::now() - start);
    }
    report["median_step_us"] = times.median();
    report["steps"] = arguments_.steps;
    for (size_t i = 0; i < values.size(); ++i) {
      const Shape& shape = values[i].shape();
      report["fetches"].push_back({{"name", fetch_names_[i]},
                                   {"dtype", to_string(values[i].dtype())},
                                   {"shape", std::vector(shape.begin(), shape.end())}});
      if (arguments_.out.empty()) {
        std::cout << fetch_names_[i] << ": " << tensor_text(values[i]);
      } else {
        write_npy(std::filesystem::path{arguments_.out} / fmt::format("{}.npy", i), values[i]);
      }
    }
  }

  const RunArguments& arguments_;
  LoadedGraph loaded_;
  std::vector<std::string> fetch_names_;
  Feeds feeds_;
  Fetches fetches_;
  Targets init_;
  Targets targets_;
};

}  // namespace

void run_graph(RunArguments arguments) {
  refuse_missing_features(arguments);
  const NamedTensors values = read_feeds(arguments.feeds);
  for (const auto& [name, value] : values) arguments.load.feeds[name] = value.dtype();
  Runner{arguments, load_graph(arguments.graph, arguments.load), values}.run();
}

}  // namespace actorflow::command
