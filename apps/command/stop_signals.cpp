#include "apps/command/stop_signals.hpp"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <cstdlib>

namespace actorflow::command {

StopSignals::StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // Under nohup, it is ignored.
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  watcher_ = std::jthread{[this, signals](const std::stop_token& done) {
    using Clock = std::chrono::steady_clock;
    Clock::time_point first;
    int signal = 0;
    while (sigwait(&signals, &signal) == 0 && !done.stop_requested()) {
      if (stop_.request_stop()) first = Clock::now();
      if (signal == SIGHUP) continue;
      // One Ctrl-C can arrive twice: from the terminal, and passed on by a parent.
      if (Clock::now() - first >= std::chrono::seconds{1}) std::_Exit(1);
    }
  }};
}

StopSignals::~StopSignals() {
  watcher_.request_stop();
  pthread_kill(watcher_.native_handle(), SIGINT);
}

}  // namespace actorflow::command
