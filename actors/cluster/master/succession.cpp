#include "actors/cluster/master/succession.hpp"

#include "schema/fail.hpp"

namespace actorflow {
namespace {

using Names = std::vector<std::string>;

}  // namespace

Estate collect_estate(const Roster& roster, const std::optional<StandIn>& stand_in) {
  Roster::Messages requests = roster.for_each_task(roster.message(Verb::bequeath));
  for (auto& [task, request] : requests) {
    if (stand_in && roster.seats()[task].name == stand_in->task)
      request.fields.set("prefix", stand_in->prefix);
  }
  Estate estate{roster.session()};
  for (auto& [task, result] : roster.try_asking(std::move(requests))) {
    if (!result) continue;
    WireMessage answer = std::move(result).value();
    const TaskName& name = roster.seats()[task].name;
    for (const std::string& resource : answer.fields.get<Names>("resources")) {
      if (!estate.holders.contains(resource) || (stand_in && name == stand_in->task))
        estate.holders[resource] = name;
    }
    merge_part(estate.at_master, take_checkpoint(answer));
  }
  return estate;
}

std::map<std::string, size_t> claim_tasks(const Roster& roster, const Succession& succession) {
  const auto& seats = roster.seats();
  std::map<std::string, size_t> holders;
  std::vector<Names> shares(seats.size());
  for (const auto& [resource, holder] : succession.estate.value_or(Estate{}).holders) {
    const size_t task = std::ranges::find(seats, holder, &Roster::Seat::name) - seats.begin();
    if (task == seats.size())
      fail(ErrorCode::unavailable, "lost {}, which held \"{}\"", holder.to_string(), resource);
    holders[resource] = task;
    shares[task].push_back(resource);
  }
  const uint64_t predecessor = succession.estate ? succession.estate->session : 0;
  Roster::Messages requests;
  for (size_t task = 0; task < seats.size(); ++task)
    requests[task] = roster.message(Verb::claim, {succession.lineage, predecessor},
                                    {{"resources", shares[task]}});
  roster.ask(std::move(requests));
  return holders;
}

NamedTensors collect_bookmarks(const Roster& roster) {
  NamedTensors bookmarks;
  for (auto& entry : roster.ask(roster.for_each_task(roster.message(Verb::bookmarks))))
    bookmarks.merge(take_checkpoint(entry.second).state);
  return bookmarks;
}

}  // namespace actorflow
