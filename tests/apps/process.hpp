#pragma once

#include <sys/resource.h>

#include <nlohmann/json.hpp>

#include "tests/support/support.hpp"

namespace actorflow::test {

using Words = std::vector<std::string>;

struct Exit {
  /// Negative for a signal.
  int status;
  std::string out;
  std::string log;

  /// The last line of stdout. The test fails unless the status is 0.
  nlohmann::json json() const;
};

struct ProcessOptions {
  rlim_t file_size_limit = RLIM_INFINITY;
  /// Where stderr goes, if not to `Exit::log`.
  std::string log_path{};
  /// Each is "NAME=value". Of the test's own variables, those that describe a cluster are left out.
  Words environment{};
  /// Whether it leads a process group, as a shell's job does.
  bool own_group = false;
};

/// The actorflow command, running. It is killed if it outlives this object or the test's process.
class Process {
 public:
  explicit Process(Words arguments, const ProcessOptions& options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  std::string log() const { return contents_of(scratch_ / "log"); }
  bool has_logged(const std::string& text) const;
  pid_t pid() const { return pid_; }
  void signal(int number) const;
  Exit wait();

 private:
  Scratch scratch_;
  pid_t pid_ = 0;
};

inline Exit run_command(const Words& arguments) { return Process{arguments}.wait(); }

}  // namespace actorflow::test
