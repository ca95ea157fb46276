// JSON Lines can hold what a table cannot: lists of any length, and any string.
#pragma once

#include <actorflow/tables.hpp>

namespace actorflow {

/// Whether each of these tables is JSON Lines, or empty.
bool are_json_lines(const Files& files, const TableOptions& options);

/// A vector of any length for each of `columns`, whose widths are ignored. A missing value is an
/// empty one, and no string stands for a missing string.
Dataset read_json_lists(const Files& files, const std::vector<TableColumn>& columns,
                        const TableOptions& options);

}  // namespace actorflow
