// The second copies of a cluster's checkpoints.
#include "actors/cluster/master/copy_holders.hpp"
#include "tests/cluster/on_task.hpp"
#include "tests/support/failing_disk.hpp"
#include "tests/support/sparse_model.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;

const std::vector<std::string> task_names{"ps-0", "ps-1", "worker-0"};

/// A table on ps:0, and a variable on each other task.
struct CopiedRun {
  CopiedRun() {
    const Variable a = variable_on(model.graph, "ps:1", "a", Tensor::scalar(0));
    const Variable b = variable_on(model.graph, "worker:0", "b", Tensor::scalar(0));
    count = {assign_add(a, 1), assign_add(b, 2)};
  }

  /// Every task starts anew.
  Session open(const fs::path& session_folder = {}) {
    cluster.emplace(
        std::map<std::string, int>{{"ps", 2}, {"worker", 1}}, [this](ClusterOptions& task) {
          if (apart && task.task)
            task.folder = disk_of(task.task->job + "-" + std::to_string(task.task->index));
        });
    return Session{model.graph,
                   {.checkpoints = session_folder.empty() ? folder : session_folder,
                    .keep_checkpoints = 2,
                    .cluster = from_client ? cluster->client() : cluster->chief(),
                    .on_warning = [this](const std::string& text) { warnings += text; }}};
  }
  void advance(Session& session, int steps = 1) {
    for (int i = 0; i < steps; ++i) {
      session.run({}, {}, count);
      saved = model.step_and_save(session);
    }
  }
  void go_on(int steps) {
    Session session = open();
    if (!saved.empty()) CHECK(digest(session.snapshot().variables) == saved);
    advance(session, steps);
  }

  fs::path disk_of(const std::string& task) const { return apart ? scratch / task : folder; }
  fs::path parts_of(const std::string& task) const { return disk_of(task) / "tasks" / task; }

  Scratch scratch;
  fs::path folder = scratch / "run";
  /// Whether each task has a folder that no other knows.
  bool apart = true;
  bool from_client = false;
  SparseModel model{"/job:ps/task:0"};
  Targets count;
  std::optional<TestCluster> cluster;
  std::string saved;
  std::string warnings;
};

TEST_CASE("a copy goes to another host if it can, and then to a server") {
  const std::vector<TaskPlace> tasks{{{"evaluator", 0}, "b:1"}, {{"ps", 0}, "a:1"},
                                     {{"ps", 1}, "a:2"},        {{"worker", 0}, "b:2"},
                                     {{"ps", 2}, "c:1"},        {{"localhost", 0}, ""}};
  CHECK(copy_holders(tasks, 1) == std::vector<size_t>{4, 3, 0, 2});
  CHECK(copy_holders(tasks, 3) == std::vector<size_t>{4, 1, 2, 0});
  CHECK(copy_holders({tasks[1], tasks[5]}, 0).empty());
  CHECK(copy_holders({tasks[1], tasks[5]}, 1) == std::vector<size_t>{0});
}

TEST_CASE_METHOD(CopiedRun, "each disk is lost in turn, and nothing else is", "[cluster]") {
  apart = GENERATE(true, false);
  from_client = !apart;
  go_on(3);
  // With no save between them, so that what was lost must have been put back.
  for (const std::string& task : task_names) {
    CAPTURE(apart, task);
    fs::remove_all(apart ? disk_of(task) : parts_of(task));
    if (!apart) CHECK(stored_digest(folder) == saved);
    go_on(0);
    CHECK_THAT(std::exchange(warnings, {}), Contains("was lost, and came back from"));
  }
  fs::remove_all(apart ? folder : folder / "checkpoints");
  if (!apart) CHECK(stored_digest(folder) == saved);
  go_on(1);
  CHECK_THAT(std::exchange(warnings, {}), Contains("got them back from"));
  CHECK(list_checkpoints(folder).back().step == 4);
  CHECK(newest_file_size(parts_of("ps-0")) < SparseModel::table_bytes / 20);
  go_on(0);
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(CopiedRun, "a master that loses its own disk and its folder resumes",
                 "[cluster]") {
  go_on(2);
  fs::remove_all(folder);
  fs::remove_all(disk_of("worker-0"));
  CHECK(open(scratch / "another job").step() == 0);
  go_on(1);
}

TEST_CASE_METHOD(CopiedRun, "a damaged part is mended from its copy", "[cluster]") {
  go_on(3);
  flip_byte(table_files(parts_of("ps-0")).front(), 100);
  go_on(0);
  CHECK_THAT(std::exchange(warnings, {}), Contains("was damaged") && !Contains("falling back"));
  go_on(1);
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(CopiedRun, "one process finds a local cluster's copies, unless all is deleted",
                 "[cluster]") {
  apart = false;
  go_on(2);
  fs::remove_all(folder / "checkpoints");
  fs::remove_all(parts_of("ps-1"));
  CHECK(digest(Session{model.graph, {.checkpoints = folder, .soft_placement = true}}
                   .snapshot()
                   .variables) == saved);
  fs::remove_all(folder);
  CHECK(open().step() == 0);
}

TEST_CASE_METHOD(CopiedRun, "only changed rows are copied, and copies go with their checkpoints",
                 "[cluster]") {
  Session session = open();
  advance(session);
  for (int i = 0; i < 4; ++i) {
    model.step(session);
    const uint64_t before = cluster->sent().bytes;
    session.save();
    session.wait_for_save();
    CHECK(cluster->sent().bytes - before < SparseModel::table_bytes / 10);
  }
  CHECK(table_files(parts_of("ps-1") / "copies/ps-0").size() == 5);
  for (int i = 0; i < 2; ++i) model.step_and_save(session, {}, SparseModel::rows);
  size_t databases = 0;
  for (const auto& entry : fs::recursive_directory_iterator{scratch / ""}) {
    if (entry.path().filename() != "checkpoints") continue;
    CAPTURE(entry.path());
    CHECK(table_files(entry.path().parent_path()).size() == 2);
    ++databases;
  }
  CHECK(databases == 2 * (task_names.size() + 1));
}

TEST_CASE_METHOD(CopiedRun, "a cluster trains on through any full disk, and saves again",
                 "[cluster]") {
  FailingDisk disk;
  const std::string full =
      GENERATE("ps-0/tasks/ps-0/checkpoints", "ps-1/", "ps-1/tasks/ps-1/copies", "run");
  Session session = open();
  advance(session);
  disk.fail_after(0, FailingDisk::Fault::full, scratch / full);
  for (int i = 0; i < 3; ++i) {
    const Error error = error_of([&] { advance(session); });
    CHECK(error.code() == ErrorCode::resource_exhausted);
    CHECK_THAT(error.what(), Contains(scratch / full));
  }
  CHECK(list_checkpoints(folder).back().step == 1);
  CHECK(table_files(parts_of("worker-0")).size() == 1);
  disk.mend();
  advance(session);
  CHECK(newest_file_size(parts_of("ps-0")) < SparseModel::table_bytes / 20);
  session.close();
  fs::remove_all(disk_of("ps-0"));
  go_on(0);
  cluster.reset();
}

}  // namespace
}  // namespace actorflow::test
