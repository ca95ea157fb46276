#pragma once

#include "apps/shell/workbench.hpp"

namespace actorflow::shell {

struct FunctionCall {
  /// Throws if there are too few arguments.
  const Value& operator[](size_t index) const;
  Output tensor(size_t index) const { return (*this)[index].output(bench.graph()); }
  /// Takes one that was given by name, or else at `index`.
  std::optional<Value> option(const std::string& name, size_t index = SIZE_MAX);

  Workbench& bench;
  /// What the result is being assigned to, if anything.
  std::string target;
  Value::List arguments{};
  std::map<std::string, Value> named{};
};

/// Whether it is a function of the shell's, or any op by its own name or in snake_case.
bool is_function(const std::string& name);
Value call_function(const std::string& name, FunctionCall call);
/// For an infix operator.
Value combine(Workbench& bench, std::string_view symbol, const Value& left, const Value& right);

/// The shell's own, each with its arguments.
std::vector<std::string> function_forms();
/// Those, and the ops in snake_case.
std::vector<std::string> function_names();

}  // namespace actorflow::shell
