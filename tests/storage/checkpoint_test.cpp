#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "storage/checkpoint_store.hpp"
#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;

Checkpoint checkpoint_at(int64_t step, std::optional<double> score = {}, int64_t size = 500) {
  return {step,
          score,
          {{"weights", random_tensor({size}, step)}, {"words", Tensor::of<std::string>({"a", ""})}},
          {{"empty", Tensor{DType::int8, {0}}}},
          {{"note", step}}};
}

std::vector<int64_t> steps_in(const fs::path& folder) {
  std::vector<int64_t> steps;
  for (const CheckpointInfo& info : verify_checkpoints(folder))
    steps.push_back(info.damage.empty() ? info.step : -info.step);
  return steps;
}

/// A folder with the checkpoints of steps 1 to 3.
struct SavedFolder {
  SavedFolder() {
    CheckpointStore store{folder, 3, {}};
    for (const int64_t step : {1, 2, 3}) store.save(checkpoint_at(step));
  }
  CheckpointStore reopen() {
    return {folder, 3, [this](const std::string& warning) { warnings += warning; }};
  }

  Scratch scratch;
  fs::path folder = scratch / "run";
  std::string warnings;
};

TEST_CASE("a checkpoint of many chunks comes back whole") {
  const Scratch scratch;
  const Checkpoint saved = checkpoint_at(7, 0.5, 400'000);
  CheckpointStore{scratch / "run", 1, {}}.save(saved);
  const Checkpoint read = read_checkpoint(scratch / "run");
  CHECK(read.step == 7);
  CHECK(read.score == 0.5);
  CHECK(read.variables == saved.variables);
  CHECK(read.state == saved.state);
  CHECK(read.metadata == saved.metadata);
  CHECK(digest(read.variables) != digest(checkpoint_at(8, 0.5, 400'000).variables));
}

TEST_CASE("the newest few and the best are kept, across restarts") {
  const Scratch scratch;
  const std::vector<double> scores{0.9, 0.2, NAN, 0.2, 0.5, 0.6};
  for (int64_t step = 1; step <= 6; ++step) {
    CheckpointStore{scratch / "run", 2, {}}.save(checkpoint_at(step, scores[step - 1]));
  }
  CheckpointStore{scratch / "run", 2, {}}.save(checkpoint_at(6));
  CHECK(steps_in(scratch / "run") == std::vector<int64_t>{2, 5, 6});
  CHECK(table_files(scratch / "run").size() == 3);
  CHECK(read_checkpoint(scratch / "run", {.best = true}).step == 2);
  CHECK(read_checkpoint(scratch / "run", CheckpointChoice::parse("5")).step == 5);
  CHECK_THROWS_WITH(read_checkpoint(scratch / "run", {.step = 4}), Contains("6, 5, 2"));
}

TEST_CASE_METHOD(SavedFolder, "a damaged newest checkpoint falls back to the one before") {
  const fs::path newest = table_files(folder).back();
  SECTION("a changed byte") { flip_byte(newest, 100); }
  SECTION("a changed last byte") { flip_byte(newest, fs::file_size(newest) - 1); }
  SECTION("cut short") { fs::resize_file(newest, fs::file_size(newest) / 2); }
  SECTION("emptied") { fs::resize_file(newest, 0); }
  SECTION("deleted") { fs::remove(newest); }

  CHECK(steps_in(folder) == std::vector<int64_t>{1, 2, -3});
  CheckpointStore store = reopen();
  CHECK(store.restore()->variables == checkpoint_at(2).variables);
  CHECK_THAT(warnings,
             Contains("step 3") && Contains("damaged") && Contains("falling back to step 2"));
  store.save(checkpoint_at(3));
  CHECK(steps_in(folder) == std::vector<int64_t>{1, 2, 3});
}

TEST_CASE_METHOD(SavedFolder, "a damaged index loses no checkpoint") {
  const fs::path database = folder / "checkpoints";
  const std::string current = contents_of(database / "CURRENT");
  const fs::path index = database / current.substr(0, current.size() - 1);
  SECTION("a changed byte") { flip_byte(index, fs::file_size(index) / 2); }
  SECTION("cut short") { fs::resize_file(index, fs::file_size(index) / 2); }
  SECTION("deleted") { fs::remove(index); }
  SECTION("with no pointer to it") { fs::remove(database / "CURRENT"); }

  CHECK(read_checkpoint(folder).step == 3);
  CheckpointStore store = reopen();
  CHECK(store.restore()->variables == checkpoint_at(3).variables);
  store.save(checkpoint_at(4));
  CHECK(steps_in(folder) == std::vector<int64_t>{2, 3, 4});
}

TEST_CASE_METHOD(SavedFolder, "a folder with no whole checkpoint is an error, not a fresh start") {
  for (const fs::path& file : table_files(folder)) flip_byte(file, 100);
  CHECK(error_of([&] { reopen().restore(); }).code() == ErrorCode::data_loss);
  CHECK(table_files(folder).size() == 3);
}

TEST_CASE_METHOD(SavedFolder,
                 "a name left by a kill during ingestion does not harm its checkpoint") {
  fs::create_hard_link(table_files(folder).back(), folder / "checkpoints.incoming");
  reopen().save(checkpoint_at(4));
  CHECK(steps_in(folder) == std::vector<int64_t>{2, 3, 4});
}

TEST_CASE_METHOD(SavedFolder, "a failed write harms nothing, and saving resumes") {
  CheckpointStore store = reopen();
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{100'000, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const Error error = error_of([&] { store.save(checkpoint_at(4, {}, 100'000)); });
  setrlimit(RLIMIT_FSIZE, &usual);

  CHECK_THAT(error.what(), Contains("cannot save step 4 in " + folder.string()));
  CHECK_FALSE(fs::exists(folder / "checkpoints.incoming"));
  CHECK(steps_in(folder) == std::vector<int64_t>{1, 2, 3});
  store.save(checkpoint_at(4));
  CHECK(steps_in(folder) == std::vector<int64_t>{2, 3, 4});
}

TEST_CASE_METHOD(SavedFolder, "a folder has one writer, and any number of readers") {
  CheckpointStore store = reopen();
  CHECK_THROWS_WITH(reopen(), Contains("in use") && Contains(folder.string()));
  std::atomic<bool> done{false};
  const std::jthread writer{[&] {
    for (int64_t step = 4; step < 60; ++step) store.save(checkpoint_at(step));
    done = true;
  }};
  do {
    const Checkpoint read = read_checkpoint(folder);
    REQUIRE(read.variables == checkpoint_at(read.step).variables);
    REQUIRE(std::ranges::min(steps_in(folder)) > 0);
  } while (!done);
}

TEST_CASE("readers keep up with a writer that keeps one checkpoint, and is reopened") {
  const Scratch scratch;
  const fs::path folder = scratch / "run";
  CheckpointStore{folder, 1, {}}.save(checkpoint_at(0));
  std::atomic<int64_t> saved{0};
  const std::jthread writer{[&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (saved % 20 == 0) fs::remove(folder / "checkpoints/CURRENT");
      CheckpointStore store{folder, 1, {}};
      for (int i = 0; i < 10; ++i, ++saved) store.save(checkpoint_at(saved + 1));
    }
  }};
  for (int reads = 0; reads < 50 || saved < 40; ++reads) {
    const int64_t at_least = saved;
    const Checkpoint read =
        read_checkpoint(folder, {}, [](const std::string& text) { FAIL(text); });
    REQUIRE(read.step >= at_least);
    REQUIRE(read.variables == checkpoint_at(read.step).variables);
  }
}

