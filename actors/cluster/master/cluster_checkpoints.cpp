#include "actors/cluster/master/cluster_checkpoints.hpp"

#include "schema/fail.hpp"
#include "storage/stray_parts.hpp"

namespace actorflow {
namespace {

using Names = std::vector<std::string>;

WireMessage request_for(const Roster& roster, const PartEntry& part, bool own) {
  WireMessage request = roster.message(Verb::load_part, {}, {{"own", own}});
  put_part(request.fields, part);
  return request;
}

bool is_lost_or_damaged(const Error& error) {
  return error.code() == ErrorCode::not_found || error.code() == ErrorCode::data_loss;
}

}  // namespace

ClusterCheckpoints::ClusterCheckpoints(const Roster& roster, const SessionOptions& options,
                                       const Succession& succession)
    : roster_{roster},
      warn_{options.on_warning},
      copies_{roster, options},
      persistence_{options, [this](Checkpoint& checkpoint) { find_parts(checkpoint); },
                   succession.estate ? std::optional{succession.estate->at_master} : std::nullopt} {
  std::vector<int64_t> device_counts;
  for (const Roster::Seat& seat : roster.seats()) device_counts.push_back(seat.device_count);
  WireMessage begin = roster.message(Verb::begin, {persistence_.seed(), found_.id.save},
                                     {{"device_counts", device_counts}});
  // Any task may come to run a random node.
  merge_part(found_.random_counters, random_counters_in(persistence_.unclaimed()));
  put_checkpoint(begin, std::exchange(found_.random_counters, {}));
  roster.ask(roster.for_each_task(begin));
  found_.holders.merge(claim_tasks(roster, succession));
  if (persistence_.restored() && !succession.estate) renew_copies();
}

void ClusterCheckpoints::warn(const std::string& text) const {
  if (warn_) warn_(text);
}

/// A task that has lost its disk has also lost the copies that it held for others.
void ClusterCheckpoints::renew_copies() {
  try {
    copies_.copy_parts(found_.owners, found_.id);
    copies_.copy_session();
  } catch (const Error& error) {
    warn(error.what());
  }
}

void ClusterCheckpoints::find_parts(const Checkpoint& checkpoint) {
  found_ = {};
  const auto& seats = roster_.seats();
  std::map<size_t, PartEntry> at_home;
  std::vector<PartEntry> strays;
  Roster::Messages requests;
  for (const PartEntry& part : parts_of(checkpoint.metadata)) {
    found_.id = part.id;
    const size_t task = std::ranges::find(seats, part.task, &Roster::Seat::name) - seats.begin();
    if (task == seats.size()) {
      strays.push_back(part);
      continue;
    }
    at_home[task] = part;
    requests[task] = request_for(roster_, part, true);
  }
  for (auto& [task, answer] : roster_.try_asking(std::move(requests))) {
    if (answer) {
      note_part(task, std::move(answer).value());
      found_.owners.push_back(task);
    } else {
      recover_part(task, at_home[task], answer.error());
    }
  }
  for (const PartEntry& part : strays) search_for(part, std::nullopt);
}

void ClusterCheckpoints::recover_part(size_t owner, const PartEntry& part, const Error& failure) {
  if (!is_lost_or_damaged(failure)) throw Error{failure};
  const std::optional<size_t> holder = copies_.repair(owner, part.id);
  if (!holder) return search_for(part, failure);
  note_part(owner, roster_.ask(owner, request_for(roster_, part, true)));
  found_.owners.push_back(owner);
  warn(fmt::format(
      "the part of the checkpoint on {} was {}, and came back from {}", roster_.describe(owner),
      failure.code() == ErrorCode::not_found ? "lost" : "damaged", roster_.describe(*holder)));
}

/// Any task that can read it or a copy will do, from the master on. Damage counts for more than
/// absence, since it lets an older checkpoint be used.
void ClusterCheckpoints::search_for(const PartEntry& part, std::optional<Error> failure) {
  const size_t count = roster_.seats().size();
  for (size_t i = 0; i < count; ++i) {
    const size_t task = (roster_.own_task() + i) % count;
    try {
      return note_part(task, roster_.ask(task, request_for(roster_, part, false)));
    } catch (const Error& error) {
      if (!is_lost_or_damaged(error)) throw;
      if (!failure ||
          (failure->code() == ErrorCode::not_found && error.code() == ErrorCode::data_loss))
        failure = error;
    }
  }
  throw Error{*failure};
}

void ClusterCheckpoints::note_part(size_t task, WireMessage answer) {
  for (const std::string& name : answer.fields.get<Names>("resources")) found_.holders[name] = task;
  merge_part(found_.random_counters, take_checkpoint(answer));
}

void ClusterCheckpoints::require_same_model(const std::vector<const Node*>& nodes) const {
  std::set<std::string> in_parts;
  for (const auto& entry : found_.holders) in_parts.insert(entry.first);
  persistence_.require_same_model(nodes, in_parts);
}

Checkpoint ClusterCheckpoints::bring(const std::vector<const Node*>& declarations, size_t task) {
  Checkpoint stored;
  std::map<size_t, Names> wanted;
  for (const Node* node : declarations) {
    const std::string& name = node->outputs[0].resource->name;
    if (node->declares(ResourceInfo::Kind::variable)) {
      if (Tensor value = persistence_.take_variable(*node); value.has_value())
        stored.variables[name] = std::move(value);
    }
    merge_part(stored, persistence_.release(name));
    const auto holder = found_.holders.extract(name);
    if (holder && holder.mapped() != task) wanted[holder.mapped()].push_back(name);
  }
  Roster::Messages requests;
  for (const auto& [holder, names] : wanted)
    requests[holder] = roster_.message(Verb::release, {}, {{"resources", names}});
  for (auto& entry : roster_.ask(std::move(requests)))
    merge_part(stored, take_checkpoint(entry.second));
  return stored;
}

Checkpoint ClusterCheckpoints::cut(StepBoard& steps,
                                   const std::function<Roster::Messages()>& requests,
                                   Roster::Messages& answers) {
  Checkpoint checkpoint = persistence_.unclaimed();
  steps.pause_training(roster_.node().options().patience);
  checkpoint.step = steps.commits();
  try {
    answers = roster_.ask(requests());
  } catch (...) {
    steps.resume_training();
    throw;
  }
  steps.resume_training();
  for (auto& entry : answers) {
    if (entry.second.fields.contains("state"))
      merge_part(checkpoint, take_checkpoint(entry.second));
  }
  return checkpoint;
}

Checkpoint ClusterCheckpoints::snapshot(StepBoard& steps) {
  Roster::Messages answers;
  return cut(
      steps, [&] { return roster_.for_each_task(roster_.message(Verb::snapshot)); }, answers);
}

void ClusterCheckpoints::save(StepBoard& steps, const SaveOptions& options) {
  const PartId id{persistence_.run(), unique_number()};
  const auto requests = [&] {
    const auto step = static_cast<uint64_t>(steps.commits());
    Roster::Messages all = roster_.for_each_task(
        options.gather ? roster_.message(Verb::snapshot)
                       : roster_.message(Verb::save_part, {id.run, id.save, step},
                                         {{"require_finite", options.require_finite}}));
    // A client has no name to keep a part under.
    if (roster_.is_client()) all[roster_.own_task()] = roster_.message(Verb::snapshot);
    return all;
  };
  const auto writers = std::make_shared<std::vector<size_t>>();
  const auto cut_parts = [&] {
    Roster::Messages answers;
    Checkpoint checkpoint = cut(steps, requests, answers);
    for (const auto& [task, answer] : answers) {
      if (answer.numbers == std::vector<uint64_t>{1}) writers->push_back(task);
    }
    return CheckpointCut{std::move(checkpoint)};
  };
  persistence_.save(cut_parts, options,
                    [this, id, writers](CheckpointStore& store, CheckpointCut checkpoint) {
                      write(store, std::move(checkpoint), id, *writers);
                    });
}

/// The checkpoint exists once its manifest does, which is after both copies of every part.
void ClusterCheckpoints::write(CheckpointStore& store, CheckpointCut checkpoint, PartId id,
                               const std::vector<size_t>& writers) {
  try {
    Roster::Messages requests;
    for (const size_t task : writers) requests[task] = roster_.message(Verb::await_part);
    std::vector<PartEntry> parts;
    for (const auto& [task, answer] : roster_.ask(std::move(requests)))
      parts.push_back({roster_.seats()[task].name, id, answer.numbers.at(0)});
    copies_.copy_parts(writers, id);
    if (!copied_saves_) copied_saves_ = PartsInUse::of(store, id.run).saves;
    set_parts(checkpoint.rest.metadata, parts);
    store.save(checkpoint);
  } catch (...) {
    // Otherwise one full disk would have the others fill up with parts of no checkpoint.
    drop_unused_parts(store, id.run, false);
    throw;
  }
  bool is_copied = true;
  try {
    copies_.copy_session();
  } catch (const Error& error) {
    is_copied = false;
    warn(error.what());
  }
  for (const Error& error : drop_unused_parts(store, id.run, is_copied))
    warn(error.at("cannot drop old checkpoints").what());
}

std::vector<Error> ClusterCheckpoints::drop_unused_parts(CheckpointStore& store, uint64_t run,
                                                         bool is_copied) {
  PartsInUse in_use;
  try {
    in_use = PartsInUse::of(store, run);
  } catch (...) {
    return {Error::from_current_exception()};
  }
  if (is_copied) {
    copied_saves_ = in_use.saves;
  } else {
    in_use.sequences.clear();
    if (copied_saves_)
      in_use.saves.insert(in_use.saves.end(), copied_saves_->begin(), copied_saves_->end());
  }
  WireMessage keep = roster_.message(Verb::keep_parts);
  put_parts_in_use(keep.fields, in_use);
  std::vector<Error> failures;
  for (const auto& entry : roster_.try_asking(roster_.for_each_task(keep))) {
    if (!entry.second) failures.push_back(entry.second.error());
  }
  return failures;
}

}  // namespace actorflow
