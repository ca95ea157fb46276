#include <actorflow/gradients.hpp>

#include <set>
#include <unordered_set>

#include <actorflow/ops.hpp>

#include "ops/node.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

bool carries_gradient(DType dtype) {
  return is_floating(dtype) || is_complex(dtype) || dtype == DType::resource;
}

/// A variable's own read stands for its handle, through which every read goes.
Edge source_of(const Graph& graph, const Output& x) {
  const Node& node = GraphAccess::node_in(graph, x);
  const bool is_variable =
      node.def.op == "ReadVariableOp" && node.def.name == node.def.inputs[0].node + "/read";
  return is_variable ? node.inputs[0] : edge_of(x);
}

class Backpropagation {
 public:
  Backpropagation(const Output& y, const std::vector<Edge>& sources)
      : graph_{y.graph()},
        nodes_{ancestry({&GraphAccess::node(y)})},
        sources_{sources.begin(), sources.end()} {
    for (const Node* node : nodes_) {
      const auto varies = [&](Edge input) { return depends_on_source(input); };
      if (std::any_of(node->inputs.begin(), node->inputs.end(), varies)) dependents_.insert(node);
    }
  }

  void run(Edge y, const Output& upstream) {
    contributions_[y].push_back(upstream);
    for (size_t i = nodes_.size(); i-- > 0;) {
      const Node* node = nodes_[i];
      if (!dependents_.contains(node)) continue;
      try {
        pass_through(*node);
      } catch (const Error& error) {
        throw error.at("cannot differentiate " + node->label());
      }
    }
  }

  /// Empty if no gradient has reached the edge.
  Output total(Edge edge) {
    const auto found = contributions_.find(edge);
    if (found == contributions_.end()) return {};
    if (found->second.size() > 1) found->second = {add_n(found->second)};
    return found->second.front();
  }

 private:
  bool depends_on_source(Edge edge) const {
    return carries_gradient(edge.info().dtype) &&
           (sources_.contains(edge) || dependents_.contains(edge.node));
  }

  void pass_through(const Node& node) {
    const Gradient& gradient = node.op->gradient;
    if (gradient.kind == Gradient::Kind::none) return;
    std::vector<Output> upstream;
    upstream.reserve(node.outputs.size());
    for (int port = 0; port < std::ssize(node.outputs); ++port) {
      upstream.push_back(total({&node, port}));
    }
    if (std::count(upstream.begin(), upstream.end(), Output{}) == std::ssize(upstream)) return;
    if (gradient.kind != Gradient::Kind::rule) {
      fail(ErrorCode::unimplemented, "the op has no gradient; stop_gradient() would leave it out");
    }

    std::vector<bool> wanted;
    for (const Edge input : node.inputs) {
      wanted.push_back(depends_on_source(input));
      require(!wanted.back() || !is_complex(input.info().dtype), "its input is complex");
    }
    const auto scope = graph_.name_scope(node.def.name);
    GradientContext context{GraphAccess::operation(graph_, node), upstream, wanted, ""};
    gradient.rule(context);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (context.results()[i]) contribute(node.inputs[i], context.results()[i]);
    }
  }

  void contribute(Edge edge, const Output& gradient) {
    const ValueInfo& info = edge.info();
    const TensorType type =
        info.resource ? info.resource->components.at(0) : TensorType{info.dtype, info.shape};
    require(gradient.dtype() == type.dtype && gradient.shape().is_compatible_with(type.shape),
            "its rule gave {} {} for an input that is {} {}", gradient.dtype(), gradient.shape(),
            type.dtype, type.shape);
    contributions_[edge].push_back(gradient);
  }

  Graph graph_;
  std::vector<const Node*> nodes_;
  std::set<Edge> sources_;
  std::unordered_set<const Node*> dependents_;
  std::map<Edge, std::vector<Output>> contributions_;
};

}  // namespace

GradientContext::GradientContext(Operation operation, std::vector<Output> upstream,
                                 std::vector<bool> wanted, std::string source)
    : operation_{std::move(operation)},
      upstream_{std::move(upstream)},
      wanted_{std::move(wanted)},
      results_(wanted_.size()), source_{std::move(source)} {}

Output GradientContext::upstream(size_t port) const {
  return reaches(port) ? upstream_[port] : zeros_like(output(port));
}

std::vector<Output> gradients(const Output& y, const std::vector<Output>& xs,
                              const Output& upstream) {
  require(is_floating(y.dtype()), "cannot differentiate \"{}\", which is {}", y.name(), y.dtype());
  require(!upstream ||
              (upstream.dtype() == y.dtype() && upstream.shape().is_compatible_with(y.shape())),
          "the upstream gradient must be {} {}, like \"{}\"", y.dtype(), y.shape(), y.name());
  Graph graph = y.graph();
  std::vector<Edge> sources;
  sources.reserve(xs.size());
  for (const Output& x : xs) sources.push_back(source_of(graph, x));

  const auto scope = graph.name_scope("gradients");
  Backpropagation backpropagation{y, sources};
  backpropagation.run(edge_of(y), upstream ? upstream : ones_like(y));
  std::vector<Output> results;
  results.reserve(sources.size());
  for (const Edge source : sources) results.push_back(backpropagation.total(source));
  return results;
}

}  // namespace actorflow
