#pragma once

#include "apps/command/cluster.hpp"
#include "apps/shell/shell.hpp"

namespace CLI {
class App;
}

namespace actorflow::command {

struct ShellArguments {
  shell::ShellOptions options;
  bool has_failed = false;
};

/// The arguments must outlive the app.
void add_shell(CLI::App& app, ShellArguments& arguments);

}  // namespace actorflow::command
