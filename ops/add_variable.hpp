#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

/// `Graph::variable`, for a type that may be more open than that of `initial`, which may be empty.
/// The node that declares it also gets `attrs`.
Variable add_variable(Graph& graph, std::string_view wanted_name, const TensorType& type,
                      const Output& initial, const VariableOptions& options, Attrs attrs = {});

}  // namespace actorflow
