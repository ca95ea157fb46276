// The commands that compute in the shell's own process.
#include "apps/shell/commands.hpp"
#include "apps/shell/expressions.hpp"
#include "schema/fail.hpp"

namespace actorflow::shell {
namespace {

struct TypedStep {
  Feeds feeds{};
  Fetches fetches{};
  Targets targets{};
  int64_t times = 1;
};

void ask_for(const Value& value, Graph& graph, TypedStep& step) {
  if (const auto* list = value.as<Value::List>()) {
    for (const Value& item : *list) ask_for(item, graph, step);
  } else if (const auto* operation = value.as<Operation>()) {
    step.targets.push_back(*operation);
  } else {
    step.fetches.push_back(value.as<Queue>() != nullptr ? value.queue().size()
                                                        : value.output(graph));
  }
}

TypedStep read_step(Context& c) {
  TypedStep step;
  do {
    ask_for(read_expression(c.in, c.bench), c.bench.graph(), step);
  } while (c.in.take(","));
  for (bool more = c.in.take("with"); more; more = c.in.take(",")) {
    const size_t column = c.in.column();
    const std::optional<Value> fed = c.bench.find_own(c.in.path());
    if (!fed || fed->as<Output>() == nullptr)
      throw TypingError{column, "the name of a tensor to feed should come here"};
    c.in.expect("=");
    const Output tensor = *fed->as<Output>();
    step.feeds.push_back({tensor, c.bench.evaluate(read_expression(c.in, c.bench), tensor)});
  }
  if (c.in.take("times")) step.times = c.in.expect_integer("a number of steps");
  require(step.times >= 1, "a step runs at least once");
  c.in.expect_end();
  return step;
}

void start(Context& c) {
  const std::string typed{c.in.text().substr(c.in.column())};
  const TypedStep step = read_step(c);
  require(step.times == 1, "`start` makes one step");
  c.bench.start(step.feeds, step.fetches, step.targets, typed);
}

Command on_path(const std::string& name, const std::string& purpose,
                std::string (Workbench::*use)(const std::filesystem::path&)) {
  return {name, "PATH", purpose, [use](Context& c) {
            const std::string path = c.in.word("a path");
            c.in.expect_end();
            c.out.message((c.bench.*use)(path));
          }};
}

}  // namespace

void run_step(Context& c, bool details) {
  const TypedStep step = read_step(c);
  Tensors values;
  for (int64_t i = 0; i < step.times; ++i) {
    values.clear();
    values = c.bench.run(step.feeds, step.fetches, step.targets);
  }
  for (const Tensor& value : values) c.out.tensor(value, details);
}

std::vector<Command> bench_commands() {
  return {
      {"print", "X", "shows a value, with its statistics and a histogram",
       [](Context& c) { run_step(c, true); }},
      {"run", "X, ... [with NAME = X, ...] [times N]", "runs a step, and shows its last values",
       [](Context& c) { run_step(c); }},
      {"start", "X, ... [with ...]", "runs a step in the background", start},
      on_path("load", "loads a graph, a SavedModel, or a folder's newest checkpoint",
              &Workbench::load),
      on_path("save", "saves a checkpoint in a folder, or a .graph or .npz file", &Workbench::save),
  };
}

}  // namespace actorflow::shell
