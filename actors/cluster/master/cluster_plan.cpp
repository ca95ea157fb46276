#include "actors/cluster/master/cluster_plan.hpp"

namespace actorflow {

ClusterPlan::ClusterPlan(const Roster& roster, Signature asked, const Partition& partition)
    : signature{std::move(asked)},
      arbiter{partition.arbiter},
      waits_after_commit{partition.waits_after_commit},
      session_{roster.session()} {
  std::map<size_t, std::vector<const GraphPiece*>> pieces_by_task;
  for (const GraphPiece& piece : partition.pieces) {
    const size_t task = roster.task_of(piece.device);
    shares.push_back({piece.device, task, piece.fetches, piece.commit_channel.has_value()});
    if (partition.late_devices.contains(piece.device)) late_tasks.insert(task);
    pieces_by_task[task].push_back(&piece);
    for (const NodeDef& node : piece.graph.nodes)
      nodes.push_back({node.name, node.op, roster.devices()[piece.device]});
  }
  Roster::Messages requests;
  for (const auto& [task, pieces] : pieces_by_task) {
    std::set<int64_t> feeds;
    for (const GraphPiece* piece : pieces) feeds.insert(piece->feeds.begin(), piece->feeds.end());
    feeds_by_task[task].assign(feeds.begin(), feeds.end());
    put_pieces((requests[task] = roster.message(Verb::enroll, {id})).fields, pieces);
    links_.push_back(roster.seats()[task].link);
  }
  try {
    roster.ask(std::move(requests));
  } catch (...) {
    forget();
    throw;
  }
}

void ClusterPlan::forget() {
  for (const LinkPtr& link : links_) link->send(message_of(Verb::forget, {session_, id}));
}

}  // namespace actorflow
