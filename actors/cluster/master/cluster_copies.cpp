#include "actors/cluster/master/cluster_copies.hpp"

#include "actors/cluster/master/copy_holders.hpp"
#include "schema/fail.hpp"
#include "storage/checkpoint_copies.hpp"

namespace actorflow {

ClusterCopies::ClusterCopies(const Roster& roster, const SessionOptions& options)
    : roster_{roster} {
  std::vector<TaskPlace> tasks;
  for (const Roster::Seat& seat : roster.seats()) tasks.push_back({seat.name, seat.address});
  for (size_t task = 0; task < tasks.size(); ++task) holders_.push_back(copy_holders(tasks, task));
  if (options.checkpoints.empty()) return;
  session_label_ = session_label(run_of(options.checkpoints));
  if (!newest_sequence_in(options.checkpoints))
    recover_session(options.checkpoints, options.on_warning);
}

void ClusterCopies::recover_session(const std::filesystem::path& folder,
                                    const WarningHandler& warn) const {
  Roster::Messages requests;
  for (const size_t task : holders_[roster_.own_task()])
    requests[task] = roster_.message(Verb::find_copy, {}, {{"label", session_label_}});
  uint64_t newest = 0;
  size_t holder = 0;
  for (const auto& [task, answer] : roster_.ask(std::move(requests))) {
    if (answer.numbers.at(0) <= newest) continue;
    newest = answer.numbers[0];
    holder = task;
  }
  if (newest == 0) return;
  try {
    roster_.ask(holder, send_session(roster_.own_task()));
  } catch (const Error& error) {
    if (!newest_sequence_in(folder)) throw;
    if (warn) warn(error.what());  // An older one did not arrive.
  }
  if (!warn) return;
  warn(fmt::format(
      "{} had no checkpoints, and got them back from {}; to start afresh, use another folder",
      folder.string(), roster_.describe(holder)));
}

WireMessage ClusterCopies::send_part(size_t owner, PartId id, size_t to, bool verify) const {
  return roster_.message(Verb::send_copy, {to, verify ? 1U : 0U, id.sequence()},
                         {{"label", part_label(roster_.seats()[owner].name)}});
}

WireMessage ClusterCopies::send_session(size_t to) const {
  return roster_.message(Verb::send_copy, {to, 0}, {{"label", session_label_}});
}

void ClusterCopies::copy_parts(const std::vector<size_t>& tasks, PartId id) const {
  Roster::Messages requests;
  for (const size_t task : tasks) {
    if (!holders_[task].empty()) requests[task] = send_part(task, id, holders_[task][0], false);
  }
  roster_.ask(std::move(requests));
}

void ClusterCopies::copy_session() const {
  const std::vector<size_t>& holders = holders_[roster_.own_task()];
  if (!holders.empty()) roster_.ask(roster_.own_task(), send_session(holders[0]));
}

std::optional<size_t> ClusterCopies::repair(size_t owner, PartId id) const {
  // The cluster may have had other tasks or hosts when the copy was made.
  for (const size_t holder : holders_[owner]) {
    try {
      roster_.ask(holder, send_part(owner, id, owner, true));
      return holder;
    } catch (const Error&) {
      continue;  // If it matters, the search for the part meets it again.
    }
  }
  return std::nullopt;
}

}  // namespace actorflow
