#pragma once

#include "actors/cluster/messenger.hpp"
#include "actors/console/console.hpp"

namespace actorflow::shell {

/// Puts requests to a console: the workbench's own, or that of another process.
class Connection {
 public:
  explicit Connection(Console& own) : own_{&own} {}
  /// `target` is a folder or "HOST:PORT". Throws if nothing answers there.
  Connection(std::string target, const ClusterSecurity& security);

  /// Throws `cancelled` as soon as `stop` is requested.
  WireMessage ask(const std::string& command, const std::stop_token& stop, Attrs fields = {},
                  Tensors tensors = {});
  Report report(const std::string& command, const std::stop_token& stop) {
    return Report::from(ask(command, stop));
  }

 private:
  LinkPtr connect(const std::stop_token& stop);

  Console* own_ = nullptr;
  std::string target_;
  std::unique_ptr<Messenger> messenger_;
  LinkPtr link_;
};

}  // namespace actorflow::shell
