#pragma once

#include <deque>

#include "actors/cluster/messenger.hpp"

namespace actorflow {

/// Whom a task serves for each checkpoint folder, and what it keeps between two of that master's
/// sessions. A lineage is a session and those that take over from it. Thread-safe.
class Tenancies {
 public:
  /// Holding them spares the next session from loading their data again.
  using Datasets = std::vector<std::shared_ptr<const void>>;
  struct Claim {
    /// The session that had the folder, which must be ended.
    uint64_t evicted = 0;
    /// What `leave` was given, if that was by the session that was named.
    std::optional<Checkpoint> estate{};
    Datasets datasets{};
  };

  /// Throws if another lineage has taken the folder from this one: its master was presumed dead.
  Claim claim(const std::string& folder, uint64_t lineage, uint64_t session, uint64_t predecessor);
  /// It is kept until the next claim, or until the master's link closes.
  void leave(const std::string& folder, uint64_t session, const LinkPtr& master, Checkpoint estate,
             Datasets datasets);
  void lose(const Link& link);

 private:
  struct Tenancy {
    uint64_t lineage = 0;
    uint64_t session = 0;
    std::deque<uint64_t> superseded{};
    std::optional<Checkpoint> estate{};
    Datasets datasets{};
    LinkPtr master{};
  };

  std::mutex mutex_;
  std::map<std::string, Tenancy> by_folder_;
};

}  // namespace actorflow
