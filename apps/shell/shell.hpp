#pragma once

#include <actorflow/cluster.hpp>

namespace actorflow::shell {

struct ShellOptions {
  /// A folder or "HOST:PORT". Empty for the workbench alone.
  std::string connect;
  ClusterSecurity security;
  /// With none, commands come from stdin.
  std::vector<std::string> commands;
  /// Of the workbench.
  int devices = 1;
  bool json = false;
  bool read_only = false;
  /// Whether every question counts as answered.
  bool yes = false;
};

/// Returns false if a script's command has failed, which ends it, and has been reported.
bool run_shell(const ShellOptions& options);

}  // namespace actorflow::shell
