// cond, while_loop and scan. What keeps a callback's nodes inside their branch or loop is a control
// edge from its pivot.
#include <actorflow/control_flow.hpp>

#include <actorflow/tensor_list.hpp>

#include "ops/families/family.hpp"
#include "ops/loop_values.hpp"

namespace actorflow {
namespace {

/// One loop, while it is being built.
class LoopBuilder {
 public:
  LoopBuilder(const Outputs& values, const LoopOptions& options,
              const std::function<Output(const Outputs&)>& condition)
      : graph_{values.at(0).graph()},
        scope_{graph_.name_scope(options.name)},
        frame_name_{name_prefix(graph_)},
        parallel_iterations_{options.parallel_iterations},
        // So that all the values enter from one frame, and are all live or all dead.
        begin_{graph_.add("IdentityN", values, {}, "begin")} {
    Outputs merged;
    for (size_t i = 0; i < values.size(); ++i) {
      const Shape& shape = i < options.shapes.size() ? options.shapes[i] : values[i].shape();
      merged.push_back(values_.emplace_back(open(begin_.output(i), shape)).merged());
    }
    {
      const auto inside = pivot_scope(merged[0]);
      goes_on_ = add_op("LoopCond", {condition(merged)});
    }
    pivot_ = body_pivot(goes_on_);
    for (LoopValue& value : values_) current_.push_back(value.fork(goes_on_));
  }

  const Outputs& current() const { return current_; }
  Graph::Scope body_scope() const { return pivot_scope(pivot_); }

  /// Adds a value that the condition does not see. Returns what the body sees of it.
  Output add_value(const Output& first) {
    return values_.emplace_back(open(first, first.shape())).fork(goes_on_);
  }

  Outputs close(const Outputs& next) const {
    require(next.size() == values_.size(), "the loop \"{}\" has {} values, but its body gives {}",
            frame_name_, values_.size(), next.size());
    Outputs last;
    for (size_t i = 0; i < next.size(); ++i) last.push_back(values_[i].close(next[i], pivot_));
    return last;
  }

 private:
  LoopValue open(const Output& first, const Shape& invariant) const {
    const auto outside = pivot_scope(begin_);
    return {first, invariant, frame_name_, parallel_iterations_};
  }

  Graph graph_;
  Graph::Scope scope_;
  std::string frame_name_;
  int64_t parallel_iterations_;
  Operation begin_;
  std::vector<LoopValue> values_;
  Output goes_on_;
  Output pivot_;
  Outputs current_;
};

void require_shape_for_each(const Outputs& values, const LoopOptions& options) {
  require(options.shapes.empty() || options.shapes.size() == values.size(),
          "the loop has {} values, but {} shapes", values.size(), options.shapes.size());
}

/// The rows of the longest, so that a shorter one is an error, and as far as that is known ahead.
std::pair<Output, int64_t> length_of(const Outputs& sequences) {
  Output length;
  Shape known{any};
  for (const Output& sequence : sequences) {
    require(sequence.shape().rank() != 0 && known.is_compatible_with({sequence.shape()[0]}),
            "scan() needs sequences of one length, but \"{}\" is {}", sequence.name(),
            sequence.shape());
    known = merge_shapes(known, {sequence.shape()[0]});
    const Output rows = reshape(slice(shape_of(sequence), {0}, {1}), Shape{});
    length = length ? maximum(length, rows) : rows;
  }
  return {length, known[0]};
}

}  // namespace

Outputs cond(const Output& predicate, const std::function<Outputs()>& if_true,
             const std::function<Outputs()>& if_false) {
  Graph graph = predicate.graph();
  const auto scope = graph.name_scope("cond");
  const Branches sides = switch_on(predicate, predicate);
  const auto build = [&](std::string_view name, const Output& side, const auto& branch) {
    const auto inside = pivot_scope(identity(side, name));
    Outputs results = branch();
    for (Output& result : results) result = identity(result);
    return results;
  };
  const Outputs yes = build("then", sides.if_true, if_true);
  const Outputs no = build("else", sides.if_false, if_false);
  require(yes.size() == no.size(), "one branch of cond() gives {} values, and the other {}",
          yes.size(), no.size());
  Outputs results;
  for (size_t i = 0; i < yes.size(); ++i) results.push_back(merge({no[i], yes[i]}).value);
  return results;
}

Outputs while_loop(const Outputs& values, const std::function<Output(const Outputs&)>& condition,
                   const std::function<Outputs(const Outputs&)>& body, const LoopOptions& options) {
  require(!values.empty(), "while_loop() needs at least one value");
  require_shape_for_each(values, options);
  const LoopBuilder loop{values, options, condition};
  const auto inside = loop.body_scope();
  return loop.close(body(loop.current()));
}

Scan scan(const Outputs& state, const Outputs& sequences,
          const std::function<Scan(const Outputs& state, const Outputs& rows)>& step,
          const LoopOptions& options) {
  require(!sequences.empty(), "scan() needs at least one sequence");
  require_shape_for_each(state, options);
  const std::pair<Output, int64_t> length = length_of(sequences);
  std::vector<TensorList> lists;
  std::ranges::transform(sequences, std::back_inserter(lists), TensorList::from_rows);

  // The last value is the row's index, and those after it collect the outputs.
  Outputs values = state;
  values.push_back(zeros_like(length.first));
  LoopBuilder loop{values, options, [&](const Outputs& now) { return now.back() < length.first; }};
  const Output index = loop.current().back();
  Scan next;
  {
    const auto inside = loop.body_scope();
    Outputs rows;
    for (const TensorList& list : lists) rows.push_back(list.get(index));
    next = step({loop.current().begin(), loop.current().end() - 1}, rows);
    require(next.state.size() == state.size(), "scan() has {} state values, but its step gives {}",
            state.size(), next.state.size());
    next.state.push_back(index + 1);
  }
  for (const Output& item : next.outputs) {
    const TensorType type{item.dtype(), item.shape()};
    const TensorList list{loop.add_value(TensorList::reserve(length.first, type).value()), type};
    const auto inside = loop.body_scope();
    next.state.push_back(list.set(index, item).value());
  }

  const Outputs last = loop.close(next.state);
  Scan result{{last.begin(), last.begin() + std::ssize(state)}};
  for (size_t i = 0; i < next.outputs.size(); ++i) {
    const TensorList list{last[values.size() + i],
                          {next.outputs[i].dtype(), next.outputs[i].shape()}};
    result.outputs.push_back(list.stack(length.second));
  }
  return result;
}

}  // namespace actorflow
