#include "actors/cluster/master/cluster_checkpoints.hpp"

#include "schema/fail.hpp"

namespace actorflow {
namespace {

using Names = std::vector<std::string>;

WireMessage request_for(const Roster& roster, const PartEntry& part) {
  WireMessage request = roster.message(Verb::load_part);
  put_part(request.fields, part);
  return request;
}

}  // namespace

ClusterCheckpoints::ClusterCheckpoints(const Roster& roster, const SessionOptions& options,
                                       const Succession& succession)
    : roster_{roster},
      warn_{options.on_warning},
      persistence_{options, [this](Checkpoint& checkpoint) { find_parts(checkpoint); },
                   succession.estate ? std::optional{succession.estate->at_master} : std::nullopt} {
  std::vector<int64_t> device_counts;
  for (const Roster::Seat& seat : roster.seats()) device_counts.push_back(seat.device_count);
  WireMessage begin = roster.message(Verb::begin, {persistence_.seed(), found_.save},
                                     {{"device_counts", device_counts}});
  // Any task may come to run a random node.
  merge_part(found_.random_counters, random_counters_in(persistence_.unclaimed()));
  put_checkpoint(begin, std::exchange(found_.random_counters, {}));
  roster.ask(roster.for_each_task(begin));
  found_.holders.merge(claim_tasks(roster, succession));
}

void ClusterCheckpoints::find_parts(const Checkpoint& checkpoint) {
  found_ = {};
  const auto& seats = roster_.seats();
  std::map<size_t, PartEntry> at_home;
  std::vector<PartEntry> strays;
  Roster::Messages requests;
  for (const PartEntry& part : parts_of(checkpoint.metadata)) {
    found_.save = part.id.save;
    const size_t task = std::ranges::find(seats, part.task, &Roster::Seat::name) - seats.begin();
    if (task == seats.size()) {
      strays.push_back(part);
      continue;
    }
    at_home[task] = part;
    requests[task] = request_for(roster_, part);
  }
  for (auto& [task, answer] : roster_.try_asking(std::move(requests))) {
    if (answer) {
      note_part(task, std::move(answer).value());
    } else {
      search_for(at_home[task], answer.error(), task);
    }
  }
  for (const PartEntry& part : strays) search_for(part, std::nullopt, std::nullopt);
}

/// Among the other tasks, from the master on. `failure` is that of the task that was `asked`.
void ClusterCheckpoints::search_for(const PartEntry& part, std::optional<Error> failure,
                                    std::optional<size_t> asked) {
  const size_t count = roster_.seats().size();
  for (size_t i = 0; i < count; ++i) {
    const size_t task = (roster_.own_task() + i) % count;
    if (task == asked) continue;
    if (failure && failure->code() != ErrorCode::not_found) break;
    try {
      return note_part(task, roster_.ask(task, request_for(roster_, part)));
    } catch (const Error& error) {
      if (!failure || error.code() != ErrorCode::not_found) failure = error;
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
                       : roster_.message(Verb::save_part, {id.run, id.save, step}));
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
    return checkpoint;
  };
  persistence_.save(cut_parts, options,
                    [this, id, writers](CheckpointStore& store, Checkpoint checkpoint) {
                      write(store, std::move(checkpoint), id, *writers);
                    });
}

/// The checkpoint exists once its manifest does, which is after every part.
void ClusterCheckpoints::write(CheckpointStore& store, Checkpoint checkpoint, PartId id,
                               const std::vector<size_t>& writers) const {
  Roster::Messages requests;
  for (const size_t task : writers) requests[task] = roster_.message(Verb::await_part);
  std::vector<PartEntry> parts;
  for (const auto& [task, answer] : roster_.ask(std::move(requests)))
    parts.push_back({roster_.seats()[task].name, id, answer.numbers.at(0)});
  set_parts(checkpoint.metadata, parts);
  store.save(checkpoint);

  std::set<uint64_t> saves;
  for (const PartEntry& part : store.parts_in_use()) saves.insert(part.id.save);
  WireMessage keep = roster_.message(Verb::keep_parts, {id.run});
  keep.numbers.insert(keep.numbers.end(), saves.begin(), saves.end());
  for (const auto& entry : roster_.try_asking(roster_.for_each_task(keep))) {
    if (!entry.second && warn_)
      warn_(entry.second.error().at("cannot drop old checkpoints").what());
  }
}

}  // namespace actorflow
