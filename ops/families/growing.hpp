#pragma once

#include <actorflow/op_registry.hpp>

namespace actorflow {

/// Checks that the last inputs are a growing table's index.
void check_growing_index(const NodeView& node);
/// Checks that the first input is its rows, and this one is of its keys. Returns the units.
int64_t check_growing_keys(const NodeView& node, size_t keys);

/// Whether it has the rows of a growing table.
bool is_growing(const Variable& variable);
/// The update of such rows. `inputs` are as for `check_keyed_update`, and no key is there twice.
/// `slot_values` are what a new row's slots start with.
Operation growing_apply(const Variable& rows, const std::string& rule, Outputs inputs,
                        std::vector<double> slot_values, Attrs attrs = {});

}  // namespace actorflow
