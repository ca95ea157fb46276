#pragma once

#include <variant>

#include <actorflow/ops.hpp>

namespace actorflow::shell {

/// Numbers as they were typed. They take the dtype of what they meet, or else float32.
struct Literal {
  /// float64.
  Tensor numbers;
  bool is_whole = false;
};

/// What an expression gives.
struct Value {
  using List = std::vector<Value>;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&content);
  }

  // These throw if it is something else.

  /// A literal takes the dtype of `beside`, if that is given.
  Output output(Graph graph, const Output& beside = {}) const;
  Operation operation() const;
  Variable variable() const;
  const Queue& queue() const;
  const std::string& text() const;
  double number() const;
  int64_t integer() const;
  /// One number counts as a list of one.
  std::vector<int64_t> integers() const;
  Shape shape() const;
  /// Its members, or else itself.
  List items() const;

  std::variant<Literal, std::string, Output, Operation, Queue, Mutex, List> content;
};

Value literal(double number, bool is_whole);
/// Literals of one shape are stacked.
Value list_of(Value::List items);

}  // namespace actorflow::shell
