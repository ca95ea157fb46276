// Reaching a process through its folder. Its socket is an abstract one, named after the folder's
// inode, so a process that is killed leaves nothing behind. Each end checks the other's user.
#pragma once

#include "actors/cluster/messenger.hpp"

namespace actorflow {

/// A job or a service takes place 0, and each task that shares its folder a later one.
inline constexpr int endpoint_places = 64;
/// For `Network`. Throws if there is no such folder.
std::string endpoint_address(const std::filesystem::path& folder, int place);

class ConsoleEndpoint {
 public:
  using Handler = std::function<WireMessage(const WireMessage&)>;

  /// A failure to listen is only a warning.
  ConsoleEndpoint(const std::filesystem::path& folder, bool is_task, Handler handler,
                  const WarningHandler& warn);

 private:
  Messenger messenger_;
};

}  // namespace actorflow
