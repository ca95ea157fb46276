// The threads that share one kernel's work. Our loops and oneDNN's use the same OpenMP team, since
// two pools on the same cores slow each other. A team is always the whole budget, because resizing
// one ends and starts threads.
#pragma once

#include <cstdint>
#include <functional>

namespace actorflow {

/// How many of `budget` threads are worth waking for so many additions' worth of work.
int worthwhile_threads(double work, int budget);
/// One thread or all of `budget`, for a library call that makes so many multiply-adds.
int threads_for_products(double multiply_adds, int budget);

/// Calls `part` with each number below `threads`, in parallel. Rethrows the lowest part's failure.
void run_on_team(int threads, const std::function<void(int64_t)>& part);

/// OpenMP keeps a team for each thread that has led one. This ends the calling thread's.
void dismiss_team();

/// While it lives, library calls on this thread use this many threads.
class TeamSize {
 public:
  explicit TeamSize(int threads);
  TeamSize(const TeamSize&) = delete;
  TeamSize& operator=(const TeamSize&) = delete;
  ~TeamSize();

 private:
  int previous_;
};

}  // namespace actorflow
