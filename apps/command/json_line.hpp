#pragma once

#include <iostream>

#include <nlohmann/json.hpp>

namespace actorflow::command {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, as in some file names, are replaced.
inline void print_json_line(const Json& json) {
  std::cout << json.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace actorflow::command
