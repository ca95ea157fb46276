// Jobs whose tasks end and return at chosen steps. tests/chaos does so at random, to processes.
#include "actors/cluster/master/cluster_session.hpp"
#include "tests/cluster/on_task.hpp"
#include "tests/support/small_job.hpp"

namespace actorflow::test {
namespace {

using Overrides = std::vector<std::string>;

/// A task outside the `TestCluster`, which says where it is as a served one does.
struct Newcomer {
  Newcomer(ClusterSpec spec, const TaskName& task, int devices = 1) {
    const BoundSocket socket = bind_loopback();
    spec.jobs[task.job].resize(std::max(spec.count(task.job), task.index + 1));
    spec.jobs[task.job][task.index] = socket.address;
    const Cluster cluster{{.spec = spec,
                           .task = task,
                           .listening_socket = socket.descriptor,
                           .devices = devices,
                           .threads = 1}};
    serving = std::jthread{[cluster](const std::stop_token& stop) { cluster.join(stop); }};
  }
  std::jthread serving;
};

struct TroubledJob : SmallJob {
  static constexpr int64_t steps = 60;

  TrainOptions options_for(const std::string& name, Overrides overrides) const {
    overrides.insert(overrides.begin(), "cluster.replicas=3");
    return {.folder = scratch / name,
            .steps = steps,
            .checkpoint_every = 10,
            .overrides = overrides,
            .threads = 1};
  }

  /// Each of `faults` comes once, after its step.
  TrainResult run(const Cluster& master, const Overrides& overrides,
                  std::map<int64_t, std::function<void()>> faults) {
    TrainOptions options = options_for("run", overrides);
    options.cluster = master;
    options.on_warning = [this](const std::string& text) {
      const std::lock_guard lock{mutex};
      log += text + "\n";
    };
    options.on_step = [&](const TrainProgress& progress) {
      steps_seen.push_back(progress.step);
      if (auto fault = faults.extract(progress.step)) fault.mapped()();
    };
    return train(file, options);
  }

  void check_undisturbed(const TrainResult& result) const {
    INFO(log);
    const TrainResult alone = train(file, options_for("alone", {}));
    CHECK(result.digest == alone.digest);
    CHECK(result.records == alone.records);
    CHECK(result.metrics == alone.metrics);
    CHECK(digest(read_checkpoint(folder).variables) == alone.digest);
  }

  static void await_link(const Cluster& master, const TaskName& task) {
    detail::ClusterState& node = detail::ClusterState::of(master);
    REQUIRE(eventually([&] { return node.directory().spec().count(task.job) > task.index; }));
    node.link_to(task, std::chrono::steady_clock::now() + 30s);
  }

