#include "kernels/team.hpp"

#include <omp.h>

#include <algorithm>
#include <exception>
#include <mutex>

#include "schema/sanitizers.hpp"

namespace actorflow {
namespace {

/// A few microseconds: what it takes to start and join a team that is awake.
constexpr double least_work_per_thread = 24'000;

struct TeamJob {
  void run(int member, int members) {
    for (int index = member; index < parts; index += members) {
      try {
        part(index);
      } catch (...) {
        const std::lock_guard lock{mutex};
        if (!failure || index < failed_part) failure = std::current_exception();
        failed_part = std::min(failed_part, index);
      }
    }
  }

  const std::function<void(int64_t)>& part;
  int parts;
  int failed_part = parts;
  std::exception_ptr failure{};
  std::mutex mutex{};
};

/// Not instrumented, since members read `job` before the sanitizer can be told that they may.
[[gnu::no_sanitize("thread")]] void fork_and_join(TeamJob* job, int threads) {
#pragma omp parallel num_threads(threads) firstprivate(job)
  {
    sanitizers::acquire(job);
    job->run(omp_get_thread_num(), omp_get_num_threads());
    sanitizers::release(&job->failure);
  }
}

}  // namespace

int worthwhile_threads(double work, int budget) {
  return static_cast<int>(std::clamp<double>(work / least_work_per_thread, 1, budget));
}

int threads_for_products(double multiply_adds, int budget) {
  constexpr double multiply_adds_per_addition = 12;
  return worthwhile_threads(multiply_adds / multiply_adds_per_addition, budget) > 1 ? budget : 1;
}

void run_on_team(int threads, const std::function<void(int64_t)>& part) {
  TeamJob job{part, threads};
  sanitizers::release(&job);
  fork_and_join(&job, threads);
  sanitizers::acquire(&job.failure);
  if (job.failure) std::rethrow_exception(job.failure);
}

void dismiss_team() { omp_pause_resource_all(omp_pause_soft); }

TeamSize::TeamSize(int threads) : previous_{omp_get_max_threads()} { omp_set_num_threads(threads); }
TeamSize::~TeamSize() { omp_set_num_threads(previous_); }

}  // namespace actorflow
