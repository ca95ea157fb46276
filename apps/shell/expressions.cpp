#include "apps/shell/expressions.hpp"

#include "apps/shell/functions.hpp"
#include "schema/fail.hpp"

namespace actorflow::shell {
namespace {

constexpr int deepest = 100;

/// The loosest first. Within a level, no symbol begins a later one.
const std::vector<std::vector<std::string_view>> operator_levels{
    {"==", "!=", "<=", ">=", "<", ">"}, {"+", "-"}, {"*", "/", "%", "@"}};

/// Calls `action`, and puts a caret at `column` for what it throws.
template <class Action>
auto at(size_t column, const Action& action) {
  try {
    return action();
  } catch (const TypingError&) {
    throw;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    throw TypingError{column, error.what()};
  }
}

class ExpressionReader {
 public:
  ExpressionReader(Scanner& in, Workbench& bench, std::string target)
      : in_{in}, bench_{bench}, target_{std::move(target)} {}

  Value expression(size_t level = 0) {
    if (level == operator_levels.size()) return signed_term();
    Value left = expression(level + 1);
    while (true) {
      const size_t column = in_.column();
      const auto& symbols = operator_levels[level];
      const auto symbol = std::ranges::find_if(symbols, [&](auto each) { return in_.take(each); });
      if (symbol == symbols.end()) return left;
      const Value right = expression(level + 1);
      left = at(column, [&] { return combine(bench_, *symbol, left, right); });
    }
  }

 private:
  Value signed_term() {
    if (++depth_ > deepest) in_.fail("this is nested too deeply");
    const size_t column = in_.column();
    Value term = in_.take("-") ? at(column, [&] { return negated(signed_term()); }) : power();
    --depth_;
    return term;
  }

  Value negated(const Value& value) {
    const auto* typed = value.as<Literal>();
    if (typed == nullptr) return {-value.output(bench_.graph())};
    Literal result = *typed;
    for (double& number : result.numbers.mutable_values<double>()) number = -number;
    return {result};
  }

  Value power() {
    Value base = primary();
    while (in_.peek() == '[') base = at(in_.column(), [&] { return indexed(base); });
    const size_t column = in_.column();
    if (!in_.take("^") && !in_.take("**")) return base;
    const Value exponent = signed_term();
    return at(column, [&] { return combine(bench_, "^", base, exponent); });
  }

  Value primary() {
    const size_t column = in_.column();
    bool is_whole = false;
    if (const auto number = in_.number(&is_whole)) return literal(*number, is_whole);
    if (in_.peek() == '"' || in_.peek() == '\'') return {in_.quoted()};
    if (in_.take("(")) {
      Value inner = expression();
      in_.expect(")");
      return inner;
    }
    if (in_.take("[")) {
      Value::List items;
      each_until("]", [&] { items.push_back(expression()); });
      return at(column, [&] { return list_of(items); });
    }
    const std::string name = in_.name();
    if (!name.empty() && in_.take("(")) return at(column, [&] { return call(name, column); });
    in_.go_to(column);
    return at(column, [&] { return named(column); });
  }

  template <class Read>
  void each_until(std::string_view end, const Read& read) {
    while (!in_.take(end)) {
      read();
      if (in_.take(",")) continue;
      if (!in_.take(end)) in_.fail(fmt::format("`,` or `{}` should come here", end));
      break;
    }
  }

  /// Of `a/b/c`, the longest part that is a name is one, and the rest divides it.
  Value named(size_t column) {
    const bool is_quoted = in_.peek() == '`';
    const std::string path = in_.path();
    if (path.empty()) in_.fail("a value should come here");
    for (const bool is_own : {true, false}) {
      for (std::string name = path; !name.empty();) {
        if (!is_quoted) in_.go_to(column + name.size());
        if (std::optional<Value> found = is_own ? bench_.find_own(name) : live(name)) return *found;
        const size_t cut = name.find_last_of("/@");
        name.resize(is_quoted || cut == std::string::npos ? 0 : cut);
      }
    }
    if (path == "true" || path == "false") {
      in_.go_to(column + path.size());
      return {bench_.graph().constant(path == "true")};
    }
    throw TypingError{
        column, fmt::format("nothing is named `{}`{}", path, suggestion(path, bench_.names()))};
  }

