// The commands that change the job, or the workbench.
#include "apps/shell/commands.hpp"
#include "apps/shell/expressions.hpp"
#include "ops/node.hpp"
#include "schema/fail.hpp"

namespace actorflow::shell {
namespace {

struct Change {
  Attrs fields{};
  Tensors tensors{};
  /// If it is not empty, a job is changed only after this is answered with yes.
  std::string question{};
  /// Whether it is about something of the workbench's, though there is a job.
  bool is_own = false;
};

Command changing(const std::string& name, const std::string& arguments, const std::string& purpose,
                 std::function<Change(Context&)> read = {}) {
  return {name, arguments, purpose, [name, read = std::move(read)](Context& c) {
            Change change = read ? read(c) : Change{};
            c.in.expect_end();
            Connection& changed = change.is_own ? c.bench.own() : c.bench.subject();
            const bool is_job = &changed != &c.bench.own();
            require(!is_job || !c.is_read_only, "--read-only forbids `{}`", name);
            if (is_job && !change.question.empty() && !c.confirm(change.question))
              fail(ErrorCode::cancelled, "nothing was done; --yes answers for a script");
            change.fields.set("typed", std::string{c.in.text()});
            const WireMessage answer =
                changed.ask(name, c.bench.stop(), change.fields, change.tensors);
            for (const Tensor& value : answer.tensors) c.out.tensor(value, false);
            if (answer.tensors.empty()) c.out.message(answer.fields.get<std::string>("message"));
          }};
}

/// Of a variable or a queue. `question` has a place for its name.
Change about_resource(Context& c, std::string_view question) {
  const size_t column = c.in.column();
  std::string name = c.in.path();
  if (name.empty()) c.in.fail("a name should come here");
  const std::optional<Value> own = c.bench.find_own(name);
  const std::vector<std::string> known = c.bench.names();
  if (std::ranges::count(known, name) == 0)
    throw TypingError{column,
                      fmt::format("nothing is named `{}`{}", name, suggestion(name, known))};
  if (own && own->as<Mutex>() != nullptr) {
    name = edge_of(own->as<Mutex>()->acquire().input(0)).info().resource->name;
  } else if (own) {
    const auto* queue = own->as<Queue>();
    const Output* tensor = own->as<Output>();
    const bool is_handle = tensor != nullptr && tensor->dtype() == DType::resource;
    const Output handle = queue != nullptr ? queue->handle()
                          : is_handle      ? *tensor
                                           : own->variable().handle();
    name = edge_of(handle).info().resource->name;
  }
  return {{{"name", name}}, {}, fmt::format(fmt::runtime(question), name), own.has_value()};
}

/// Literals keep every digit, until they meet the dtype that they are for.
Change with_values(Context& c, std::string_view question) {
  Change change = about_resource(c, question);
  c.in.take("=");
  do {
    const Value value = read_expression(c.in, c.bench);
    const auto* typed = value.as<Literal>();
    change.tensors.push_back(typed != nullptr ? typed->numbers : c.bench.evaluate(value));
  } while (c.in.take(","));
  return change;
}

Change read_setting(Context& c) {
  const size_t column = c.in.column();
  if (const std::string name = c.in.name(); name != "learning_rate")
    throw TypingError{column, "the one setting is `learning_rate`"};
  c.in.take("=");
  if (c.in.take("default")) return {};
  const std::optional<double> rate = c.in.number();
  if (!rate) c.in.fail("a rate of 0 or more, or `default`, should come here");
  return {{{"rate", *rate}}};
}

Change read_rollback(Context& c) {
  const int64_t step = c.in.expect_integer("the step of a checkpoint");
  std::string later;
  for (const char* choice : {"replay", "skip"}) {
    if (later.empty() && c.in.take(choice)) later = choice;
  }
  return {{{"step", step}, {"later", later}},
          {},
          fmt::format("Go back to the weights of step {}?", step)};
}

Change read_cancel(Context& c) {
  const int64_t step = c.in.expect_integer("the number of a step, from `why`,");
  return {{{"step", step}}, {}, fmt::format("Cancel step {}?", step)};
}

std::function<Change(Context&)> named(std::string_view what, std::string_view question) {
  return [what, question](Context& c) -> Change {
    const std::string name = c.in.word(what);
    return {{{"name", name}}, {}, fmt::format(fmt::runtime(question), name)};
  };
}

}  // namespace

std::vector<Command> changing_commands() {
  return {
      changing("set", "learning_rate RATE|default", "takes the place of the job's schedule",
               read_setting),
      changing("pause", "", "stops training after this step"),
      changing("resume", "", "goes on"),
      changing("checkpoint", "", "saves now"),
      changing("rollback", "STEP [replay|skip]", "goes back to a kept checkpoint", read_rollback),
      changing("assign", "VARIABLE X", "gives a variable a value; a number fills it",
               [](Context& c) { return with_values(c, "Overwrite {}?"); }),
      changing("enqueue", "QUEUE X, ...", "adds an element",
               [](Context& c) { return with_values(c, ""); }),
      changing("dequeue", "QUEUE", "takes an element, or releases a mutex",
               [](Context& c) { return about_resource(c, "Take an element from {}?"); }),
      changing("close", "QUEUE", "closes it, which ends the waits on it",
               [](Context& c) { return about_resource(c, "Close {} for good?"); }),
      changing("reset", "CONTAINER", "drops what it holds",
               named("a container", "Drop all that {} holds?")),
      changing("cancel", "STEP", "fails a pending step", read_cancel),
      changing("drop", "TASK", "gives a task up, as its timeout would",
               named("a task", "Give {} up?")),
      changing("shutdown", "", "has the job save and exit",
               [](Context& /*context*/) { return Change{.question = "Shut the job down?"}; }),
  };
}

}  // namespace actorflow::shell
