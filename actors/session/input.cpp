#include <actorflow/input.hpp>

#include "actors/session/session_state.hpp"
#include "schema/fail.hpp"

namespace actorflow {

InputStats input_stats(const Session& session, const Input& input) {
  const Node& node = GraphAccess::node_in(session.graph(), input.handle());
  return detail::SessionState::of(session).input_stats(node.outputs[0].resource->name);
}

Dataset map_graph(const Dataset& dataset, const std::function<Outputs(const Outputs&)>& build,
                  const std::vector<std::string>& names) {
  require(build != nullptr, "map_graph needs a function");
  Graph graph;
  Outputs arguments;
  for (const Component& component : dataset.components())
    arguments.push_back(graph.placeholder("element", component.type.dtype, component.type.shape));
  const Outputs results = build(arguments);
  require(!results.empty() && (names.empty() || names.size() == results.size()),
          "map_graph's function gave {} outputs, for {} names", results.size(), names.size());
  Components components;
  std::vector<const Node*> roots;
  for (const Output& result : results) {
    roots.push_back(&GraphAccess::node_in(graph, result));
    components.push_back(
        {names.empty() ? "" : names[components.size()], {result.dtype(), result.shape()}});
  }
  for (const Node* node : ancestry(roots)) {
    require(node->effect() == Effect::none || node->effect() == Effect::local,
            "map_graph cannot use {}, whose results would differ after a restore. Put it in the "
            "training step",
            node->label());
  }
  const auto session = std::make_shared<Session>(graph);
  const auto run = [session, arguments, results](Tensors element) {
    Feeds feeds;
    for (size_t i = 0; i < element.size(); ++i)
      feeds.push_back({arguments[i], std::move(element[i])});
    return session->run(feeds, results);
  };
  return dataset.map(run, components);
}

}  // namespace actorflow
