// Defining ops. An op also needs a kernel: see <actorflow/kernel.hpp>.
#pragma once

#include <functional>
#include <limits>

#include <actorflow/graph.hpp>

namespace actorflow {

/// A variable, a queue or a mutex, as an edge of dtype `resource` names it.
struct ResourceInfo {
  enum class Kind { variable, queue, mutex };

  Kind kind = Kind::variable;
  /// Its node's `shared_name` or else its name, and then "@CONTAINER" if it is in one.
  std::string name;
  /// One for a variable; for a queue, those of an element.
  std::vector<TensorType> components;
  /// Whether it is a queue that pads its elements to stack them.
  bool pads = false;

  bool operator==(const ResourceInfo&) const = default;
};

std::string_view to_string(ResourceInfo::Kind kind);

/// What is known about one edge.
struct ValueInfo {
  DType dtype = DType::float32;
  Shape shape;
  /// The elements, if they are known.
  Tensor value{};
  /// For a list of sizes, what is known of them when `value` is not. For a variable in a step, the
  /// shape that it has now.
  std::optional<Shape> sizes{};
  std::shared_ptr<const ResourceInfo> resource{};
};

/// A node with what is known of its inputs.
class NodeView {
 public:
  NodeView(const NodeDef& def, std::span<const ValueInfo> inputs) : def_{def}, inputs_{inputs} {}

  const NodeDef& def() const { return def_; }
  const Attrs& attrs() const { return def_.attrs; }
  size_t input_count() const { return inputs_.size(); }
  DType dtype(size_t input) const { return info(input).dtype; }
  const Shape& shape(size_t input) const { return info(input).shape; }
  /// Throws unless the input names a resource of this kind.
  const ResourceInfo& resource(size_t input, ResourceInfo::Kind kind) const;

  /// The type of the variable that an input names. If its declared shape is open, this is still
  /// exact in a step, unless the variable has no value.
  TensorType variable_type(size_t input) const;

  /// The elements of a small input, such as a list of axes. In a step they are always known, and
  /// whatever was decided from them is decided again when they change. Otherwise it may be null.
  const Tensor* value(size_t input) const;
  /// Likewise, for an int32 or int64 input.
  std::optional<std::vector<int64_t>> integers(size_t input) const;
  /// Likewise, for an input of one element.
  std::optional<int64_t> integer(size_t input) const;
  /// An input that lists sizes, as far as they are known. A -1 gives `any`.
  Shape sizes(size_t input) const;

  /// The inputs whose elements were asked for.
  const std::vector<size_t>& consulted() const { return consulted_; }

  /// All that is known of an input. Its elements are to be read through `value`.
  const ValueInfo& info(size_t input) const;

 private:
  const NodeDef& def_;
  std::span<const ValueInfo> inputs_;
  mutable std::vector<size_t> consulted_;
};

/// What a shape rule is given.
class ShapeContext : public NodeView {
 public:
  using NodeView::NodeView;

  /// Declares the next output.
  void output(DType dtype, const Shape& shape) { outputs_.push_back({dtype, shape}); }
  void output(ValueInfo info) { outputs_.push_back(std::move(info)); }
  /// Declares that the next output is this input, unchanged.
  void forward(size_t input) { outputs_.push_back(info(input)); }

  std::vector<ValueInfo> take_outputs() { return std::move(outputs_); }

 private:
  std::vector<ValueInfo> outputs_;
};

/// Checks a node's inputs, throwing an `Error`, and declares its outputs. It runs when the node is
/// added, on partial shapes, and again in a step that brings new shapes, so kernels need not check.
using ShapeRule = std::function<void(ShapeContext&)>;

/// What a gradient rule is given.
class GradientContext {
 public:
  GradientContext(Operation operation, std::vector<Output> upstream, std::vector<bool> wanted,
                  std::string source);

  /// The name that tells this call of `gradients` from others.
  const std::string& source() const { return source_; }

  const Operation& operation() const { return operation_; }
  const Attrs& attrs() const { return operation_.def().attrs; }
  size_t input_count() const { return wanted_.size(); }
  Output input(size_t index) const { return operation_.input(index); }
  Output output(size_t port = 0) const { return operation_.output(port); }

  /// Whether any gradient reaches this output.
  bool reaches(size_t port) const { return static_cast<bool>(upstream_.at(port)); }
  /// The gradient with respect to an output; zeros if none reaches it.
  Output upstream(size_t port = 0) const;

  /// Gives the gradient with respect to an input. `build` is called only if that is wanted.
  template <class Build>
  void set(size_t input, const Build& build) {
    if (wanted_.at(input)) results_[input] = build();
  }
  const std::vector<Output>& results() const { return results_; }

 private:
  Operation operation_;
  std::vector<Output> upstream_;
  std::vector<bool> wanted_;
  std::vector<Output> results_;
  std::string source_;
};

using GradientRule = std::function<void(GradientContext&)>;

/// An op's gradient: a rule, or a declaration that it has none.
struct Gradient {
  enum class Kind {
    undeclared,  ///< Differentiating through the op is an error.
    rule,
    none,     ///< The op is flat or discrete, and gradients stop at it.
    refused,  ///< The op has a derivative that is not built; differentiating is an error.
  };

  Gradient() = default;
  Gradient(Kind kind) : kind{kind} {}
  template <std::invocable<GradientContext&> Rule>
  Gradient(Rule rule) : kind{Kind::rule}, rule{std::move(rule)} {}

  Kind kind = Kind::undeclared;
  GradientRule rule;
};

inline constexpr Gradient::Kind no_gradient = Gradient::Kind::none;

/// What an op does besides computing its outputs from its inputs.
enum class Effect {
  none,
  random,
  /// Makes, reads or changes an object that lasts for one step, or checks something: it must run as
  /// written, but other steps cannot tell.
  local,
  /// Names a variable, a queue or a mutex.
  declares,
  reads,
  /// Changes its variables at once, or acts on the outside world.
  writes,
  /// Changes its variables when the step commits: all of a step's such nodes run, or none. So its
  /// shape rule and its kernel factory may throw, but its kernel must not.
  commits,
  /// Is answered by a queue's or a mutex's actor.
  queue,
};

/// How many inputs an op takes.
struct Arity {
  Arity(size_t exactly) : least{exactly}, most{exactly} {}
  static Arity at_least(size_t count) {
    Arity arity{count};
    arity.most = std::numeric_limits<size_t>::max();
    return arity;
  }

  size_t least;
  size_t most;
};

/// What an op does that ordinary ones do not.
struct OpTraits {
  /// It takes inputs of dtype `resource` or `variant`. An op with an effect always may.
  bool takes_handles = false;
  /// It runs even if some inputs are dead. Its kernel finds those with no value.
  bool takes_dead = false;
  /// Its kernel may leave an output unset, which is then dead.
  bool gives_dead = false;
  /// It reads or writes files.
  bool uses_files = false;
};

struct OpDef {
  std::string name;
  Arity inputs = 0;
  ShapeRule shape_rule{};
  Gradient gradient{};
  Effect effect = Effect::none;
  OpTraits traits{};
};

/// For the whole process, and for good. Throws `already_exists`. Thread-safe.
void register_op(OpDef op);
/// Null if there is no such op.
const OpDef* find_op(std::string_view name);
/// In name order.
std::vector<const OpDef*> registered_ops();

}  // namespace actorflow
