#pragma once

#include <actorflow/session.hpp>

#include "actors/state/resource.hpp"

namespace actorflow {

/// The variables, queues and mutexes that a runtime keeps for all its sessions. Thread-safe.
class Containers {
 public:
  /// The one of this name, which `make` is called for if there is none yet.
  std::shared_ptr<Resource> find_or_add(const std::string& container, const std::string& name,
                                        const std::function<std::shared_ptr<Resource>()>& make);

  std::vector<std::string> names() const;
  std::vector<ContainerEntry> list(std::string_view container) const;
  void reset(std::string_view container);

  /// Held by a session while it gives shared variables their first values, so that only one does.
  std::mutex adoption_mutex;

 private:
  using Contents = std::map<std::string, std::shared_ptr<Resource>>;

  mutable std::mutex mutex_;
  std::map<std::string, Contents, std::less<>> containers_;
};

}  // namespace actorflow
