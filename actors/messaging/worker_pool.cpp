#include "actors/messaging/worker_pool.hpp"

#include "schema/fail.hpp"

namespace actorflow {
namespace {

thread_local int runtime_depth = 0;

void as_runtime_thread(const ThreadPool::Job& work) {
  const RuntimeThread mark;
  work();
}

}  // namespace

RuntimeThread::RuntimeThread() { ++runtime_depth; }
RuntimeThread::~RuntimeThread() { --runtime_depth; }
bool RuntimeThread::is_current() { return runtime_depth > 0; }

void require_may_block(std::string_view call) {
  if (RuntimeThread::is_current()) {
    fail(ErrorCode::failed_precondition,
         "{} blocks, so a kernel or a callback may not call it: use run_async", call);
  }
}

WorkerPool::WorkerPool(size_t limit) : ThreadPool{limit, as_runtime_thread} {}

}  // namespace actorflow
