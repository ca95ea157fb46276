#include <actorflow/inspect.hpp>

#include "ops/import/model_def.hpp"
#include "tests/fuzz/fuzz.hpp"

void actorflow::fuzz::read(std::string_view bytes) {
  Graph graph;
  graph.import(ModelDef::parse(bytes, {}, {.memory_limit = memory_limit}).graph);
  parameters_by_layer(graph);
}
