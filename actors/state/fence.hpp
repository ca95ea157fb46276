#pragma once

#include "actors/state/resource.hpp"

namespace actorflow {

/// While it lives, no variable changes and no queue element moves. Making one blocks until the
/// steps that are writing have finished.
class Fence {
 public:
  using Queues = std::map<std::string, std::shared_ptr<QueueActor>>;

  /// With `write`, its holder alone may touch the variables, and may change them.
  enum class Access { read, write };

  /// `variables` are in order of rank.
  Fence(const std::vector<VariableEntry*>& variables, Queues queues, Access access = Access::read);
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence();

  std::map<std::string, QueueContents> export_queues() const;

 private:
  std::vector<std::shared_ptr<VariableActor>> leased_;
  Queues queues_;
};

}  // namespace actorflow
