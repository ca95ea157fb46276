// The attributes that tell a cluster how to treat a node.
#pragma once

#include <string_view>

namespace actorflow::attr {

/// TensorFlow's colocation groups: a list of "loc:@NODE".
inline constexpr const char* colocation = "_class";
inline constexpr std::string_view colocation_prefix = "loc:@";
/// On a variable, a queue or an input: checkpoints and snapshots leave it out.
inline constexpr const char* transient = "_transient";
/// On an input: the name of the recipe by which any task can make its dataset.
inline constexpr const char* recipe = "_recipe";

}  // namespace actorflow::attr
