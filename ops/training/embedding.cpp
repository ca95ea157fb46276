#include <actorflow/layers.hpp>

#include "ops/families/family.hpp"
#include "ops/node.hpp"

namespace actorflow::nn {

Output Embedding::operator()(const Output& ids) {
  require(vocabulary > 0 && units > 0,
          "{} needs a vocabulary and units of at least 1, not {} and {}", name, vocabulary, units);
  require(is_integer(ids.dtype()), "{} needs integers, but \"{}\" is {}", name, ids.name(),
          ids.dtype());
  Graph graph = ids.graph();
  const auto scope = graph.name_scope(name);
  if (!table) {
    const auto independent = independent_scope(graph, name_prefix(graph));
    table = graph.variable("table", initializer(graph, dtype, {vocabulary, units}));
  }
  return gather_rows(table, domain::index.contains(ids.dtype()) ? ids : cast(ids, DType::int64));
}

}  // namespace actorflow::nn
