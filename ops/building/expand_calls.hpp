#pragma once

#include <actorflow/graph_def.hpp>

namespace actorflow {

using FunctionLibrary = std::map<std::string, FunctionDef, std::less<>>;

/// Replaces each call, `If`, `Case` and `While` by copies of its functions' nodes, joined by
/// switches and merges. Their names are "CALL/(PART)/NODE", and a last node takes the name and the
/// outputs of the call. A call that cannot be expanded throws or, with `stand_in`, is replaced.
std::vector<NodeDef> expand_calls(std::vector<NodeDef> defs, const FunctionLibrary& library,
                                  bool stand_in);

}  // namespace actorflow
