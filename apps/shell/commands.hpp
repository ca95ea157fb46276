#pragma once

#include "apps/shell/printer.hpp"
#include "apps/shell/scanner.hpp"
#include "apps/shell/workbench.hpp"

namespace actorflow::shell {

/// What a command has at hand.
struct Context {
  Scanner& in;
  Workbench& bench;
  const Printer& out;
  bool is_read_only;
  /// Whether its output can be redrawn.
  bool is_on_terminal;
  std::function<bool(const std::string& question)> confirm;
};

struct Command {
  std::string name;
  /// These two are for `help`.
  std::string arguments;
  std::string purpose;
  std::function<void(Context&)> run;
};

const std::vector<Command>& commands();
/// A command, an assignment or an expression.
void execute(Context& context);

// The parts of `commands`.
std::vector<Command> bench_commands();
std::vector<Command> looking_commands();
std::vector<Command> changing_commands();
/// "EXPRESSION, ... [with NAME = EXPRESSION, ...] [times N]".
void run_step(Context& context, bool details = false);

}  // namespace actorflow::shell
