#pragma once

#include "storage/tensorflow/bundle.hpp"
#include "storage/tensorflow/graph_file.hpp"

namespace actorflow {

/// Gives TensorFlow's variables what ours have: the node HANDLE/read, a mark if they train, and if
/// `checkpoint` is not null and holds their value, the node HANDLE/initializer. The graph must have
/// no reference edges.
void adopt_variables(tensorflow::GraphFile& file, tensorflow::Bundle* checkpoint);

/// The name of the variable that a VarHandleOp declares, without its container.
std::string variable_name(const NodeDef& handle);

}  // namespace actorflow
