#pragma once

#include "apps/shell/scanner.hpp"
#include "apps/shell/workbench.hpp"

namespace actorflow::shell {

/// Reads one expression, and adds its nodes to the workbench's graph. A variable, a queue or a
/// placeholder in it is named after `target`. Its mistakes are `TypingError`s.
Value read_expression(Scanner& in, Workbench& bench, const std::string& target = {});

}  // namespace actorflow::shell
