#include <actorflow/session.hpp>

#include "actors/session/file_kernels.hpp"
#include "actors/session/session_state.hpp"
#include "kernels/evaluate.hpp"
#include "schema/cores.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

void require_may_block(std::string_view call) {
  if (RuntimeThread::is_current()) {
    fail(ErrorCode::failed_precondition,
         "{} blocks, so a kernel or a callback may not call it: use run_async", call);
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

Runtime::Runtime(int threads, size_t memory_limit) {
  constexpr int most_threads = 1024;
  require(threads >= 0 && threads <= most_threads, "the thread budget must be from 0 to {}, not {}",
          most_threads, threads);
  register_file_kernels();
  state_ = {new detail::RuntimeState{threads == 0 ? available_cores() : threads,
                                     memory_limit == 0 ? available_memory() / 4 * 3 : memory_limit},
            destroy_where_it_may_block<detail::RuntimeState>};
}

int Runtime::threads() const { return state_->device.resources.threads; }

size_t Runtime::memory_limit() const { return state_->device.resources.pool->limit(); }

Evaluator Runtime::evaluator() const {
  return [pool = state_->device.resources.pool](const NodeDef& def, const Tensors& inputs) {
    return evaluate_on_cpu(def, inputs, pool);
  };
}

std::vector<std::string> Runtime::containers() const { return state_->containers.names(); }

std::vector<ContainerEntry> Runtime::list_container(std::string_view container) const {
  return state_->containers.list(container);
}

void Runtime::reset_container(std::string_view container) const {
  require_may_block("Runtime::reset_container");
  state_->containers.reset(container);
}

RuntimeStats Runtime::stats() const {
  const Device& device = state_->device;
  return {state_->system.actor_count(), device.runs, device.resources.variable_copies,
          device.resources.pool->system_allocations()};
}

Session::Session(const Graph& graph, const SessionOptions& options) {
  require_may_block("Session::Session");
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
  require_may_block("Session::run");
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
  require_may_block("Session::snapshot");
  return state().snapshot();
}

void Session::save(const SaveOptions& options) {
  require_may_block("Session::save");
  state().save(options);
}

void Session::wait_for_save() {
  require_may_block("Session::wait_for_save");
  state().persistence().wait_for_save();
}

void Session::close() {
  require_may_block("Session::close");
  state().close();
}

}  // namespace actorflow
