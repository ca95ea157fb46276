// The bodies of requests, in TensorFlow Serving's JSON.
#pragma once

#include <actorflow/instance.hpp>

namespace actorflow::service {

inline constexpr int deepest_nesting = 16;

struct Query {
  /// Empty for the default.
  std::string signature{};
  Instances instances{};
  /// Whether it came as "inputs", and so is answered with "outputs".
  bool is_by_column = false;
};

/// Unless `splits_columns`, "inputs" gives one instance, whose fields are the whole columns. Throws
/// `invalid_argument`, naming the place.
Query parse_query(std::string body, bool splits_columns);

/// An object of plain values. An empty body has none.
Instance parse_arguments(std::string body);

}  // namespace actorflow::service
