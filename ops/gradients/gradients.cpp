// Reverse accumulation. A dead term counts as zero, and a loop is differentiated by a loop.
#include <actorflow/gradients.hpp>

#include <actorflow/control_flow.hpp>
#include <actorflow/tensor_list.hpp>

#include "ops/element_shape.hpp"
#include "ops/families/family.hpp"
#include "ops/gradients/conditions.hpp"
#include "ops/gradients/paths.hpp"
#include "ops/gradients/reversed_loop.hpp"
#include "ops/gradients/sums.hpp"
#include "ops/placement/scopes.hpp"

namespace actorflow {
namespace {

/// A variable's own read stands for its handle, through which every read goes.
Edge source_of(const Output& y, const Output& x) {
  const Node& node = GraphAccess::node_in(y.graph(), x);
  require(is_within(edge_of(y).node->output_frame, node.output_frame),
          "cannot differentiate with respect to \"{}\", which is inside a loop", x.name());
  return node.is_variable() ? node.inputs[0] : edge_of(x);
}

Output joined(const Output& list, const TensorType& element) {
  const Output no_lengths = list.graph().constant(Tensor{DType::int64, {0}});
  return add_op("TensorListConcatV2", {list, sizes(list.graph(), element.shape), no_lengths},
                {{"element_dtype", element.dtype}});
}

class Backpropagation {
 public:
  Backpropagation(const Output& y, const std::vector<Edge>& sources)
      : graph_{y.graph()},
        source_{name_prefix(graph_)},
        nodes_{ancestry({edge_of(y).node})},
        layout_{nodes_},
        conditions_{nodes_},
        paths_{edge_of(y), sources} {}

  void run(Edge y, const Output& upstream) {
    contribute(y, upstream, conditions_.of(y));
    const Frame* frame = y.node->output_frame;
    for (; frame != nullptr; frame = frame->parent) pass_through_members(frame);
    pass_through_members(nullptr);
  }

  /// Empty if no gradient has reached the edge.
  Output total(Edge edge) {
    const auto found = terms_.find(edge);
    if (found == terms_.end()) return {};
    const Conditions::Id condition = conditions_.of(edge);
    const auto place = placed_like(graph_, place_of_sum(edge, found->second));
    found->second = {{sum(output_of(graph_, edge), found->second, condition), condition}};
    return found->second[0].value;
  }

 private:
  struct Term {
    Output value;
    /// When it is live.
    Conditions::Id condition;
  };
  using Terms = std::vector<Term>;
  struct ByAge {
    bool operator()(Edge a, Edge b) const {
      return std::pair{a.node->id, a.port} < std::pair{b.node->id, b.port};
    }
  };
  using TermsByEdge = std::map<Edge, Terms, ByAge>;

  Output relay(const Output& x) const { return loop_ != nullptr ? loop_->relay(x) : x; }

  Output zeros_for(const Output& x) const {
    return zero_gradient(x, [&](const Output& near) { return relay(near); });
  }

  static Outputs values_of(const Terms& terms) {
    Outputs values;
    for (const Term& term : terms) values.push_back(term.value);
    return values;
  }

  /// Terms from one device are summed there, so that only their sum travels.
  static const Node& place_of_sum(Edge edge, const Terms& terms) {
    const Node& first = *edge_of(terms.at(0).value).node;
    const auto is_beside = [&](const Term& term) {
      return term.value.operation().def().device == first.def.device;
    };
    return std::ranges::all_of(terms, is_beside) ? first : *edge.node;
  }

  /// `like` is live under `condition`, and so is the result.
  static Output sum(const Output& like, const Terms& terms, Conditions::Id condition) {
    const Outputs values = values_of(terms);
    const bool all_live =
        std::ranges::count(terms, condition, &Term::condition) == std::ssize(terms);
    return all_live ? sum_of_gradients(values) : sum_of_live(like, values);
  }

  void contribute(Edge edge, const Output& gradient, Conditions::Id condition) {
    if (!paths_.contains(edge)) return;
    const TensorType type = gradient_type(output_of(graph_, edge));
    require(gradient.dtype() == type.dtype && gradient.shape().is_compatible_with(type.shape),
            "its rule gave {} {} for an input that is {} {}", gradient.dtype(), gradient.shape(),
            type.dtype, type.shape);
    terms_[paths_.origin(edge)].push_back({relay(gradient), condition});
  }

