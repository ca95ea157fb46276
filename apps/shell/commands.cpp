#include "apps/shell/commands.hpp"

#include "apps/shell/expressions.hpp"
#include "apps/shell/functions.hpp"
#include "schema/fail.hpp"

namespace actorflow::shell {
namespace {

void help(Context& c) {
  const size_t column = c.in.column();
  const std::string topic = c.in.name();
  c.in.expect_end();
  Report report{{"command", "does"}};
  for (const Command& command : commands()) {
    if (topic.empty() || topic == command.name)
      report.rows.push_back({command.name + " " + command.arguments, command.purpose});
  }
  if (topic.empty())
    report.notes = {
        "NAME = EXPRESSION names a value, as in y = relu(matmul(x, w) + 1). See `help functions`."};
  if (topic == "functions") {
    report.notes = function_forms();
    report.notes.emplace_back(
        "and any op, as in relu(x) or Conv2D(x, w, strides=[1, 1, 1, 1], padding=\"SAME\").\n"
        "Operators: + - * / % ^ @ == != < <= > >=, and subscripts such as x[0, 2:5].");
  }
  if (report.rows.empty() && report.notes.empty())
    throw TypingError{column, fmt::format("there is no command `{}`", topic)};
  c.out.report(report);
}

}  // namespace

const std::vector<Command>& commands() {
  static const std::vector<Command> all = [] {
    std::vector<Command> joined;
    for (const auto part : {bench_commands, looking_commands, changing_commands})
      std::ranges::move(part(), std::back_inserter(joined));
    joined.push_back({"help", "[COMMAND|functions]", "tells this", help});
    // The shell's loop sees to it.
    joined.push_back({"exit", "", "leaves, as Ctrl-D does; a job goes on",
                      [](Context& c) { c.in.expect_end(); }});
    return joined;
  }();
  return all;
}

void execute(Context& c) {
  const size_t start = c.in.column();
  const std::string word = c.in.name();
  const std::string_view rest = c.in.text().substr(start + word.size());
  if (!word.empty() && !c.in.take("==") && c.in.take("=")) {
    Value value = read_expression(c.in, c.bench, word);
    c.in.expect_end();
    c.bench.adopt();
    return c.bench.bind(word, std::move(value));
  }
  c.in.go_to(start + word.size());
  // `assign(w, 1)` is a function, and `input/x` a name.
  const bool is_apart = rest.empty() || rest[0] == ' ' || rest[0] == '\t';
  const auto command = std::ranges::find(commands(), word, &Command::name);
  if (command != commands().end() && (is_apart || (rest[0] == '(' && !is_function(word))))
    return command->run(c);
  c.in.go_to(start);
  try {
    run_step(c);
  } catch (const TypingError& error) {
    std::vector<std::string> names;
    for (const Command& each : commands()) names.push_back(each.name);
    const std::string hint = suggestion(word, names);
    const bool is_unknown = std::string_view{error.what()}.starts_with("nothing is named");
    if (error.column != start || !is_apart || !is_unknown || hint.empty()) throw;
    throw TypingError{start, fmt::format("there is no command `{}`{}", word, hint)};
  }
}

}  // namespace actorflow::shell
