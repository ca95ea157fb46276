#pragma once

#include <unistd.h>

#include "actors/network/network.hpp"

namespace actorflow::command {

/// A port for each task, held while it starts and restarts, so that no other process can come
/// between.
class LoopbackPorts {
 public:
  LoopbackPorts() = default;
  LoopbackPorts(const LoopbackPorts&) = delete;
  LoopbackPorts& operator=(const LoopbackPorts&) = delete;
  ~LoopbackPorts() { clear(); }

  void clear() {
    for (const auto& entry : std::exchange(sockets_, {})) close(entry.second);
  }
  std::string bind() {
    const BoundSocket socket = bind_loopback();
    sockets_[socket.address] = socket.descriptor;
    return socket.address;
  }
  int socket(const std::string& address) const { return sockets_.at(address); }
  int release(const std::string& address) { return sockets_.extract(address).mapped(); }

 private:
  std::map<std::string, int> sockets_;
};

}  // namespace actorflow::command
