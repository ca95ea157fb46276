#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include <actorflow/device_name.hpp>
#include <actorflow/error.hpp>
#include <actorflow/graph_def.hpp>

namespace actorflow {
namespace detail {
struct Node;
class GraphState;
struct GraphAccess;
}  // namespace detail

class Graph;
class Output;

/// A node of a graph, which it keeps alive. One that was default-constructed is empty, and throws
/// when used.
class Operation {
 public:
  Operation() = default;

  explicit operator bool() const { return node_ != nullptr; }
  Graph graph() const;
  const NodeDef& def() const;
  const std::string& name() const { return def().name; }

  Output input(size_t index) const;
  size_t output_count() const;
  Output output(size_t port = 0) const;
  std::vector<Output> outputs() const;

  bool operator==(const Operation& other) const { return node_ == other.node_; }

 private:
  friend struct detail::GraphAccess;
  std::shared_ptr<detail::GraphState> graph_;
  const detail::Node* node_ = nullptr;
};

/// A tensor that a node will produce when a step runs.
class Output {
 public:
  Output() = default;

  explicit operator bool() const { return static_cast<bool>(operation_); }
  /// As a target or a control input, an output stands for its node.
  operator const Operation&() const { return operation_; }
  const Operation& operation() const { return operation_; }
  int port() const { return port_; }
  Graph graph() const;
  std::string name() const;

  DType dtype() const;
  /// As much as is known before a step runs.
  const Shape& shape() const;

  /// Whether both are the same output. For the op, see `equal`.
  bool operator==(const Output& other) const = default;

 private:
  friend class Operation;
  Operation operation_;
  int port_ = 0;
};

using Outputs = std::vector<Output>;

/// A tensor that keeps its value from step to step. As an `Output`, it is the value before the
/// step's own changes.
class Variable : public Output {
 public:
  Variable() = default;
  /// From an output that reads a variable.
  explicit Variable(const Output& read);

  /// The name under which checkpoints hold it.
  std::string name() const;
  Output handle() const { return operation().input(0); }
  bool trainable() const;
  /// Sets the variable to its initial value. Empty if it has none.
  Operation initializer() const;

  /// A further read, which honours the control dependencies in scope.
  Output read() const;
  Output is_initialized() const;
};

struct VariableOptions {
  /// Whether optimizers update it by default. Only floating-point variables can be.
  bool trainable = true;
  /// Makes it an optimizer slot, which shares the actor of this variable.
  Variable slot_of{};
};

struct ImportOptions {
  /// Whether its `Save` and `Restore` nodes may run.
  bool allow_files = false;
  /// The dtypes of the tensors that will be fed, by "node" or "node:port". They are needed only
  /// where an unsupported node's attributes do not tell.
  std::map<std::string, DType> feeds{};
};

/// A dataflow graph. Copies of a `Graph` are the same graph. Nodes are checked as they are added,
/// and never change or go away. One thread at a time may add nodes, also while sessions run.
class Graph {
 public:
  class Scope;

  Graph();
  explicit Graph(const GraphDef& def);

  /// Imports a file that `save` wrote. For TensorFlow's, see <actorflow/import.hpp>.
  static Graph load(const std::filesystem::path& path, const ImportOptions& options = {});
  /// Replaces the file atomically.
  void save(const std::filesystem::path& path) const;
  GraphDef to_def() const;

  /// Adds all of these nodes, which may use the ones already here, or none of them.
  void extend(const GraphDef& def);
  /// Likewise, for a graph from elsewhere: a node that is unsupported, or wrong for its inputs,
  /// fails only the steps that need it. A missing input, a name used twice or a cycle still throws.
  void import(const GraphDef& def, const ImportOptions& options = {});

  /// Adds a node of any registered op, in the current scopes. Its name is `name`, or else the
  /// op's, with a number appended if that is taken.
  Operation add(std::string_view op, const std::vector<Output>& inputs = {}, Attrs attrs = {},
                std::string_view name = {});

  Output placeholder(std::string_view name, DType dtype, const Shape& shape = Shape::unknown());
  template <Element T>
  Output placeholder(std::string_view name, const Shape& shape = Shape::unknown()) {
    return placeholder(name, dtype_of<T>, shape);
  }

  Output constant(const Tensor& value);
  template <Element T>
  Output constant(T value) {
    return constant(Tensor::scalar(std::move(value)));
  }

  /// The shape of `initial` must be fully known.
  Variable variable(std::string_view name, const Output& initial,
                    const VariableOptions& options = {});
  Variable variable(std::string_view name, const Tensor& initial,
                    const VariableOptions& options = {});
  /// With no initial value: it must be assigned or restored before it is read.
  Variable variable(std::string_view name, DType dtype, const Shape& shape,
                    const VariableOptions& options = {});

  size_t node_count() const;
  /// Throws `not_found`.
  Operation operation(std::string_view name) const;
  /// From "node" or "node:port". Throws `not_found`.
  Output output(std::string_view name) const;
  /// In order of creation.
  std::vector<Variable> variables() const;
  std::vector<Variable> trainable_variables() const;

  /// Names nodes "name/...". A name that was used before gets a number.
  Scope name_scope(std::string_view name);
  /// Constrains nodes to a whole or partial device name, over any outer constraint.
  Scope device_scope(std::string_view device);
  /// Puts variables, queues and mutexes in a container of the `Runtime`, where they outlive their
  /// session and are shared, by name, with every graph that it runs.
  Scope container_scope(std::string_view container);
  /// Makes nodes wait for these.
  Scope control_dependencies(const std::vector<Operation>& operations);

  bool operator==(const Graph&) const = default;

 private:
  friend struct detail::GraphAccess;
  explicit Graph(std::shared_ptr<detail::GraphState> state) : state_{std::move(state)} {}

  std::shared_ptr<detail::GraphState> state_;
};

/// Applies to the nodes that are added while it lives.
class [[nodiscard]] Graph::Scope {
 public:
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  friend class Graph;
  friend struct detail::GraphAccess;
  explicit Scope(std::shared_ptr<detail::GraphState> state) : state_{std::move(state)} {}

  std::shared_ptr<detail::GraphState> state_;
};

/// An output, or a plain number that takes the dtype of the output beside it.
class Operand {
 public:
  Operand(Output output) : output_{std::move(output)} {}
  Operand(const Variable& variable) : output_{variable} {}
  template <std::floating_point T>
  Operand(T number) : number_{Tensor::scalar(static_cast<double>(number))} {}
  template <std::integral T>
  Operand(T number) : number_{Tensor::scalar(static_cast<int64_t>(number))} {}

  /// A number becomes a constant. Throws if it would lose its value as an integer.
  Output like(const Output& other) const;
  /// Empty for a number.
  const Output& output() const { return output_; }

 private:
  Output output_;
  Tensor number_;
};

}  // namespace actorflow