  /// Only the rows that a first subscript names are fetched, since a table may be huge.
  std::optional<Value> live(const std::string& name) {
    const size_t column = in_.column();
    if (in_.peek() != '[' || !bench_.is_live_variable(name)) return bench_.find_live(name);
    std::vector<Subscript> all = subscripts();
    const auto* row = std::get_if<int64_t>(all.data());
    const auto* range = std::get_if<Interval>(all.data());
    const Workbench::Rows rows =
        row != nullptr ? Workbench::Rows{*row, *row + (*row < INT64_MAX ? 1 : 0)}
                       : Workbench::Rows{range->begin.value_or(0), range->end.value_or(INT64_MAX)};
    if (rows.first < 0 || rows.second < 0) {
      in_.go_to(column);
      return bench_.find_live(name);
    }
    const Output part = bench_.find_live(name, rows)->output(bench_.graph());
    require(row == nullptr || part.shape()[0] == 1, "`{}` has no row {}", name, rows.first);
    all[0] = row != nullptr ? Subscript{int64_t{0}} : Subscript{Interval{}};
    return Value{strided_slice(part, all)};
  }

  std::vector<Subscript> subscripts() {
    std::vector<Subscript> all;
    in_.expect("[");
    if (in_.peek() == ']') in_.fail("an index should come here");
    each_until("]", [&] {
      const std::optional<int64_t> first = in_.integer();
      if (in_.take(":")) return void(all.emplace_back(Interval{first, in_.integer()}));
      if (!first) in_.fail("a whole number or a range should come here");
      all.emplace_back(*first);
    });
    return all;
  }

  Value indexed(const Value& value) {
    const std::vector<Subscript> all = subscripts();
    const auto* list = value.as<Value::List>();
    const auto* index = std::get_if<int64_t>(all.data());
    if (list == nullptr || all.size() > 1 || index == nullptr)
      return {strided_slice(value.output(bench_.graph()), all)};
    require(*index >= 0 && *index < std::ssize(*list), "the list has {} items", list->size());
    return (*list)[*index];
  }

  /// These three apply to the nodes of their second argument.
  Value within_scope(const std::string& name) {
    const Value first = expression();
    in_.expect(",");
    Graph& graph = bench_.graph();
    const auto scope = name == "on"          ? graph.device_scope(first.text())
                       : name == "container" ? graph.container_scope(first.text())
                                             : graph.control_dependencies({first.operation()});
    const size_t before = graph.node_count();
    Value inner = expression();
    in_.expect(")");
    if (graph.node_count() > before) return inner;
    // A name adds no node of its own.
    if (const auto* operation = inner.as<Operation>()) return {group({*operation})};
    const Output x = inner.output(graph);
    return {x.operation().def().op == "ReadVariableOp" ? Variable{x}.read() : identity(x)};
  }

  Value call(const std::string& name, size_t column) {
    if (name == "on" || name == "after" || name == "container") return within_scope(name);
    if (!is_function(name)) {
      throw TypingError{column, fmt::format("there is no function `{}`{}", name,
                                            suggestion(name, function_names()))};
    }
    FunctionCall given{bench_, target_};
    each_until(")", [&] {
      const size_t start = in_.column();
      const std::string key = in_.name();
      if (key.empty() || in_.take("==") || !in_.take("=")) {
        in_.go_to(start);
        return given.arguments.push_back(expression());
      }
      const bool is_true = in_.take("true");
      given.named.insert_or_assign(key, is_true || in_.take("false")
                                            ? Value{std::string{is_true ? "true" : "false"}}
                                            : expression());
    });
    try {
      return call_function(name, std::move(given));
    } catch (const Error& error) {
      throw error.at(name);
    }
  }

  Scanner& in_;
  Workbench& bench_;
  std::string target_;
  int depth_ = 0;
};

}  // namespace

Value read_expression(Scanner& in, Workbench& bench, const std::string& target) {
  return ExpressionReader{in, bench, target}.expression();
}

}  // namespace actorflow::shell
