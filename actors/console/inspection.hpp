// What one process answers of its own runtime. Each request names its "topic".
#pragma once

#include <actorflow/session.hpp>

#include "actors/console/report.hpp"
#include "actors/state/resource.hpp"

namespace actorflow {

WireMessage inspect(const Runtime& runtime, const WireMessage& request);

// The parts of `inspect`.

/// Of every session, by name.
using HeldResources = std::map<std::string, std::shared_ptr<Resource>>;
HeldResources resources_of(const Runtime& runtime);
/// By the address of its actor: a queue, or a variable that is no slot.
std::map<const void*, std::string> names_by_actor(const HeldResources& resources);
bool is_input(const Runtime& runtime, const std::string& queue);

/// "read", "assign", "enqueue", "dequeue" and "close", of the resource with a "name".
WireMessage access_state(const Runtime& runtime, const std::string& topic,
                         const WireMessage& request);

/// What each pending step "needs", and what it "gives" or may yet give.
Report pending_waits(const Runtime& runtime);
/// Returns whether it had such a step that was no piece of a cluster's.
bool cancel_step(const Runtime& runtime, uint64_t number);
/// What that step fails with.
Error cancelled_from_shell();
bool is_cancelled_from_shell(const Error& error);

/// Sends a message that has a `reply`, and waits for the answer.
template <class Answer, class Request, class Actor>
Answer ask_actor(Actor& actor) {
  const auto promise = std::make_shared<std::promise<Answer>>();
  std::future<Answer> answer = promise->get_future();
  actor.send(Request{[promise](const Answer& value) { promise->set_value(value); }});
  return answer.get();
}

}  // namespace actorflow