  void pass_through_members(const Frame* frame) {
    const auto& members = layout_[frame].members;
    for (size_t i = members.size(); i-- > 0;) {
      const auto [node, loop] = members[i];
      if (node != nullptr && !paths_.passes_through(*node)) continue;
      try {
        if (loop != nullptr) pass_through(*loop);
        // These two are part of what is done for their loop.
        if (node != nullptr && !node->merges_loop && node->def.op != "Exit") pass_through(*node);
      } catch (const Error& error) {
        throw error.at(node != nullptr ? "cannot differentiate " + node->label()
                                       : fmt::format("in the loop \"{}\"", loop->name));
      }
    }
  }

  void pass_through(const Node& node) {
    Outputs upstream;
    upstream.reserve(node.outputs.size());
    for (int port = 0; port < std::ssize(node.outputs); ++port) {
      upstream.push_back(total({&node, port}));
    }
    if (std::ranges::count(upstream, Output{}) == std::ssize(upstream)) return;
    if (node.op->gradient.kind != Gradient::Kind::rule) {
      fail(ErrorCode::unimplemented, "the op has no gradient; stop_gradient() would leave it out");
    }

    std::vector<bool> wanted;
    for (const Edge input : node.inputs) {
      wanted.push_back(paths_.contains(input));
      require(!wanted.back() || !is_complex(input.info().dtype), "its input is complex");
    }
    const auto scope = graph_.name_scope(node.def.name);
    const auto place = placed_like(graph_, node);
    GradientContext context{GraphAccess::operation(graph_, node), upstream, wanted, source_};
    node.op->gradient.rule(context);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (context.results()[i])
        contribute(node.inputs[i], context.results()[i], conditions_.of(node));
    }
  }

  /// The gradient of the last value of each of `merges`; empty if no gradient reaches any.
  Outputs gradients_at_exit(const FrameLayout::Contents& loop,
                            const std::vector<const Node*>& merges) {
    std::map<const Node*, Outputs> arriving;
    for (const Node* exit : loop.exits) {
      if (const Output term = total({exit, 0}))
        arriving[&ReversedLoop::merge_of(*exit)].push_back(term);
    }
    Outputs firsts;
    if (arriving.empty()) return firsts;
    const Output goes_on = output_of(graph_, {&ReversedLoop::condition_of(loop), 0});
    const auto last_value = [&](const Node* merge) {
      const auto scope = independent_scope(graph_, name_prefix(graph_));
      return add_op("Exit", {switch_on(output_of(graph_, {merge, 0}), goes_on).if_false});
    };
    for (const Node* merge : merges) {
      firsts.push_back(arriving.contains(merge) ? sum_of_gradients(arriving[merge])
                                                : zeros_for(last_value(merge)));
    }
    return firsts;
  }

  void pass_through(const Frame& frame) {
    const FrameLayout::Contents& forward = layout_[&frame];
    std::vector<const Node*> merges = forward.merges;
    std::erase_if(merges, [&](const Node* merge) { return !paths_.contains({merge, 0}); });
    if (merges.empty()) return;
    const auto scope = graph_.name_scope("loop");
    const auto place = placed_like(graph_, *merges[0]);
    const Outputs firsts = gradients_at_exit(forward, merges);
    if (firsts.empty()) return;
    std::vector<Shape> shapes;
    shapes.reserve(merges.size());
    for (const Node* merge : merges)
      shapes.push_back(gradient_type(output_of(graph_, {merge, 0})).shape);

    ReversedLoop backward{graph_, forward, loop_, firsts, shapes};
    TermsByEdge outside = std::exchange(terms_, {});
    Outputs next = pass_through_body(backward, frame, merges);
    TermsByEdge captured = std::exchange(terms_, std::move(outside));
    std::erase_if(captured,
                  [&](const auto& entry) { return is_within(home_of(*entry.first.node), &frame); });

    const Conditions::Id condition = conditions_.of(*merges[0]);
    std::vector<Total> totals;
    for (const auto& [edge, terms] : captured) {
      const auto beside_terms = placed_like(graph_, *edge_of(terms.at(0).value).node);
      const auto add = stays_sparse(output_of(graph_, edge), values_of(terms))
                           ? &Backpropagation::collect_rows
                           : &Backpropagation::accumulate;
      totals.push_back((this->*add)(backward, output_of(graph_, edge), terms, condition, next));
    }
    const Outputs last = backward.close(next);
    for (size_t i = 0; i < merges.size(); ++i) contribute(merges[i]->inputs[0], last[i], condition);
    auto total = totals.begin();
    for (const auto& entry : captured) contribute(entry.first, (*total++)(last), condition);
  }

