#include <actorflow/session.hpp>

#include "actors/session/session_state.hpp"
#include "kernels/team.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

void require_may_block(std::string_view call) {
  if (RuntimeThread::is_current()) {
    fail(ErrorCode::failed_precondition,
         "Session::{} blocks, so a kernel or a callback may not call it: use run_async", call);
  }
}

/// A runtime's thread cannot wait for the work that it is itself part of, so another one does.
template <class T>
void destroy_where_it_may_block(T* object) {
  if (object != nullptr && RuntimeThread::is_current()) {
    std::thread{[object] { delete object; }}.detach();
  } else {
    delete object;
  }
}

}  // namespace

Runtime::Runtime(int threads) {
  constexpr int most_threads = 1024;
  require(threads >= 0 && threads <= most_threads, "the thread budget must be from 0 to {}, not {}",
          most_threads, threads);
  state_ = {new detail::RuntimeState{threads == 0 ? available_cores() : threads},
            destroy_where_it_may_block<detail::RuntimeState>};
}

int Runtime::threads() const { return state_->device.resources.threads; }

RuntimeStats Runtime::stats() const {
  const Device& device = state_->device;
  return {state_->system.actor_count(), device.runs, device.resources.variable_copies,
          device.resources.pool->system_allocations()};
}

Session::Session(const Graph& graph, const SessionOptions& options) {
  require_may_block("Session");
  state_ = std::make_unique<detail::SessionState>(graph, options);
}

Session::Session(Session&& other) noexcept = default;

Session& Session::operator=(Session&& other) noexcept {
  if (this != &other)
    destroy_where_it_may_block(std::exchange(state_, std::move(other.state_)).release());
  return *this;
}

Session::~Session() {
  // Callbacks that are still to come may use this object, so they end before it is taken apart.
  if (state_ && !RuntimeThread::is_current()) state_->close();
  destroy_where_it_may_block(state_.release());
}

detail::SessionState& Session::state() const {
  if (!state_) fail(ErrorCode::failed_precondition, "the session was moved from");
  return *state_;
}

const Graph& Session::graph() const { return state().graph(); }
const Runtime& Session::runtime() const { return state().runtime(); }
int64_t Session::step() const { return state().resources().commits; }
uint64_t Session::seed() const { return state().resources().seed(); }
const std::optional<Checkpoint>& Session::restored() const {
  return state().persistence().restored();
}

Tensors Session::run(const Feeds& feeds, const Fetches& fetches, const Targets& targets,
                     const RunOptions& options) {
  require_may_block("run");
  return state().run(state().signature_of(feeds, fetches, targets), feeds, options);
}

void Session::run_async(const Feeds& feeds, const Fetches& fetches, const Targets& targets,
                        StepCallback done, const RunOptions& options) {
  require(static_cast<bool>(done), "run_async needs a callback");
  state().run_async(feeds, fetches, targets, std::move(done), options);
}

std::future<Result<Tensors>> Session::run_future(const Feeds& feeds, const Fetches& fetches,
                                                 const Targets& targets,
                                                 const RunOptions& options) {
  const auto promise = std::make_shared<std::promise<Result<Tensors>>>();
  auto future = promise->get_future();
  run_async(
      feeds, fetches, targets,
      [promise](Result<Tensors> result) { promise->set_value(std::move(result)); }, options);
  return future;
}

Checkpoint Session::snapshot() {
  require_may_block("snapshot");
  return state().snapshot();
}

void Session::save(const SaveOptions& options) {
  require_may_block("save");
  state().save(options);
}

void Session::wait_for_save() {
  require_may_block("wait_for_save");
  state().persistence().wait_for_save();
}

void Session::close() {
  require_may_block("close");
  state().close();
}

}  // namespace actorflow
