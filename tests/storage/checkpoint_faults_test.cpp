// Each operation of opening a folder and saving to it fails in turn.
#include "tests/support/failing_disk.hpp"
#include "tests/support/small_job.hpp"
#include "tests/support/sparse_model.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;
using Fault = FailingDisk::Fault;

/// A folder with the checkpoint of step 1, and the digests of the steps up to 4.
struct FaultyFolder {
  FaultyFolder() {
    Session session{model.graph, options};
    digests = {"", model.step_and_save(session)};
    while (digests.size() <= 4) {
      model.step(session, rows_in_step(session.step()));
      digests.push_back(digest(session.snapshot().variables));
    }
    session.close();
    fs::rename(folder, scratch / "start");
  }
  /// Step 3 changes most rows, so that it is written in full, and older files are dropped.
  static int64_t rows_in_step(int64_t done) { return done == 2 ? SparseModel::rows : 20; }

  void start_over() {
    fs::remove_all(folder);
    disk.drop_unsynced(false);
    fs::copy(scratch / "start", folder, fs::copy_options::recursive);
  }

  /// Returns whether it is durable.
  bool try_to_save(Session& session) const {
    try {
      model.step_and_save(session, {}, rows_in_step(session.step()));
      return true;
    } catch (const Error& error) {
      CHECK_THAT(error.what(), Contains("cannot save step") && Contains(folder));
      return false;
    }
  }

  /// Returns the newest step.
  int64_t check_whole(int64_t least) const {
    const Checkpoint read =
        read_checkpoint(folder, {}, [](const std::string& text) { FAIL(text); });
    CHECK(read.step >= least);
    CHECK(digest(read.variables) == digests.at(read.step));
    return read.step;
  }

  FailingDisk disk;
  Scratch scratch;
  fs::path folder = scratch / "run";
  SessionOptions options{.checkpoints = folder, .keep_checkpoints = 1, .runtime = Runtime{1}};
  SparseModel model;
  std::vector<std::string> digests;
};

TEST_CASE_METHOD(FaultyFolder, "after any failed write a checkpoint is whole, and saving resumes") {
  const Fault fault = GENERATE(Fault::one_write, Fault::full);
  int operations = 0;
  for (bool struck = true; struck; ++operations) {
    CAPTURE(fault, operations);
    start_over();
    Session session{model.graph, options};
    disk.fail_after(operations, fault, folder);
    int64_t saved = try_to_save(session) ? 2 : 1;
    check_whole(saved);
    if (try_to_save(session)) saved = 3;
    struck = disk.mend();
    check_whole(saved);
    CHECK(try_to_save(session));
    check_whole(4);
  }
  CHECK(operations > 10);
}

TEST_CASE_METHOD(FaultyFolder,
                 "after a power cut at any write, a job resumes from a whole checkpoint") {
  const bool loses_names = GENERATE(false, true);
  int operations = 0;
  for (bool struck = true; struck; ++operations) {
    CAPTURE(loses_names, operations);
    start_over();
    disk.fail_after(operations, Fault::full, folder);
    int64_t saved = 1;
    for (Session session{model.graph, options}; saved < 3 && try_to_save(session);) ++saved;
    struck = disk.mend();
    disk.drop_unsynced(loses_names);

    const int64_t found = check_whole(saved);
    Session resumed{model.graph, options};
    CHECK(resumed.step() == found);
    CHECK(try_to_save(resumed));
    check_whole(found + 1);
  }
  CHECK(operations > 20);
}

TEST_CASE_METHOD(FaultyFolder, "the rows of a save that failed are in the next, and no others") {
  start_over();
  Session session{model.graph, options};
  disk.fail_after(0, Fault::full, folder);
  CHECK(error_of([&] { model.step_and_save(session); }).code() == ErrorCode::resource_exhausted);
  disk.mend();
  const std::string saved = model.step_and_save(session);
  CHECK(stored_digest(folder) == saved);
  CHECK(newest_file_size(folder) < SparseModel::table_bytes / 20);
}

TEST_CASE_METHOD(SmallJob,
                 "a job trains on through a full disk, and fails only if it ends on one") {
  const std::string undisturbed = train(file, {.folder = scratch / "whole", .steps = 12}).digest;
  FailingDisk disk;
  std::string warnings;
  int64_t mended_at = 7;
  TrainOptions options{.folder = folder, .steps = 12, .checkpoint_every = 2};
  options.on_warning = [&](const std::string& text) { warnings += text; };
  options.on_step = [&](const TrainProgress& progress) {
    if (progress.step % 12 == 3) disk.fail_after(0, Fault::full, folder);
    if (progress.step == mended_at) disk.mend();
  };
  CHECK(train(file, options).digest == undisturbed);
  CHECK(stored_digest(folder) == undisturbed);
  CHECK_THAT(warnings, Contains("cannot save step 4 in " + folder.string()) && Contains("is full"));

  options.steps = 20;
  CHECK_THROWS_WITH(train(file, options), Contains("cannot save step 20 in " + folder.string()));
  CHECK(read_checkpoint(folder).step >= 12);
}

}  // namespace
}  // namespace actorflow::test
