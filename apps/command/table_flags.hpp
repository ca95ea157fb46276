#pragma once

#include <actorflow/tables.hpp>

namespace CLI {
class App;
}

namespace actorflow::command {

/// The flags that say how a data file is written, and what to do about damage. They change only
/// what they name in `options`, which must outlive `app`.
void add_table_flags(CLI::App& app, TableOptions& options);

}  // namespace actorflow::command
