#pragma once

#include <list>
#include <mutex>

#include <actorflow/session.hpp>

namespace actorflow {

class Resources;
class Step;

/// What a session, or one task's part of one, shows of itself. Any member may be empty.
struct ObservedSession {
  Resources* resources = nullptr;
  std::function<std::vector<std::shared_ptr<Step>>()> steps{};
  std::function<std::vector<PlacedNode>()> nodes{};
  /// For the source of a Recv.
  std::function<std::string(size_t device)> task_of_device{};
};

/// The sessions of a runtime, for a shell to look at. Steps pay nothing for it. Thread-safe.
class Observatory {
 public:
  /// While it lives, the session may be visited.
  class Entry {
   public:
    Entry(Observatory& observatory, ObservedSession session) : observatory_{observatory} {
      const std::lock_guard lock{observatory.mutex_};
      place_ = observatory.sessions_.insert(observatory.sessions_.end(), std::move(session));
    }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() {
      const std::lock_guard lock{observatory_.mutex_};
      observatory_.sessions_.erase(place_);
    }

   private:
    Observatory& observatory_;
    std::list<ObservedSession>::iterator place_;
  };

  /// No session can end meanwhile, so `visit` must not wait for a step.
  void for_each(const std::function<void(const ObservedSession&)>& visit) {
    const std::lock_guard lock{mutex_};
    for (const ObservedSession& session : sessions_) visit(session);
  }

  /// For a step that is no piece of a cluster's, when it is first looked at.
  uint64_t next_step_number() { return ++last_step_number_; }

 private:
  std::mutex mutex_;
  std::list<ObservedSession> sessions_;
  std::atomic<uint64_t> last_step_number_{0};
};

}  // namespace actorflow
