#include <actorflow/session.hpp>

#include "actors/cluster/master/cluster_session.hpp"
#include "actors/session/local_session.hpp"
#include "schema/fail.hpp"

namespace actorflow {

Session::Session(const Graph& graph, const SessionOptions& options) {
  require_may_block("Session::Session");
  require(!options.cluster || !options.runtime, "a session takes a cluster or a runtime, not both");
  state_ = options.cluster ? MasterSession::open(graph, options)
                           : std::make_unique<LocalSession>(graph, options);
}

Session::Session(std::unique_ptr<detail::SessionState> state) : state_{std::move(state)} {}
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
int64_t Session::step() const { return state().step(); }
uint64_t Session::seed() const { return state().seed(); }
const std::optional<Checkpoint>& Session::restored() const { return state().restored(); }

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

std::vector<PlacedNode> Session::placement(const Outputs& feeds, const Fetches& fetches,
                                           const Targets& targets) {
  require_may_block("Session::placement");
  Feeds unfilled;
  for (const Output& feed : feeds) unfilled.push_back({feed, {}});
  return state().placement(state().signature_of(unfilled, fetches, targets));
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
  state().wait_for_save();
}

void Session::close() {
  require_may_block("Session::close");
  state().close();
}

}  // namespace actorflow
