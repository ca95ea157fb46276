// LevelDB's table format, in which a TensorFlow checkpoint keeps its index.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace actorflow::tensorflow {

/// Every key and value of a table whose blocks are not compressed. Throws `data_loss`.
std::map<std::string, std::string> parse_sorted_table(std::string_view file);

}  // namespace actorflow::tensorflow
