#include "actors/cluster/host/hosted_steps.hpp"

#include "schema/fail.hpp"

namespace actorflow {

void HostedSteps::add_plan(uint64_t id, Pieces pieces) {
  std::set<int64_t> feeds;
  for (const auto& piece : pieces) feeds.insert(piece->feeds.begin(), piece->feeds.end());
  auto plan =
      std::make_shared<HostedPlan>(HostedPlan{std::move(pieces), {feeds.begin(), feeds.end()}});
  const std::lock_guard lock{mutex_};
  if (!closed_) plans_[id] = std::move(plan);
}

void HostedSteps::handle(WireMessage notice) {
  const Verb verb = verb_of(notice);
  if (verb == Verb::run) return run(notice);
  if (verb == Verb::tensors) return deliver(std::move(notice));
  std::unique_lock lock{mutex_};
  if (verb == Verb::forget) {
    const auto forgotten = plans_.extract(notice.numbers.at(1));
    return lock.unlock();
  }
  require(verb == Verb::abort, "there is no notice of kind {}", notice.kind);
  const auto found = runs_.find({notice.numbers.at(1), notice.numbers.at(2)});
  if (found == runs_.end()) return;
  const std::shared_ptr<PieceRun> aborted = found->second;
  lock.unlock();
  aborted->abort(error_in(notice.fields).value(), notice.numbers.at(3));
}

std::shared_ptr<PieceRun> HostedSteps::find_or_add(Key key) {
  if (closed_ || key.first < oldest_ || failed_.contains(key)) return nullptr;
  std::shared_ptr<PieceRun>& found = runs_[key];
  if (!found) found = std::make_shared<PieceRun>(peers_, key.first, key.second);
  return found;
}

void HostedSteps::forget_before(uint64_t step) {
  oldest_ = std::max(oldest_, step);
  // A signal that the master stood in for may have come after its piece had ended.
  for (auto next = runs_.begin(); next != runs_.end() && next->first.first < oldest_;)
    next = next->second->is_prepared() ? std::next(next) : runs_.erase(next);
  failed_.erase(failed_.begin(), failed_.lower_bound({oldest_, 0}));
}

void HostedSteps::run(const WireMessage& notice) {
  const uint64_t step = notice.numbers.at(2);
  std::vector<std::shared_ptr<PieceRun>> ready;
  {
    const std::lock_guard lock{mutex_};
    if (closed_) return;
    forget_before(std::min(step, notice.numbers.at(3)));
    const HostedPlan& plan = *plans_.at(notice.numbers[1]);
    for (const auto& piece : plan.pieces) {
      Feeds feeds;
      for (const int64_t feed : piece->feeds)
        feeds.push_back(
            {{},
             notice.tensors.at(std::ranges::lower_bound(plan.feeds, feed) - plan.feeds.begin())});
      const Key key{step, piece->device};
      const std::shared_ptr<PieceRun>& next = ready.emplace_back(find_or_add(key));
      require(next && !next->is_prepared(), "step {} was run before", step);
      next->prepare(piece, feeds, notice,
                    [this, key](WireMessage done) { finish(key, std::move(done)); });
      ++running_;
    }
  }
  for (const auto& next : ready) line_->add(next);
}

void HostedSteps::deliver(WireMessage notice) {
  std::shared_ptr<PieceRun> target;
  for (size_t i = 0; i < notice.tensors.size(); ++i) {
    const size_t first = 2 + 3 * i;
    const Inbox::Key key{notice.numbers.at(first + 1), notice.numbers.at(first + 2)};
    if (i == 0 || notice.numbers[first] != notice.numbers[first - 3]) {
      const std::lock_guard lock{mutex_};
      target = find_or_add({notice.numbers[1], notice.numbers[first]});
    }
    if (target) target->inbox().put(key, std::move(notice.tensors[i]));
  }
}

void HostedSteps::finish(Key key, WireMessage done) {
  const LinkPtr master = peers_->master_link();
  {
    const std::lock_guard lock{mutex_};
    runs_.erase(key);
    if (done.fields.contains("error")) failed_.insert(key);
  }
  master->send(std::move(done));
  const std::lock_guard lock{mutex_};
  if (--running_ == 0 && closed_) idle_.notify_all();
}

// It is for the master to stop them, since a piece must not stop once its arbiter has committed.
void HostedSteps::lose(size_t task, const Error& reason) {
  std::set<uint64_t> steps;
  {
    const std::lock_guard lock{mutex_};
    for (const auto& [key, running] : runs_) {
      if (running->uses_task(task)) steps.insert(key.first);
    }
  }
  for (const uint64_t step : steps) {
    WireMessage trouble = message_of(Verb::trouble, {peers_->session(), step, task});
    put_error(trouble.fields, reason);
    peers_->master_link()->send(std::move(trouble));
  }
}

ObservedSession HostedSteps::observation() {
  const auto steps = [this] {
    const std::lock_guard lock{mutex_};
    std::vector<std::shared_ptr<Step>> running;
    for (const auto& entry : runs_) {
      if (std::shared_ptr<Step> step = entry.second->step()) running.push_back(std::move(step));
    }
    return running;
  };
  const auto nodes = [this] {
    const std::lock_guard lock{mutex_};
    std::vector<PlacedNode> placed;
    for (const auto& entry : plans_) {
      for (const auto& piece : entry.second->pieces) {
        for (const Node* node : nodes_of(piece->executable->plan().graph))
          placed.push_back({node->def.name, node->def.op, piece->environment.device.name});
      }
    }
    return placed;
  };
  return {nullptr, steps, nodes,
          [this](size_t device) { return peers_->name_of(peers_->task_of(device)); }};
}

void HostedSteps::close() {
  std::unique_lock lock{mutex_};
  closed_ = true;
  const auto in_flight = std::exchange(runs_, {});
  const auto plans = std::exchange(plans_, {});
  lock.unlock();
  for (const auto& entry : in_flight)
    entry.second->abort({ErrorCode::unavailable, "the task has closed the session"},
                        abort_is_final);
  lock.lock();
  idle_.wait(lock, [&] { return running_ == 0; });
}

}  // namespace actorflow