  std::mutex mutex;
  std::string log;
  std::vector<int64_t> steps_seen;
};

TEST_CASE_METHOD(TroubledJob, "the others take over from lost workers, with no step done twice",
                 "[cluster]") {
  const std::string strategy = GENERATE("sync", "allreduce");
  const int first = GENERATE(0, 2);
  CAPTURE(strategy, first);
  TestCluster cluster{{{"ps", 2}, {"worker", 3}}};
  const TrainResult result = run(cluster.client(), {"cluster.strategy=" + strategy},
                                 {{13, [&] { cluster.end("worker:" + std::to_string(first)); }},
                                  {37, [&] { cluster.end("worker:1"); }}});
  check_undisturbed(result);
  CHECK(result.recoveries == 2);
  CHECK(result.rollbacks == 0);
  CHECK(steps_seen.size() == steps);
  CHECK_THAT(log, Contains("lost worker:1") && Contains("going on from step 37 without"));
}

TEST_CASE_METHOD(TroubledJob, "a worker that returns, or is new, is given replicas", "[cluster]") {
  const std::string strategy = GENERATE("sync", "allreduce");
  TestCluster cluster{{{"ps", 1}, {"worker", 2}}};
  std::optional<Newcomer> third;
  const auto come_back = [&] {
    cluster.start("worker:1");
    await_link(cluster.chief(), {"worker", 1});
  };
  const auto grow = [&] {
    third.emplace(cluster.spec(), TaskName{"worker", 2});
    await_link(cluster.chief(), {"worker", 2});
  };
  const TrainResult result =
      run(cluster.chief(), {"cluster.strategy=" + strategy},
          {{5, [&] { cluster.end("worker:1"); }}, {15, come_back}, {35, grow}});
  check_undisturbed(result);
  CHECK(result.rollbacks == 0);
  CHECK_THAT(log, Contains("on 1 worker") && Contains("on 2 workers") && Contains("on 3 workers"));
}

TEST_CASE_METHOD(TroubledJob,
                 "when a lost server returns, anywhere, the job replays from a checkpoint",
                 "[cluster]") {
  TestCluster cluster{{{"ps", 2}, {"worker", 2}}};
  std::optional<Newcomer> moved;
  const auto restart = [&] {
    cluster.end("ps:0");
    cluster.start("ps:0");
  };
  const auto move = [&] {
    cluster.end("ps:1");
    moved.emplace(cluster.spec(), TaskName{"ps", 1});
  };
  const TrainResult result = run(cluster.chief(), {}, {{4, restart}, {45, move}});
  check_undisturbed(result);
  CHECK(result.rollbacks == 2);
  CHECK_THAT(log, Contains("lost ps:1") && Contains("going back to step 0"));
}

TEST_CASE_METHOD(TroubledJob, "steps that overlap lose no batch with a worker, and repeat none",
                 "[cluster]") {
  const std::string sharing = GENERATE("cluster.strategy=async", "cluster.backup_workers=1");
  CAPTURE(sharing);
  TestCluster cluster{{{"ps", 1}, {"worker", 4}}};
  const TrainResult result =
      run(cluster.client(), {sharing},
          {{13, [&] { cluster.end("worker:0"); }}, {35, [&] { cluster.end("worker:2"); }}});
  const TrainResult alone = train(file, options_for("alone", {sharing}));
  INFO(log);
  CHECK(result.step == steps);
  CHECK(result.records == alone.records);
  CHECK(result.rollbacks == 0);
  const NamedTensors expected = read_checkpoint(scratch / "alone").state;
  int inputs = 0;
  for (const auto& [name, stored] : read_checkpoint(folder).state) {
    if (!name.starts_with("input/")) continue;
    const Bookmark next = Bookmark::from(stored);
    CHECK(next.number + std::ssize(next.used) == Bookmark::from(expected.at(name)).number);
    ++inputs;
  }
  CHECK(inputs == 3);
}

TEST_CASE_METHOD(TroubledJob, "a worker that joins with too few devices is left out", "[cluster]") {
  TestCluster cluster{{{"ps", 1}, {"worker", 1}}, [](ClusterOptions& task) { task.devices = 2; }};
  std::optional<Newcomer> second;
  const auto grow = [&] {
    second.emplace(cluster.spec(), TaskName{"worker", 1}, 1);
    await_link(cluster.chief(), {"worker", 1});
  };
  const TrainResult result =
      run(cluster.chief(), {"cluster.devices=2", "cluster.replicas=4"}, {{15, grow}});
  CHECK(result.digest == train(file, options_for("alone", {"cluster.replicas=4"})).digest);
  CHECK_THAT(log, Contains("as worker:1 joined, which is left out"));
}

TEST_CASE_METHOD(TroubledJob,
                 "a server that restarts while the job waits for a worker sends it back",
                 "[cluster]") {
  TestCluster cluster{{{"ps", 1}, {"worker", 1}},
                      [](ClusterOptions& task) { task.peer_timeout = 2s; }};
  std::jthread repairs;
  const auto lose_all = [&] {
    cluster.end("worker:0");
    repairs = std::jthread{[&] {
      eventually([&] {
        const std::lock_guard lock{mutex};
        return log.find("waiting for worker:0") != std::string::npos;
      });
      cluster.end("ps:0");
      cluster.start("ps:0");
      cluster.start("worker:0");
    }};
  };
  const TrainResult result = run(cluster.client(), {}, {{25, lose_all}});
  check_undisturbed(result);
  CHECK(result.rollbacks == 1);
}

TEST_CASE_METHOD(TroubledJob, "a job gives up on a server that stays away, and can be resumed",
                 "[cluster]") {
  TestCluster cluster{{{"ps", 1}, {"worker", 1}}, [](ClusterOptions& task) { task.patience = 2s; }};
  const Error error = error_of([&] {
    run(cluster.chief(), {}, {{25, [&] { cluster.end("ps:0"); }}});
  });
  CHECK_THAT(error.what(), Contains("cannot reach ps:0"));
  cluster.start("ps:0");
  const TrainResult result = run(cluster.chief(), {}, {});
  CHECK(result.resumed_from >= 10);
  check_undisturbed(result);
}

TEST_CASE("a master that another has superseded can change nothing", "[cluster]") {
  const TestCluster cluster{{{"ps", 1}}};
  const Scratch scratch;
  Graph graph;
  const Variable count = variable_on(graph, "ps:0", "count", Tensor::scalar(0));
  const Operation add = assign_add(count, 1);
  // RocksDB lets one process open a path only once, so the two masters spell it differently.
  const std::filesystem::path usual = std::filesystem::current_path();
  std::filesystem::current_path(scratch / "");
  const SessionOptions old_options{.checkpoints = "run", .cluster = cluster.client()};
  const Succession lineage;
  Session stale = MasterSession::wrap(MasterSession::open(graph, old_options, lineage));
  stale.run({}, {}, {add});

  // As if the successor had the same path on another machine.
  std::filesystem::rename(scratch / "run", scratch / "elsewhere");
  Session successor{graph,
                    {.checkpoints = std::filesystem::absolute("run"), .cluster = cluster.client()}};
  CHECK(error_of([&] { stale.run({}, {}, {add}); }).code() == ErrorCode::unavailable);
  CHECK(error_of([&] { stale.save(); }).code() == ErrorCode::unavailable);
  CHECK(successor.run({}, {count})[0].item<int>() == 0);

  stale.close();
  successor.close();
  CHECK_THAT(error_of([&] { MasterSession::open(graph, old_options, lineage); }).what(),
             Contains("has taken over"));
  std::filesystem::current_path(usual);
}

TEST_CASE("a bookmark passes over the elements that were used after it") {
  const Bookmark base{10, {11, 14}, {7}};
  const std::vector<int64_t> elements{0, 1, 3};
  CHECK(base.after_using(elements).used == std::vector<int64_t>{10, 11, 12, 14, 15});
  CHECK(base.after_using({}).to_tensor() == base.to_tensor());
}

}  // namespace
}  // namespace actorflow::test
