#pragma once

#include <stop_token>
#include <thread>

namespace actorflow::command {

/// Turns the first SIGINT, SIGTERM or SIGHUP into a stop request. SIGINT or SIGTERM, a second or
/// more later, ends the process at once. Make it before any other thread is started.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  std::stop_token token() const { return stop_.get_token(); }

 private:
  std::stop_source stop_;
  std::jthread watcher_;
};

}  // namespace actorflow::command
