#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "apps/service/http.hpp"

namespace actorflow::service {

struct Call {
  HttpRequest request;
  Responder respond;
};

/// Threads that take calls as they come. A call waits only while every thread is busy, and is then
/// taken together with the others that waited.
class RequestQueue {
 public:
  struct Limits {
    int threads = 1;
    size_t batch = 1;
    size_t waiting = 1;
  };
  /// It must answer every call, and not throw.
  using Work = std::function<void(std::vector<Call>&)>;

  RequestQueue(const Limits& limits, Work work);

  /// False, leaving `call` as it is, if too many are waiting.
  bool offer(Call& call);
  size_t depth() const;

 private:
  void run(const std::stop_token& stop);

  Limits limits_;
  Work work_;
  mutable std::mutex mutex_;
  std::condition_variable_any offered_;
  std::deque<Call> calls_;
  std::vector<std::jthread> threads_;
};

}  // namespace actorflow::service
