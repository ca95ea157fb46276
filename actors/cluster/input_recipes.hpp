// A dataset cannot travel, but how to make one can.
#pragma once

#include <actorflow/dataset.hpp>
#include <actorflow/graph_def.hpp>

namespace actorflow {

/// Makes the dataset of an input from its node's attributes, on the task that reads it. It is
/// called on the input's own thread, so it may block.
using InputRecipe = std::function<Dataset(const Attrs& attrs, const WarningHandler& warn)>;

/// The recipe that `attr::recipe` names. Throws `not_found`.
InputRecipe find_input_recipe(const std::string& name);

}  // namespace actorflow
