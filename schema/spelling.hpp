#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace actorflow {

/// The one of `names`, which are in lower case, that `wrong` is likeliest to be a slip for.
std::optional<std::string_view> nearest_name(std::string_view wrong,
                                             std::span<const std::string_view> names);

}  // namespace actorflow
