#pragma once

#include <shared_mutex>

#include "actors/cluster/host/hosted_copies.hpp"
#include "actors/cluster/host/hosted_steps.hpp"
#include "actors/session/local_session.hpp"

namespace actorflow {

/// What one task holds of a session: the variables and queues that are placed on it, and its pieces
/// of each step. Thread-safe.
class HostedSession {
 public:
  /// `open` has the numbers of this task and of the master, and the fields "tasks", "addresses",
  /// "folder", "batch_ops" and "check_numerics".
  HostedSession(detail::ClusterState& node, const LinkPtr& master_link, const WireMessage& open);

  /// The answer to `open`: the number of its devices, and the ops that it has "kernels" for.
  WireMessage describe_task() const;
  const LinkPtr& master_link() const { return peers_->master_link(); }
  /// On the master's own task, before `begin`: the session's graph, and its links by task.
  void share_with_master(const Graph& graph, const std::vector<LinkPtr>& links,
                         WarningHandler warn);

  /// It may block.
  WireMessage handle(const LinkPtr& link, WireMessage request);
  void notify(WireMessage notice) { steps_.handle(std::move(notice)); }
  void lose(const Link& link, const Error& reason);
  /// Blocks until its steps, inputs and saves have ended.
  void close();

 private:
  LocalSession& state();
  void begin(WireMessage request);
  /// Where this task keeps the session's parts, which one lineage has at a time. Empty if nowhere.
  std::string tenancy() const;
  void claim(const WireMessage& request);
  WireMessage bequeath(const WireMessage& request);
  WireMessage bookmarks();
  WireMessage declare(WireMessage request);
  void enroll(const WireMessage& request);
  std::shared_ptr<const HostedPiece> compile(const GraphPiece& piece);
  WireMessage load_part(const WireMessage& request);
  WireMessage release(const WireMessage& request);
  WireMessage save_part(const WireMessage& request);
  std::shared_ptr<const detail::DatasetStage> find_dataset(const Node& input);

  detail::ClusterState& node_;
  SessionOptions options_;
  std::filesystem::path folder_;
  std::optional<Graph> master_graph_;
  std::shared_ptr<Peers> peers_;
  HostedParts parts_;
  std::stop_source closing_;
  HostedCopies copies_;
  /// Shared by the requests that are being handled.
  std::shared_mutex in_use_;
  std::mutex declaring_;
  std::mutex datasets_mutex_;
  /// The last that a recipe made here, or in the session before.
  Tenancies::Datasets datasets_;
  /// Its graph has only the nodes that declare resources.
  std::optional<LocalSession> state_;
  HostedSteps steps_{peers_};
  Observatory::Entry observed_{detail::RuntimeAccess::state(node_.runtime()).observatory,
                               steps_.observation()};
};

}  // namespace actorflow
