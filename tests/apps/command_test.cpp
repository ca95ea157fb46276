#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "tests/apps/process.hpp"
#include "tests/support/small_job.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;

struct JobCommand : SmallJob {
  Words training(const Words& flags, const std::string& name = "run") const {
    Words words{"train", file, "--dir", scratch / name, "--json"};
    words.insert(words.end(), flags.begin(), flags.end());
    return words;
  }
  nlohmann::json result(const Words& flags, const std::string& name = "run") const {
    return run_command(training(flags, name)).json();
  }
};

void check_one_error(const Exit& exit, const std::string& text) {
  INFO(exit.log);
  CHECK(exit.status == 1);
  CHECK(exit.out.empty());
  CHECK(exit.log.find("error: ") == exit.log.rfind('\n', exit.log.size() - 2) + 1);
  CHECK_THAT(exit.log, Contains(text));
}

TEST_CASE_METHOD(JobCommand,
                 "a job killed at random moments, and in mid-save, ends on the same digest") {
  std::mt19937 random{1};
  int kills_in_mid_save = 0;
  const fs::path unfinished_save = folder / "checkpoints.incoming";
  for (int kill = 0; kill < 24 || (kills_in_mid_save < 3 && kill < 200); ++kill) {
    fs::remove(unfinished_save);
    Process job{
        training({"--epochs", "100000", "--checkpoint-every", std::to_string(1 + random() % 5)})};
    if (kill % 3 > 0) REQUIRE(eventually([&] { return job.has_logged("parameters"); }));
    // On a slow disk, every other kill might come before the first save has finished.
    if (kill == 4) REQUIRE(eventually([&] { return job.has_logged("epoch "); }));
    std::this_thread::sleep_for(1us * (random() % 60'000));
    if (kill % 3 == 2) REQUIRE(eventually([&] { return fs::exists(unfinished_save); }));
    job.signal(SIGKILL);
    const Exit exit = job.wait();
    INFO(exit.log);
    REQUIRE(exit.status == -SIGKILL);
    REQUIRE_THAT(exit.log, !Contains("warning"));
    kills_in_mid_save += fs::exists(unfinished_save) ? 1 : 0;
  }
  CHECK(kills_in_mid_save >= 3);

  const int64_t reached = result({"--steps", "0"})["step"];
  const Words to_the_end{"--steps", std::to_string(reached + 20)};
  const nlohmann::json resumed = result(to_the_end);
  const nlohmann::json undisturbed = result(to_the_end, "undisturbed");
  CHECK(resumed["resumed_from"] > 0);
  for (const auto* key : {"digest", "step", "records", "loss", "metrics"})
    CHECK(resumed[key] == undisturbed[key]);
  CHECK(run_command({"checkpoint", "verify", folder}).status == 0);
}

TEST_CASE_METHOD(JobCommand,
                 "Ctrl-C or SIGTERM saves and exits, and meanwhile the folder is taken") {
  Process job{training({"--epochs", "100000", "--checkpoint-every", "100000000"})};
  REQUIRE(eventually([&] { return job.has_logged("epoch 1"); }));
  check_one_error(run_command(training({})), folder.string() + " is in use");
  job.signal(GENERATE(SIGINT, SIGTERM));
  const nlohmann::json stopped = job.wait().json();
  CHECK(stopped["ending"] == "interrupted");
  CHECK(stopped["step"] == read_checkpoint(folder).step);
  CHECK(stopped["digest"] == result({"--steps", stopped["step"].dump()}, "undisturbed")["digest"]);
}

TEST_CASE_METHOD(JobCommand,
                 "a damaged newest checkpoint is reported, passed over and made again") {
  const nlohmann::json first = result({});
  flip_byte(table_files(folder).back(), 50);
  const Exit verified = run_command({"checkpoint", "verify", folder});
  CHECK(verified.status == 1);
  CHECK_THAT(verified.log, Contains("step 64") && Contains("damaged"));
  const Exit again = run_command(training({}));
  CHECK_THAT(again.log, Contains("warning: ") && Contains("falling back to step 48"));
  CHECK(again.json()["digest"] == first["digest"]);
}

TEST_CASE_METHOD(JobCommand, "bad input gets one message and status 1, and harms no checkpoint") {
  edit("filters = 4", "filters = 128");
  const nlohmann::json first = result({"--steps", "3"});
  SECTION("a write that fails") {
    check_one_error(Process{training({}), {.file_size_limit = 40'000}}.wait(),
                    "cannot save step 16 in " + folder.string());
  }
  SECTION("a truncated data file") {
    fs::resize_file(scratch / "train-images.gz", 1000);
    check_one_error(run_command(training({})), "train-images.gz: the gzip data is truncated");
  }
  SECTION("a typo") {
    edit("epochs", "epoch");
    check_one_error(run_command(training({})), place_of("epoch ="));
  }
  SECTION("another model") {
    check_one_error(run_command(training({"--set", "layers.0.filters=2"})), "another model");
  }
  SECTION("no job file") {
    check_one_error(run_command({"train", scratch / "absent.toml"}), "absent.toml");
  }
  SECTION("no checkpoints") {
    check_one_error(run_command({"checkpoint", "list", scratch / "absent"}), "no checkpoints");
  }
  CHECK(digest(read_checkpoint(folder).variables) == first["digest"]);
}

TEST_CASE_METHOD(JobCommand, "checkpoints can be listed and exported") {
  const nlohmann::json trained = result({"--steps", "10", "--checkpoint-every", "4"});
  const nlohmann::json listed =
      run_command({"checkpoint", "list", folder, "--json"}).json()["checkpoints"];
  REQUIRE(listed.size() == 3);
  CHECK(listed[1]["step"] == 8);
  CHECK(run_command({"checkpoint", "export", folder, "--json"}).json()["digest"] ==
        trained["digest"]);
  write_npy(scratch / "kernel.npy", read_checkpoint(folder).variables.at("dense/kernel"));
  CHECK_THAT(contents_of(folder / "step-10.npz"),
             Catch::StartsWith("PK") && Contains("dense/kernel.npy") &&
                 Contains(contents_of(scratch / "kernel.npy")));
}

TEST_CASE_METHOD(JobCommand, "progress is a bar on a terminal, and plain lines elsewhere") {
  CHECK_THAT(run_command(training({})).log,
             Contains("epoch 4  step 64/64") && !Contains("\r") && !Contains("\033"));
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  REQUIRE(unlockpt(terminal) == 0);
  setenv("TERM", "xterm", 1);
  const Process job{training({"--epochs", "100000", "--set", "training.batch_size=1", "--set",
                              "layers.0.filters=512"},
                             "slow"),
                    {.log_path = ptsname(terminal)}};
  std::string screen;
  CHECK(eventually([&] {
    std::array<char, 1000> bytes{};
    screen.append(bytes.data(), std::max<ssize_t>(read(terminal, bytes.data(), bytes.size()), 0));
    return screen.find(" left\r\033[K") != std::string::npos;
  }));
  CHECK_THAT(screen, Contains("% [") && Contains("loss") && Contains("examples/s"));
  close(terminal);
}

TEST_CASE("every command has help, and wrong usage gives status 2") {
  for (Words words : std::vector<Words>{{},
                                        {"train"},
                                        {"checkpoint"},
                                        {"checkpoint", "list"},
                                        {"checkpoint", "verify"},
                                        {"checkpoint", "export"}}) {
    CHECK(run_command(words).status == 2);
    words.emplace_back("--help");
    const Exit help = run_command(words);
    CHECK(help.status == 0);
    CHECK_THAT(help.out, Contains("Usage"));
  }
  for (const auto* flag :
       {"--steps=-1", "--steps=1e3", "--seed=x", "--device=tpu", "--step=1", "--set=seed"}) {
    CHECK(run_command({"train", "job.toml", flag}).status == 2);
  }
}

TEST_CASE("the default job reaches its accuracy, and the convolutional one learns") {
  const Scratch scratch;
  const auto accuracy = [&](const std::string& name, const Words& flags) -> double {
    Words words{"train", source_folder / "apps/examples" / name, "--dir", scratch / name, "--json"};
    words.insert(words.end(), flags.begin(), flags.end());
    return run_command(words).json()["metrics"]["accuracy"];
  };
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  CHECK(accuracy("fashion_mlp.toml", {"--steps", "50"}) > 0.6);
#else
  CHECK(accuracy("fashion_mlp.toml", {}) >= 0.88);
  CHECK(accuracy("fashion_cnn.toml", {"--steps", "50"}) > 0.7);
#endif
}

}  // namespace
}  // namespace actorflow::test
