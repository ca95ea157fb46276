// What the commands tell of a graph, as lines of text.
#pragma once

#include <actorflow/import.hpp>
#include <actorflow/inspect.hpp>

namespace actorflow::command {

std::string with_commas(int64_t number);
using TextTable = std::vector<std::vector<std::string>>;
/// A line for each row. The first `left` columns are aligned to the left, and the rest to the
/// right.
std::string aligned(const TextTable& table, size_t left);
std::string parameter_table(const std::vector<LayerParameters>& layers);
/// Its signatures, or if it has none, its placeholders and the nodes that nothing uses.
std::string contents_list(const LoadedGraph& loaded);
/// With up to a thousand elements, a line for each row.
std::string tensor_text(const Tensor& tensor);

}  // namespace actorflow::command
