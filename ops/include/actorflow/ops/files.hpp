// Tensors in checkpoint folders, from inside a step. `folder` is a string scalar. In a graph that
// was loaded from a file, these run only if `ImportOptions::allow_files` was set.
#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

/// Durably adds a checkpoint of these tensors to the folder, which keeps the newest three.
Operation save(const Output& folder, const std::map<std::string, Output>& tensors);
/// One tensor of the folder's newest checkpoint.
Output restore(const Output& folder, std::string_view name, DType dtype);

}  // namespace actorflow
