#include "ops/passes/rewriter.hpp"

#include <set>

#include "ops/graph_state.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

void require_outside_loops(const Node& node, std::string_view action) {
  if (node.output_frame == nullptr) return;
  fail(ErrorCode::invalid_argument, "cannot {} {}, which is inside the loop \"{}\"", action,
       node.label(), node.output_frame->name);
}

}  // namespace

std::vector<const Node*> needed_nodes(const Program& program) {
  const auto node_of = [&](const Operation& operation, std::string_view action) {
    const Node& node = GraphAccess::node_in(program.graph, operation);
    require_outside_loops(node, action);
    return &node;
  };
  std::set<Edge> fed;
  for (const Output& feed : program.feeds) {
    const Edge edge{node_of(feed, "feed"), feed.port()};
    require(size_of(feed.dtype()) > 0, "cannot feed {}, which is a handle and not a tensor",
            edge.node->label());
    require(fed.insert(edge).second, "{} is fed twice", edge.node->label());
  }
  std::vector<const Node*> roots;
  for (const Output& fetch : program.fetches) {
    const Edge edge{node_of(fetch, "fetch"), fetch.port()};
    if (!fed.contains(edge)) roots.push_back(edge.node);
  }
  for (const Operation& target : program.targets) roots.push_back(node_of(target, "run"));
  return ancestry(roots, [&](Edge edge) { return fed.contains(edge); });
}

Rewriter::Replacement Rewriter::Replacement::by(const Node& node) {
  Replacement replacement{&node, {}, &node};
  for (int port = 0; port < std::ssize(node.outputs); ++port) {
    replacement.outputs.push_back({&node, port});
  }
  return replacement;
}

Program Rewriter::apply(const Program& program, std::span<const Rule> rules) {
  const std::vector<const Node*> nodes = needed_nodes(program);
  Rewriter rewriter{program};
  rewriter.add_feeds();
  for (const Node* node : nodes) {
    if (rewriter.replacements_.contains(node)) continue;
    Draft draft = rewriter.draft_of(*node);
    std::optional<Replacement> replacement;
    for (const Rule& rule : rules) {
      if (!replacement) replacement = rule(rewriter, draft);
    }
    if (!replacement) replacement = Replacement::by(rewriter.add(std::move(draft)));
    rewriter.replacements_.emplace(node, *std::move(replacement));
  }
  return rewriter.finish();
}

/// As in TensorFlow, a node that is fed still runs if a target or a control edge needs it.
void Rewriter::add_feeds() {
  for (const Output& feed : program_.feeds) {
    const Edge edge = edge_of(feed);
    const NodeDef& def = edge.node->def;
    const bool is_placeholder = def.op.starts_with("Placeholder");
    const std::string name =
        is_placeholder ? def.name : fresh_name(fmt::format("{}/(fed_{})", def.name, edge.port));
    const Attrs attrs{{"dtype", feed.dtype()}, {"shape", feed.shape()}};
    const Node& placeholder = add({{name, "Placeholder", {}, {}, "", attrs}});
    feeds_[edge] = {&placeholder, 0};
    if (is_placeholder) replacements_[edge.node] = Replacement::by(placeholder);
  }
}

Edge Rewriter::mapped(Edge edge) const {
  const auto fed = feeds_.find(edge);
  if (fed != feeds_.end()) return fed->second;
  const Replacement& replacement = replacements_.at(edge.node);
  if (edge.port < std::ssize(replacement.outputs)) return replacement.outputs[edge.port];
  fail(ErrorCode::invalid_argument, "{}: {}", edge.node->label(),
       replacement.node->def.attrs.get_or<std::string>("reason", "it has lost an output"));
}

Rewriter::Draft Rewriter::draft_of(const Node& node) const {
  Draft draft{node.def, node.op, {}, {}};
  for (const Edge input : node.inputs) draft.inputs.push_back(mapped(input));
  for (const Node* control : node.control_inputs) {
    if (const Node* kept = replacements_.at(control).control) draft.control_inputs.push_back(kept);
  }
  return draft;
}

const Node& Rewriter::add(Draft draft) {
  NodeDef& def = draft.def;
  if (def.inputs.size() < draft.inputs.size()) def.inputs.resize(draft.inputs.size());
  for (size_t i = 0; i < draft.inputs.size(); ++i) {
    def.inputs[i] = {draft.inputs[i].node->def.name, draft.inputs[i].port};
  }
  def.control_inputs.clear();
  for (const Node* control : as_set(std::move(draft.control_inputs)))
    def.control_inputs.push_back(control->def.name);
  // A step's graph is imported, since what it knows better may show a node to be wrong that is in a
  // branch never taken.
  static const ImportOptions options{.allow_files = true};
  std::vector<NodeDef> defs;
  defs.push_back(std::move(def));
  return *GraphAccess::state(graph_).add(std::move(defs), &options);
}

std::string Rewriter::fresh_name(const std::string& wanted) const {
  std::string name = wanted;
  while (GraphAccess::state(program_.graph).find(name) != nullptr ||
         GraphAccess::state(graph_).find(name) != nullptr) {
    name += "_";
  }
  return name;
}

Program Rewriter::finish() const {
  const auto output = [&](const Output& old) { return output_of(graph_, mapped(edge_of(old))); };

  Program result{graph_};
  std::ranges::transform(program_.feeds, std::back_inserter(result.feeds), output);
  std::ranges::transform(program_.fetches, std::back_inserter(result.fetches), output);
  for (const Operation& target : program_.targets) {
    const Node* node = replacements_.at(&GraphAccess::node(target)).node;
    result.targets.push_back(GraphAccess::operation(graph_, *node));
  }
  return result;
}

}  // namespace actorflow
