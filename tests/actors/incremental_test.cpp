// Checkpoints that hold only the rows that have changed.
#include <thread>

#include "actors/session/change_tracker.hpp"
#include "actors/session/local_session.hpp"
#include "tests/support/sparse_model.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t full_bytes = 2 * SparseModel::table_bytes;

std::vector<int64_t> whole_steps(const fs::path& folder) {
  std::vector<int64_t> steps;
  for (const CheckpointInfo& info : verify_checkpoints(folder)) {
    if (info.damage.empty()) steps.push_back(info.step);
  }
  return steps;
}

struct SparseRun {
  Session open() { return Session{model.graph, options}; }
  /// Takes so many steps, saving each.
  void go_on(int steps, int64_t rows = 20) {
    Session session = open();
    for (int i = 0; i < steps; ++i) digests.push_back(model.step_and_save(session, {}, rows));
  }
  uintmax_t disk_use() const {
    uintmax_t bytes = 0;
    for (const fs::path& file : table_files(folder)) bytes += fs::file_size(file);
    return bytes;
  }

  Scratch scratch;
  fs::path folder = scratch / "run";
  std::string warnings;
  SessionOptions options{.checkpoints = folder,
                         .keep_checkpoints = 2,
                         .runtime = Runtime{1},
                         .on_warning = [this](const std::string& text) { warnings += text; }};
  SparseModel model;
  /// By step.
  std::vector<std::string> digests{""};
};

