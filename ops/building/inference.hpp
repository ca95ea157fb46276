#pragma once

#include "ops/node.hpp"

namespace actorflow {

enum class Knowledge { all, dtypes_alone };

/// Sets the outputs of a linked node by its op's shape rule, or throws.
void infer(Node& node, Knowledge knowledge = Knowledge::all);

}  // namespace actorflow
