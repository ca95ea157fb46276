#pragma once

#include "apps/shell/connection.hpp"
#include "apps/shell/value.hpp"

namespace actorflow::shell {

/// The shell's own graph and session, and what its names stand for. Expressions over a job's values
/// are computed here, from copies, so that none can harm the job.
class Workbench {
 public:
  using Rows = std::pair<int64_t, int64_t>;

  /// `job` may be null, and must outlive this.
  Workbench(int devices, Connection* job);

  Graph& graph() { return graph_; }
  Connection& own() { return own_; }
  /// The job if there is one, and else `own`.
  Connection& subject() { return job_ != nullptr ? *job_ : own_; }
  const std::stop_token& stop() const { return stop_; }
  /// Before each command. Values of the job are then fetched anew.
  void begin_command(std::stop_token stop);

  void bind(const std::string& name, Value value) {
    bindings_.insert_or_assign(name, std::move(value));
  }
  /// Among its own names, and the nodes of a loaded graph.
  std::optional<Value> find_own(const std::string& name) const;
  /// A variable of the job, or some `rows` of it, or a tensor that its steps compute.
  std::optional<Value> find_live(const std::string& name, std::optional<Rows> rows = {});
  bool is_live_variable(const std::string& name);
  /// To complete and to suggest. It never throws.
  std::vector<std::string> names();

  /// Starts the actors of new variables and queues.
  void adopt();
  Tensors run(Feeds feeds, const Fetches& fetches, const Targets& targets = {});
  Tensor evaluate(const Value& value, const Output& beside = {});
  void start(Feeds feeds, const Fetches& fetches, const Targets& targets, const std::string& typed);
  /// How the steps that were started have ended, since the last call.
  std::vector<std::string> take_news();

  /// A graph's file, a SavedModel or a folder of checkpoints. Returns what to tell the user.
  std::string load(const std::filesystem::path& path);
  std::string save(const std::filesystem::path& path);

 private:
  struct Live {
    std::string name;
    std::optional<Rows> rows;
    Output placeholder;
    std::function<Tensor()> fetch;
    /// Within this command.
    Tensor value{};
  };

  const std::vector<std::string>& live_names(const std::string& listing);
  Tensor probe(const std::string& name);
  void feed_live(Feeds& feeds, const Fetches& fetches, const Targets& targets);

  Graph graph_;
  std::optional<Cluster> devices_;
  std::mutex news_mutex_;
  std::vector<std::string> news_;
  Session session_;
  Console console_;
  Connection own_{console_};
  Connection* job_;
  std::stop_token stop_;
  std::map<std::string, Value> bindings_;
  std::vector<std::string> loaded_nodes_;
  std::vector<Live> live_;
  /// By listing, within this command.
  std::map<std::string, std::vector<std::string>> live_names_;
};

}  // namespace actorflow::shell
