// Checkpoints whose parts are in the tasks' own folders.
#include "tests/cluster/on_task.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;

/// Six weights over any number of servers, trained on an input with noise. With none, on one
/// device.
struct SpreadModel {
  explicit SpreadModel(int servers) {
    const Output x = cast(Input{graph, "input", Dataset::range(1000)}.next()[0], DType::float32);
    Outputs terms;
    for (int i = 0; i < 6; ++i) {
      const auto server =
          graph.device_scope(servers > 0 ? "/job:ps/task:" + std::to_string(i % servers) : "");
      const Variable w = graph.variable("w", random_tensor({4}, i).cast(DType::float32));
      terms.push_back(sum(square(w - x * random_uniform(sizes(graph, {4})))));
    }
    train = Adam{.learning_rate = 0.1}.minimize(add_n(terms));
    const auto server =
        graph.device_scope(servers > 0 ? "/job:ps/task:" + std::to_string(servers - 1) : "");
    noise = random_uniform(sizes(graph, {2}));
    const Queue queue = Queue::fifo(graph, "notes", {{DType::float32, {2}}}, any);
    note = queue.enqueue({noise});
    oldest_note = queue.dequeue()[0];
  }

  void advance(Session& session) const {
    for (int i = 0; i < 3; ++i) session.run({}, {}, {train});
    session.run({}, {}, {note});
  }
  /// All that a restore must have kept.
  Tensors outcome(Session& session) const {
    return {Tensor::scalar(digest(session.snapshot().variables)), Tensor::scalar(session.step()),
            session.run({}, {noise})[0], session.run({}, {oldest_note})[0]};
  }

  Graph graph;
  Operation train;
  Output noise;
  Operation note;
  Output oldest_note;
};

Tensors undisturbed(int rounds) {
  const SpreadModel model{0};
  Session session{model.graph, {.seed = 5, .runtime = Runtime{1}}};
  for (int i = 0; i < rounds; ++i) model.advance(session);
  return model.outcome(session);
}

struct Folders {
  /// Restores, trains and saves.
  Tensors go_on(int servers, const SaveOptions& save = {}, int rounds = 1) {
    const SpreadModel model{servers};
    SessionOptions options{.checkpoints = chief,
                           .keep_checkpoints = 2,
                           .seed = 5,
                           .on_warning = [this](const std::string& text) { warnings += text; }};
    std::optional<TestCluster> cluster;
    if (servers == 0) options.runtime = Runtime{1};
    if (servers > 0) {
      cluster.emplace(std::map<std::string, int>{{"ps", servers}, {"worker", 1}},
                      [this](ClusterOptions& task) {
                        if (apart && task.task->job == "ps")
                          task.folder = disk_of(task.task->index);
                      });
      options.cluster = cluster->chief();
    }
    Session session{model.graph, options};
    for (int i = 0; i < rounds; ++i) {
      model.advance(session);
      session.save(save);
    }
    session.wait_for_save();
    return model.outcome(session);
  }
  fs::path disk_of(int server) const { return scratch / ("disk" + std::to_string(server)); }

  Scratch scratch;
  fs::path chief = scratch / "chief";
  /// Whether each server has a folder that no other task knows.
  bool apart = false;
  std::string warnings;
};

TEST_CASE_METHOD(Folders, "a checkpoint from 3 servers restores on 2, on 1 and on one process",
                 "[cluster]") {
  int rounds = 0;
  for (const int servers : {3, 2, 1, 0, 3}) {
    CAPTURE(servers);
    CHECK(go_on(servers) == undisturbed(++rounds));
  }
  CHECK(warnings.empty());
  CHECK(Tensor::scalar(digest(read_checkpoint(chief).variables)) == undisturbed(rounds)[0]);
}

TEST_CASE_METHOD(Folders, "each server saves to its own disk, and needs no other's", "[cluster]") {
  apart = true;
  go_on(3);
  for (int server = 0; server < 3; ++server)
    CHECK(table_files(disk_of(server) / "tasks" / ("ps-" + std::to_string(server))).size() == 1);
  CHECK_FALSE(fs::exists(chief / "tasks/ps-0"));
  CHECK(go_on(3) == undisturbed(2));

  fs::remove_all(disk_of(0) / "tasks/ps-0/copies");
  CHECK_THAT(error_of([&] { go_on(2); }).what(),
             Contains("the part that ps:2 saved") && Contains("copy tasks/ps-2"));
  fs::copy(disk_of(2) / "tasks/ps-2", disk_of(1) / "tasks/ps-2", fs::copy_options::recursive);
  CHECK(go_on(2) == undisturbed(3));
  CHECK(go_on(2, {.gather = true}) == undisturbed(4));
  CHECK(table_files(disk_of(1) / "tasks/ps-2").empty());
  CHECK(go_on(0) == undisturbed(5));
}

TEST_CASE_METHOD(Folders, "parts are kept as long as their checkpoints, the best too",
                 "[cluster]") {
  go_on(2, {.score = 1});
  go_on(2, {}, 5);
  CHECK(table_files(chief / "tasks/ps-1").size() == 3);
  CHECK(Tensor::scalar(digest(read_checkpoint(chief, {.best = true}).variables)) ==
        undisturbed(1)[0]);
  go_on(0, {}, 2);
  CHECK(table_files(chief / "tasks/ps-1").size() == 1);
}

TEST_CASE_METHOD(Folders, "damage to both copies of a part sends every task back a checkpoint",
                 "[cluster]") {
  go_on(2, {}, 2);
  flip_byte(table_files(chief / "tasks/ps-1").back(), 40);
  flip_byte(table_files(chief / "tasks/ps-0/copies/ps-1").back(), 40);
  CHECK(go_on(2) == undisturbed(2));
  CHECK_THAT(warnings, Contains("ps:1") && Contains("falling back to step 3"));
}

TEST_CASE_METHOD(Folders, "a cluster warm-starts, and refuses another model's checkpoint",
                 "[cluster]") {
  go_on(2);
  const TestCluster cluster{{{"ps", 1}, {"worker", 1}}};
  Graph graph;
  const Variable w = variable_on(graph, "ps:0", "w", Tensor{DType::float32, {4}});
  CHECK(Session{graph, {.warm_start = WarmStart{chief}, .cluster = cluster.chief()}}.run(
            {}, {w})[0] == read_checkpoint(chief).variables.at("w"));

  variable_on(graph, "ps:0", "w", Tensor{DType::float32, {5}});
  CHECK_THAT(error_of([&] {
               Session{graph, {.checkpoints = chief, .cluster = cluster.chief()}};
             }).what(),
             Contains("another model") && Contains("\"w_1\" is float32 [4]"));
  variable_on(graph, "ps:0", "other", Tensor::scalar(1.F));
  CHECK_THAT(error_of([&] {
               Session{graph, {.checkpoints = chief, .cluster = cluster.chief()}};
             }).what(),
             Contains("no variable \"other\""));
}

}  // namespace
}  // namespace actorflow::test