TEST_CASE_METHOD(SavedFolder, "readers find the checkpoint that a killed job will resume from") {
  const fs::path database = folder / "checkpoints";
  SECTION("killed before the index listed its file") {
    fs::copy(folder, scratch / "ahead", fs::copy_options::recursive);
    CheckpointStore{scratch / "ahead", 3, {}}.save(checkpoint_at(4));
    fs::copy(table_files(scratch / "ahead").back(), database / "000999.sst");
  }
  SECTION("killed while it rebuilt the index") {
    reopen().save(checkpoint_at(4));
    fs::rename(database, folder / "checkpoints.salvage");
    fs::create_directory(database);
  }
  CHECK(read_checkpoint(folder).step == 4);
  CHECK(steps_in(folder).back() == 4);
  CHECK(reopen().restore()->step == 4);
}

TEST_CASE_METHOD(SavedFolder, "files that are not ours are never deleted") {
  SECTION("in a folder of someone else's checkpoints") {
    fs::create_directories(scratch / "theirs/checkpoints");
    put_file(scratch / "theirs/checkpoints/model.pt", "mine");
    CHECK_THROWS_WITH((CheckpointStore{scratch / "theirs", 1, {}}),
                      Contains("model.pt is not actorflow's"));
    CHECK(contents_of(scratch / "theirs/checkpoints/model.pt") == "mine");
  }
  SECTION("when the index is rebuilt, behind a link") {
    fs::rename(folder / "checkpoints", scratch / "elsewhere");
    fs::create_directory_symlink(scratch / "elsewhere", folder / "checkpoints");
    put_file(scratch / "elsewhere/notes.log", "mine");
    fs::remove(scratch / "elsewhere/CURRENT");
    CHECK(reopen().restore()->step == 3);
    CHECK(fs::is_symlink(folder / "checkpoints"));
    CHECK(contents_of(scratch / "elsewhere/notes.log") == "mine");
  }
}

TEST_CASE_METHOD(SavedFolder, "reopening a folder leaves no more files in it") {
  const auto count_after_reopening = [&](int times) {
    for (int i = 0; i < times; ++i) reopen();
    return std::distance(fs::directory_iterator{folder / "checkpoints"}, {});
  };
  const auto settled = count_after_reopening(3);
  CHECK(count_after_reopening(5) == settled);
}

TEST_CASE_METHOD(SavedFolder, "a damaged best checkpoint gives way to the next best") {
  for (const int64_t step : {4, 5, 6})
    reopen().save(checkpoint_at(step, static_cast<double>(step)));
  flip_byte(table_files(folder).front(), 100);
  CHECK(read_checkpoint(folder, {.best = true}).step == 5);
  CheckpointStore store = reopen();
  CHECK(store.restore()->step == 6);
  CHECK_THAT(warnings, Contains("step 4") && Contains("checksum"));
  store.save(checkpoint_at(7));
  CHECK(steps_in(folder) == std::vector<int64_t>{5, 6, 7});
}

}  // namespace
}  // namespace actorflow::test