TEST_CASE_METHOD(SparseRun, "a save writes the rows that changed, also after a restart") {
  go_on(1);
  CHECK(newest_file_size(folder) > full_bytes);
  for (const int steps : {1, 3}) {
    go_on(steps);
    CHECK(newest_file_size(folder) < full_bytes / 100);
    CHECK(stored_digest(folder) == digests.back());
  }
  CHECK(whole_steps(folder) == std::vector<int64_t>{4, 5});
  CHECK(stored_digest(folder, {.step = 4}) == digests[4]);
  CHECK(list_checkpoints(folder).back().bytes / 1000 == full_bytes / 1000);
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(SparseRun, "every kind of write to a table gets into the next checkpoint") {
  const Variable table = model.embedding.table;
  const Output some = model.graph.constant(Tensor::of<int64_t>({SparseModel::rows - 1, 0, 64, 64}));
  const Output all =
      model.graph.constant(random_tensor({SparseModel::rows, 16}).cast(DType::float32));
  Session session = open();
  model.step_and_save(session);
  const auto bytes_saved_after = [&](const Targets& writes) {
    session.run({}, {}, writes);
    session.save();
    session.wait_for_save();
    CHECK(stored_digest(folder) == digest(session.snapshot().variables));
    return newest_file_size(folder);
  };
  CHECK(bytes_saved_after({}) < 4000);
  CHECK(bytes_saved_after({scatter_add(table, some, 1)}) < 4000);
  CHECK(bytes_saved_after({assign_add(table, all)}) > SparseModel::table_bytes);
  CHECK(bytes_saved_after({assign(table, all)}) > SparseModel::table_bytes);
  CHECK(bytes_saved_after({scatter_update(table, some, 2)}) < 4000);
}

TEST_CASE("tables of any row width are saved by rows") {
  const Shape shape = GENERATE(Shape{300'001}, Shape{100'003, 3}, Shape{5, 2, 140'000});
  const Scratch scratch;
  Graph graph;
  const Variable table = graph.variable("table", random_tensor(shape).cast(DType::float32));
  const Operation add = scatter_add(table, graph.constant(Tensor::of<int64_t>({shape[0] - 1})), 1);
  Session session{graph, {.checkpoints = scratch / "run"}};
  for (int i = 0; i < 2; ++i) {
    session.run({}, {}, {add});
    session.save();
  }
  session.wait_for_save();
  CHECK(stored_digest(scratch / "run") == digest(session.snapshot().variables));
  CHECK(newest_file_size(scratch / "run") < static_cast<uintmax_t>(shape.element_count()));
}

TEST_CASE_METHOD(SparseRun,
                 "updates between a cut and its writing copy no table, and are not in it") {
  options.checkpoints.clear();
  Session session = open();
  auto& local = dynamic_cast<LocalSession&>(detail::SessionState::of(session));
  CheckpointStore store{folder, 2, {}};
  const Operation clear = assign(model.embedding.table, model.embedding.table * 0);
  for (int round = 0; round < 3; ++round) {
    model.step(session, 500);
    const std::string at_cut = digest(session.snapshot().variables);
    CheckpointCut cut = local.cut([&](const Manifest& last) { return store.chain_size(last); });
    CHECK(cut.depth == static_cast<uint32_t>(round));
    for (auto& named : cut.rest.variables) named.second = named.second.clone();
    model.step(session, 2000);
    CHECK(session.runtime().stats().variable_copies == 0);
    if (round == 2) {
      const Checkpoint held = session.snapshot();
      const std::string when_held = digest(held.variables);
      model.step(session, 2000);
      session.run({}, {}, {clear});
      CHECK(digest(held.variables) == when_held);
    }
    store.save(cut);
    CHECK(stored_digest(folder) == at_cut);
  }
}

TEST_CASE_METHOD(SparseRun, "disk use levels off, across restarts, and the best stays whole") {
  {
    Session session = open();
    model.step_and_save(session);
    digests = {"", "", model.step_and_save(session, {.score = 1})};
  }
  for (int restart = 0; restart < 6; ++restart) {
    go_on(4, 3000);
    CHECK(disk_use() < 6 * full_bytes);
    const int64_t step = std::ssize(digests) - 1;
    CHECK(whole_steps(folder) == std::vector<int64_t>{2, step - 1, step});
    CHECK(stored_digest(folder) == digests.back());
  }
  CHECK(stored_digest(folder, {.best = true}) == digests[2]);
}

TEST_CASE_METHOD(SparseRun, "a chain of small saves has a bounded length") {
  options.keep_checkpoints = 1;
  go_on(ChangeTracker::longest_chain + 2);
  CHECK(table_files(folder).size() == 2);
  CHECK(stored_digest(folder) == digests.back());
}

TEST_CASE_METHOD(SparseRun, "damage falls back to a checkpoint that does not need the file") {
  go_on(2);
  go_on(1, SparseModel::rows);
  go_on(4);
  REQUIRE(table_files(folder).size() == 7);
  const int64_t damaged = GENERATE(3, 5, 7);
  const fs::path file = table_files(folder).at(damaged - 1);
  SECTION("a changed byte") { flip_byte(file, 100); }
  SECTION("deleted") { fs::remove(file); }

  CHECK_THAT(verify_checkpoints(folder).back().damage, Contains(file));
  CHECK(stored_digest(folder) == digests[damaged - 1]);
  go_on(1);
  CHECK_THAT(warnings, Contains("falling back to step " + std::to_string(damaged - 1)));
  CHECK(stored_digest(folder) == digests.back());
  CHECK(whole_steps(folder).back() == damaged);
  CHECK(whole_steps(folder).size() == list_checkpoints(folder).size());
}

TEST_CASE_METHOD(SparseRun, "a save does not build on a file that was deleted meanwhile") {
  Session session = open();
  model.step_and_save(session);
  model.step_and_save(session);
  fs::remove(table_files(folder).front());
  const std::string saved = model.step_and_save(session);
  CHECK(stored_digest(folder) == saved);
}

TEST_CASE_METHOD(SparseRun, "a save that must be finite refuses a NaN in a row, until it is gone") {
  const Output row = model.graph.constant(Tensor::of<int32_t>({7}));
  Session session = open();
  model.step_and_save(session, {.require_finite = true});
  session.run({}, {}, {scatter_update(model.embedding.table, row, NAN)});
  for (int attempt = 0; attempt < 2; ++attempt) {
    session.save({.require_finite = true});
    CHECK_THROWS_WITH(session.wait_for_save(), Contains("embedding") && Contains("holds a NaN"));
  }
  session.run({}, {}, {scatter_update(model.embedding.table, row, 0)});
  const std::string saved = model.step_and_save(session, {.require_finite = true});
  CHECK(stored_digest(folder) == saved);
}

TEST_CASE("sessions that share a table each save all its changes") {
  const Scratch scratch;
  Graph graph;
  const auto shared = graph.container_scope("shared");
  const Variable table = graph.variable("table", Tensor{DType::int64, {1 << 17}});
  const Output id = graph.placeholder<int32_t>("id", {1});
  const Operation add = scatter_add(table, id, 1);
  const Runtime runtime{1};
  std::array sessions{Session{graph, {.checkpoints = scratch / "0", .runtime = runtime}},
                      Session{graph, {.checkpoints = scratch / "1", .runtime = runtime}}};
  for (const int saver : {0, 1, 1, 0, 0, 1}) {
    const std::string at_cut = digest(sessions[0].snapshot().variables);
    sessions[saver].save();
    sessions[1].run({{id, Tensor::of<int32_t>({at_cut[0] * 1000})}}, {}, {add});
    sessions[saver].wait_for_save();
    CHECK(stored_digest(scratch / std::to_string(saver)) == at_cut);
  }
}

TEST_CASE_METHOD(SparseRun,
                 "each checkpoint is the state at its cut, whatever training does meanwhile") {
  const unsigned seed = GENERATE(1, 2, 3);
  std::mt19937 random{seed};
  const auto rows_of_step = [seed](int64_t step) { return 1 + (step * 7919 + seed * 31) % 200; };
  std::map<int64_t, std::string> found;
  for (int restart = 0; restart < 2; ++restart) {
    Session session = open();
    std::atomic<int64_t> last_step{0};
    const std::jthread trainer{[&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (session.step() < last_step) model.step(session, rows_of_step(session.step()));
        std::this_thread::yield();
      }
    }};
    for (int save = 0; save < 8; ++save) {
      const int64_t cut_after = session.step() + random() % 10;
      last_step = cut_after + 1 + random() % 60;
      while (session.step() < cut_after) std::this_thread::yield();
      session.save();
      session.wait_for_save();
      const Checkpoint read = read_checkpoint(folder);
      found[read.step] = digest(read.variables);
    }
  }
  Session replay{model.graph, {.runtime = options.runtime}};
  for (const auto& [step, stored] : found) {
    while (replay.step() < step) model.step(replay, rows_of_step(replay.step()));
    CAPTURE(seed, step);
    CHECK(digest(replay.snapshot().variables) == stored);
  }
}

TEST_CASE_METHOD(SparseRun, "a chain is read while a job saves and drops its files") {
  options.keep_checkpoints = 1;
  go_on(1);
  std::atomic<bool> done{false};
  const std::jthread writer{[&] {
    go_on(24, 4000);
    done = true;
  }};
  std::map<int64_t, std::string> found;
  while (!done) {
    const Checkpoint read =
        read_checkpoint(folder, {}, [](const std::string& text) { FAIL(text); });
    found[read.step] = digest(read.variables);
  }
  for (const auto& [step, stored] : found) CHECK(stored == digests.at(step));
}

}  // namespace
}  // namespace actorflow::test