  // What every iteration uses gets the sum of all their terms. These two add the values that carry
  // it to `backward` and to `next`, and tell how to get it from the last values.
  using Total = std::function<Output(const Outputs& last)>;

  Total accumulate(ReversedLoop& backward, const Output& x, const Terms& terms,
                   Conditions::Id condition, Outputs& next) {
    const Output so_far = backward.add_value(zeros_for(x), gradient_type(x).shape);
    const auto inside = backward.body_scope();
    Terms all{{so_far, condition}};
    all.insert(all.end(), terms.begin(), terms.end());
    next.push_back(sum(so_far, all, condition));
    return [index = next.size() - 1](const Outputs& last) { return last[index]; };
  }

  Total collect_rows(ReversedLoop& backward, const Output& x, const Terms& terms,
                     Conditions::Id condition, Outputs& next) {
    const TensorType whole = gradient_type(x);
    const std::array types{TensorType{DType::int64, {any}},
                           TensorType{whole.dtype, Shape{any}.followed_by(row_shape(whole.shape))}};
    std::vector<TensorList> lists;
    lists.reserve(types.size());
    for (const TensorType& type : types) {
      lists.emplace_back(backward.add_value(TensorList::empty(graph_, type).value(), {}), type);
    }
    const auto inside = backward.body_scope();
    const SparseRows rows = *sparse_rows_of(sum(x, terms, condition));
    next.push_back(lists[0].push_back(cast(rows.indices, DType::int64)).value());
    next.push_back(lists[1].push_back(rows.values).value());
    return [=, first = next.size() - 2](const Outputs& last) {
      return densify({joined(last[first], types[0]), joined(last[first + 1], types[1])},
                     index_scalar(x, whole.shape[0]));
    };
  }

  /// Returns the gradient of each of `merges` as an iteration begins, from that as it ends.
  Outputs pass_through_body(ReversedLoop& backward, const Frame& frame,
                            const std::vector<const Node*>& merges) {
    const auto inside = backward.body_scope();
    ReversedLoop* const outer = std::exchange(loop_, &backward);
    for (size_t i = 0; i < merges.size(); ++i) {
      const Node* next = merges[i]->back_edge;
      contribute({next, 0}, backward.current()[i], conditions_.of(*next));
    }
    pass_through_members(&frame);
    Outputs gradients;
    for (const Node* merge : merges) {
      const Output found = total({merge, 0});
      gradients.push_back(found ? found : zeros_for(output_of(graph_, {merge, 0})));
    }
    loop_ = outer;
    return gradients;
  }

  Graph graph_;
  std::string source_;
  std::vector<const Node*> nodes_;
  FrameLayout layout_;
  Conditions conditions_;
  Paths paths_;
  /// The innermost one that is being built, and the terms that have come within it.
  ReversedLoop* loop_ = nullptr;
  TermsByEdge terms_;
};

}  // namespace

GradientContext::GradientContext(Operation operation, std::vector<Output> upstream,
                                 std::vector<bool> wanted, std::string source)
    : operation_{std::move(operation)},
      upstream_{std::move(upstream)},
      wanted_{std::move(wanted)},
      results_(wanted_.size()),
      source_{std::move(source)} {}

Output GradientContext::upstream(size_t port) const {
  return reaches(port) ? upstream_[port] : zeros_like(output(port));
}

std::vector<Output> gradients(const Output& y, const std::vector<Output>& xs,
                              const Output& upstream) {
  require(is_floating(y.dtype()), "cannot differentiate \"{}\", which is {}", y.name(), y.dtype());
  require(!upstream ||
              (upstream.dtype() == y.dtype() && upstream.shape().is_compatible_with(y.shape())),
          "the upstream gradient must be {} {}, like \"{}\"", y.dtype(), y.shape(), y.name());
  std::vector<Edge> sources;
  sources.reserve(xs.size());
  for (const Output& x : xs) sources.push_back(source_of(y, x));

  const auto scope = y.graph().name_scope("gradients");
  Backpropagation backpropagation{y, sources};
  const auto ones = [&] {
    const auto place = placed_like(y.graph(), *edge_of(y).node);
    return ones_like(y);
  };
  backpropagation.run(edge_of(y), upstream ? upstream : ones());
  std::vector<Output> results;
  results.reserve(sources.size());
  for (const Edge source : sources) results.push_back(backpropagation.total(source));
  return results;
}

}  // namespace actorflow
