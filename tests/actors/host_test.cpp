// What a program that embeds the library can rely on.
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/scoped_actor.hpp>
#include <csignal>

#include <actorflow/caf.hpp>
#include <actorflow/coroutine.hpp>

#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

Detached double_twice(Session& session, Output x, Output doubled, Executor executor,
                      std::promise<std::string>& outcome) {
  const Fetches fetches{doubled};
  Feeds feeds{{x, Tensor::scalar(3)}};
  for (int i = 0; i < 2; ++i) {
    const Tensors values = co_await co_run(session, feeds, fetches).resume_on(executor);
    feeds[0].value = values[0];
  }
  const Feeds none;
  try {
    co_await co_run(session, none, fetches);
  } catch (const Error& error) {
    outcome.set_value(feeds[0].value.to_string() + error.what());
  }
}

TEST_CASE("a coroutine awaits steps, and catches their errors") {
  Graph graph;
  const Output x = graph.placeholder<int32_t>("x", {});
  std::promise<std::string> outcome;
  std::atomic<int> resumptions = 0;
  Session session{graph};
  const Executor executor = [&](const std::function<void()>& resume) {
    ++resumptions;
    resume();
  };
  double_twice(session, x, x * 2, executor, outcome);
  CHECK_THAT(outcome.get_future().get(), Contains("12") && Contains("\"x\""));
  CHECK(resumptions == 2);
}

/// The reply as text, or the error.
template <class Reply, class... Message>
std::string ask(const caf::scoped_actor& self, const caf::actor& actor, const Message&... message) {
  std::string text;
  self->request(actor, 60s, message...)
      .receive(
          [&](const Reply& reply) {
            text = "ok";
            if constexpr (std::is_same_v<Reply, Tensor>) text = reply.to_string();
            if constexpr (std::is_same_v<Reply, Tensors>) text = reply.at(0).to_string();
          },
          [&](const caf::error& error) { text = self->system().render(error); });
  return text;
}

TEST_CASE("a host's actors message variables, queues and steps in the host's own system") {
  caf::actor_system_config config;
  config.set("scheduler.max-threads", 1);
  caf::actor_system system{config};
  const caf::scoped_actor self{system};
  const size_t before = system.registry().running();
  {
    Graph graph;
    const Variable total = graph.variable("total", Tensor::scalar(1));
    const Queue queue = Queue::fifo(graph, "queue", {{DType::int32, {}}}, 1);
    const Output factor = graph.placeholder<int32_t>("factor", {});
    const auto session =
        std::make_shared<Session>(graph, SessionOptions{.runtime = runtime_in(system, 1)});
    CHECK(system.registry().running() == before + 3);
    const caf::actor variable = variable_actor(session, total);
    const caf::actor line = queue_actor(session, queue);
    const caf::actor step = step_actor(session, {factor}, {total * factor});
    const auto number = [](int value) { return Tensor::scalar(value); };

    caf::anon_send(variable, caf::put_atom::value, number(10));
    CHECK(ask<caf::ok_atom>(self, variable, caf::add_atom::value, number(5)) == "ok");
    CHECK(ask<Tensor>(self, variable, caf::get_atom::value) == number(15).to_string());
    CHECK(ask<Tensors>(self, step, Tensors{number(2)}) == number(30).to_string());
    CHECK_THAT(ask<Tensors>(self, step, Tensors{}), Contains("takes 1 tensors"));
    CHECK_THAT(ask<caf::ok_atom>(self, variable, caf::put_atom::value, Tensor::scalar(1.5)),
               Contains("int32"));

    for (int i = 0; i < 20; ++i) caf::anon_send(line, caf::put_atom::value, Tensors{number(i)});
    caf::anon_send(line, caf::close_atom::value);
    for (int i = 0; i < 20; ++i)
      CHECK(ask<Tensors>(self, line, caf::get_atom::value) == number(i).to_string());
    CHECK_THAT(ask<Tensors>(self, line, caf::get_atom::value), Contains("closed"));

    const caf::actor stuck =
        queue_actor(session, Queue::fifo(graph, "empty", {{DType::int32, {}}}, 1));
    caf::anon_send(stuck, caf::get_atom::value);
    self->send_exit(stuck, caf::exit_reason::user_shutdown);
  }
  CHECK(eventually([&] { return system.registry().running() == before; }));
}

TEST_CASE("a borrowed buffer reaches the kernels without a copy") {
  const std::vector<float> values(1000, 1);
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any});
  const Tensor fed = Tensor::borrow(DType::float32, {1000}, values.data());
  CHECK(evaluate(reshape(x, Shape{10, 100}), {{x, fed}}).data() == values.data());
}

TEST_CASE("to load a model and learn installs no signal handler") {
  const auto handlers = [] {
    std::vector<void (*)(int)> all;
    for (int number = 1; number < SIGRTMIN; ++number) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      all.push_back(action.sa_handler);
    }
    return all;
  };
  const auto before = handlers();
  const Scratch scratch;
  const Model model = Model::load(
      start_job(source_folder / "tests/service/counting.toml", {.folder = scratch / "run"}));
  model.learn({{{"id", 1}, {"target", 1}}});
  model.wait_until_learned();
  model.save();
  CHECK((handlers() == before));
}

}  // namespace
}  // namespace actorflow::test
