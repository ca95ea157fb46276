#pragma once

#include <actorflow/op_registry.hpp>

namespace actorflow {

/// Checks the inputs of a `GrowingApply` that come before its table's index: those of the sparse
/// form of the optimizer that its attribute "rule" names, with keys for indices.
void check_keyed_update(const NodeView& node);

/// Nodes that fail a step before it commits, if `training_step` would leave a NaN or an infinity in
/// a variable or a slot. They repeat the updates' arithmetic.
std::vector<Operation> finite_update_checks(const Operation& training_step);

}  // namespace actorflow
