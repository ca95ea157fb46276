#include "actors/jobs/job_recovery.hpp"

#include "schema/fail.hpp"

namespace actorflow {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::duration<double> stretch_time = 400ms;

bool is_worker(const TaskName& task) { return task.job == "worker" || task.job == "chief"; }

std::string listed(const std::vector<TaskName>& tasks) {
  std::vector<std::string> names;
  names.reserve(tasks.size());
  for (const TaskName& task : tasks) names.push_back(task.to_string());
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

JobRecovery::JobRecovery(JobReplicas& replicas, SessionOptions session, const TrainOptions& options)
    : replicas_{replicas},
      session_options_{std::move(session)},
      options_{options},
      node_{detail::ClusterState::of(*replicas.cluster())} {}

void JobRecovery::tell(const std::string& text) const {
  if (options_.on_warning) options_.on_warning(text);
}

bool JobRecovery::needs(const TaskName& task) const {
  return task.job == "ps" && replicas_.options().kind != StrategyKind::allreduce;
}

std::vector<TaskName> JobRecovery::missing(const std::vector<TaskName>& present,
                                           bool wants_all) const {
  const bool has_worker = std::ranges::any_of(present, is_worker);
  std::vector<TaskName> absent = node_.options().spec.tasks();
  std::erase_if(absent, [&](const TaskName& task) {
    const bool is_wanted = wants_all || needs(task) || (is_worker(task) && !has_worker);
    return !is_wanted || std::ranges::count(present, task) > 0;
  });
  return absent;
}

std::vector<TaskName> JobRecovery::await_tasks(Clock::time_point give_up_on_spares) {
  const Clock::time_point start = Clock::now();
  const Clock::time_point deadline = trouble_began_.value_or(start) + node_.options().patience;
  for (bool has_told = false;;) {
    std::vector<TaskName> found = present();
    const Clock::time_point now = Clock::now();
    const std::vector<TaskName> absent = missing(found, now < give_up_on_spares);
    if (absent.empty()) return found;
    if (!has_opened_) attendance_.throw_refusal();
    if (options_.stop.stop_requested() || node_.stop_token().stop_requested())
      fail(ErrorCode::cancelled, "stopped while waiting for {}; the checkpoints are whole",
           listed(absent));
    if (now >= deadline) {
      fail(ErrorCode::deadline_exceeded, "cannot reach {} after {:g} s; the checkpoints are whole",
           listed(absent), std::chrono::duration<double>{node_.options().patience}.count());
    }
    if (now - start > 3s && !std::exchange(has_told, true))
      tell(fmt::format("waiting for {} to start", listed(absent)));
    attendance_.await_change(now + 100ms, options_.stop);
  }
}

bool JobRecovery::has_lost_link() const {
  return std::ranges::any_of(links_, [](const LinkPtr& link) { return !link || !link->is_open(); });
}

std::vector<TaskName> JobRecovery::present() {
  std::vector<TaskName> tasks = attendance_.present();
  std::erase_if(shut_out_, [](const LinkPtr& link) { return !link || !link->is_open(); });
  std::erase_if(tasks, [&](const TaskName& task) {
    return std::ranges::count(shut_out_, attendance_.links_to({task})[0]) > 0;
  });
  return tasks;
}

// If the fault is not theirs, it comes again without them.
bool JobRecovery::shut_out_newcomers(const Error& failure) {
  const ErrorCode code = failure.code();
  if (newcomers_.empty() || code == ErrorCode::cancelled || code == ErrorCode::already_exists ||
      code == ErrorCode::deadline_exceeded)
    return false;
  for (const LinkPtr& link : attendance_.links_to(newcomers_)) shut_out_.push_back(link);
  tell(fmt::format("the job failed as {} joined, which is left out until it is started again",
                   listed(std::exchange(newcomers_, {}))));
  return true;
}

bool JobRecovery::can_survive(const Error& failure) {
  if (failure.code() != ErrorCode::unavailable) return shut_out_newcomers(failure);
  const Clock::time_point now = Clock::now();
  const Clock::duration lasted = now - trouble_began_.emplace(trouble_began_.value_or(now));
  if (has_lost_link()) return lasted < node_.options().patience;
  // A failure that names no link may be one of a disk, and last.
  const auto limit =
      is_link_failure(failure) ? node_.options().patience : node_.options().peer_timeout;
  if (!has_opened_ || options_.stop.stop_requested() || lasted >= limit) return false;
  attendance_.await_change(now + std::min<Clock::duration>(lasted / 2, 5s), options_.stop);
  return true;
}

void JobRecovery::note_progress() {
  if (!trouble_began_) return;
  const std::chrono::duration<double> lost =
      Clock::now() - *std::exchange(trouble_began_, std::nullopt);
  tell(fmt::format("training again, {:.2f} s after the failure", lost.count()));
}

bool JobRecovery::has_newcomers() {
  const StrategyOptions& strategy = replicas_.options();
  const bool has_spare_work = std::ranges::count_if(tasks_, is_worker) * strategy.devices <
                              strategy.replicas + strategy.backup_workers;
  return std::ranges::any_of(present(), [&](const TaskName& task) {
    // One that the job began with also keeps copies of checkpoints.
    return !has_task(task) && (has_spare_work || task.index < node_.options().spec.count(task.job));
  });
}

int64_t JobRecovery::begin_stretch(Session& session, int64_t steps) {
  const StrategyOptions& strategy = replicas_.options();
  const bool overlaps = strategy.kind == StrategyKind::async || strategy.backup_workers > 0 ||
                        strategy.steps_in_flight > 1;
  // Steps that overlap stop doing so at the end of a stretch, which must then be rare.
  const int64_t least = overlaps ? int64_t{16} * strategy.replicas * strategy.steps_in_flight : 1;
  const double growth = std::min(stretch_time / (Clock::now() - stretch_began_), 8.0);
  const auto fitting = static_cast<int64_t>(static_cast<double>(stretch_steps_) * growth);
  bookmarks_ = collect_bookmarks(MasterSession::of(session).roster());
  stretch_steps_ = std::max(fitting, least);
  stretch_began_ = Clock::now();
  if (std::exchange(has_stretched_, true)) newcomers_.clear();
  steps = std::min(steps, stretch_steps_);
  stretch_steps_ = std::min(stretch_steps_, 8 * steps);
  return steps;
}

std::optional<Estate> JobRecovery::settle(Session& session) {
  MasterSession& master = MasterSession::of(session);
  const auto& mirrors = replicas_.strategy().mirrors();
  const auto source = std::ranges::find_if(
      mirrors, [&](const VariableMirror& mirror) { return master.is_up_to_date(mirror.device); });
  std::optional<StandIn> stand_in;
  if (source != mirrors.end())
    stand_in = {{*source->device.job, *source->device.task}, source->prefix};
  Estate estate = master.bequeath(stand_in);
  if (!bookmarks_ || (!mirrors.empty() && !stand_in)) return std::nullopt;
  for (const auto& [input, used] : replicas_.batches_taken()) {
    estate.at_master.state["input/" + input] =
        Bookmark::from(bookmarks_->at(input)).after_using(used).to_tensor();
  }
  return estate;
}

bool JobRecovery::suffices(const Estate& estate) {
  const auto is_held = [&](const Node* node) {
    if (!node->declares(ResourceInfo::Kind::variable) || is_transient(*node)) return true;
    return estate.holders.contains(node->outputs[0].resource->name);
  };
  return std::ranges::all_of(nodes_of(replicas_.strategy().graph()), is_held) &&
         std::ranges::all_of(estate.holders,
                             [&](const auto& entry) { return has_task(entry.second); });
}

Session JobRecovery::open_on_tasks(std::optional<Estate>& estate,
                                   Clock::time_point give_up_on_spares) {
  for (int attempt = 1;; ++attempt) {
    tasks_ = await_tasks(give_up_on_spares);
    const std::vector<LinkPtr> earlier = std::exchange(links_, attendance_.links_to(tasks_));
    for (size_t i = 0; has_opened_ && i < tasks_.size(); ++i) {
      if (!needs(tasks_[i]) && std::ranges::count(earlier, links_[i]) == 0)
        newcomers_.push_back(tasks_[i]);
    }
    has_stretched_ = false;
    replicas_.spread_over(node_.directory().spec(), tasks_);
    if (estate && (attempt > 2 || !suffices(*estate))) estate.reset();
    try {
      Session session = MasterSession::wrap(MasterSession::open(
          replicas_.strategy().graph(), session_options_, {lineage_, tasks_, estate}));
      has_opened_ = true;
      return session;
    } catch (const Error& error) {
      // A task that is away may have the only copy of a part.
      const bool lacks_part =
          error.code() == ErrorCode::not_found && !missing(tasks_, true).empty();
      const bool lacks_estate =
          estate && error.code() == ErrorCode::unavailable && !has_lost_link();
      if (lacks_estate) estate.reset();
      if (!lacks_part && !lacks_estate && !can_survive(error)) throw;
      if (lacks_part) give_up_on_spares = Clock::time_point::max();
      tell(error.what());
    }
  }
}

Session JobRecovery::open() {
  std::optional<Estate> none;
  // A task that starts late would otherwise find a short job over, and wait for it for ever.
  const bool resumes = replicas_.resumes();
  return open_on_tasks(
      none, resumes ? Clock::now() + 2 * node_.options().peer_timeout : Clock::time_point::max());
}

Session JobRecovery::reopen() {
  std::optional<Estate> none;
  bookmarks_.reset();
  return open_on_tasks(none, {});
}

bool JobRecovery::reform(Session& session) {
  std::optional<Estate> estate = settle(session);
  session = open_on_tasks(estate, {});
  const std::string how = estate ? fmt::format("going on from step {}", session.step())
                                 : fmt::format("going back to step {}", session.step());
  const std::vector<TaskName> absent = missing(tasks_, true);
  tell(fmt::format("{}{}: {}", how, absent.empty() ? "" : " without " + listed(absent),
                   replicas_.strategy().description()));
  if (!estate) bookmarks_.reset();
  return estate.has_value();
}

}  // namespace actorflow
