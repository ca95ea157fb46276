// One process's share of `why`. A need and what meets it have the same kind and object. The node of
// what a step gives is that of a wait which comes first.
#include "actors/console/inspection.hpp"
#include "actors/step/step.hpp"
#include "ops/placement/transfers.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

using detail::RuntimeAccess;
using Kind = Task::Wait::Kind;

constexpr std::string_view by_shell = "the step was cancelled from the shell";

bool adds_element(const Node& node) {
  return node.def.op.starts_with("QueueEnqueue") || node.def.op == "MutexAcquire";
}
bool takes_element(const Node& node) {
  return node.def.op.starts_with("QueueDequeue") || node.def.op == "MutexRelease";
}

class WaitLister {
 public:
  explicit WaitLister(const Runtime& runtime) : names_{names_by_actor(resources_of(runtime))} {}

  void add(const ObservedSession& session, Step& step) {
    const StepPicture picture = step.picture();
    const auto number = static_cast<int64_t>(step.number());
    const auto gives = [&](std::string_view kind, const std::string& object,
                           const std::string& after = "") {
      report.rows.push_back({number, "gives", std::string{kind}, object, after, 0.0});
    };
    for (const auto& [wait, seconds] : picture.waits) {
      const auto [kind, object] = need_of(session, step, wait);
      report.rows.push_back({number, "needs", kind, object, wait.node->label(), seconds});
      if (wait.kind == Kind::computing) gives("lane", step.device().name.to_string());
    }
    for (const void* actor : picture.leases) gives("lease", name_of(actor));
    for (const auto& [unit, after] : picture.queue_ops) {
      // It cannot end a wait on its own queue by what follows that wait.
      if (after && after->actor == unit->queue.get()) continue;
      const Node& node = *unit->instructions[0].node;
      const std::string name = name_of(unit->queue.get());
      const std::string gate = after ? after->node->label() : "";
      if (adds_element(node) || node.def.op == "QueueCloseV2") gives("element", name, gate);
      if (takes_element(node)) gives(node.def.op == "MutexRelease" ? "mutex" : "room", name, gate);
    }
  }

  Report report{{"step", "role", "kind", "object", "node", "seconds"}};

 private:
  std::string name_of(const void* actor) const {
    const auto found = names_.find(actor);
    return found == names_.end() ? "?" : found->second;
  }

  std::pair<std::string, std::string> need_of(const ObservedSession& session, const Step& step,
                                              const Task::Wait& wait) const {
    const Node& node = *wait.node;
    switch (wait.kind) {
      case Kind::queue:
        if (node.def.op == "MutexAcquire") return {"mutex", name_of(wait.actor)};
        if (adds_element(node)) return {"room", name_of(wait.actor)};
        return {node.inputs[0].node->def.op == "InputQueue" ? "input" : "element",
                name_of(wait.actor)};
      case Kind::lease:
        return {"lease", name_of(wait.actor)};
      case Kind::lane:
        return {"lane", step.device().name.to_string()};
      case Kind::tensor:
        return {"tensor", session.task_of_device(node.def.attrs.get<int64_t>(transfer::source))};
      case Kind::kernel:
        return {"kernel", ""};
      case Kind::computing:
        break;
    }
    return {"computing", step.device().name.to_string()};
  }

  std::map<const void*, std::string> names_;
};

}  // namespace

Report pending_waits(const Runtime& runtime) {
  WaitLister lister{runtime};
  RuntimeAccess::state(runtime).observatory.for_each([&](const ObservedSession& session) {
    if (!session.steps) return;
    for (const std::shared_ptr<Step>& step : session.steps()) lister.add(session, *step);
  });
  return std::move(lister.report);
}

bool cancel_step(const Runtime& runtime, uint64_t number) {
  bool found = false;
  RuntimeAccess::state(runtime).observatory.for_each([&](const ObservedSession& session) {
    if (!session.steps) return;
    for (const std::shared_ptr<Step>& step : session.steps()) {
      if (step->exchange() != nullptr || step->number() != number) continue;
      step->cancel(cancelled_from_shell());
      found = true;
    }
  });
  return found;
}

Error cancelled_from_shell() { return {ErrorCode::cancelled, std::string{by_shell}}; }

bool is_cancelled_from_shell(const Error& error) {
  return error.code() == ErrorCode::cancelled &&
         std::string_view{error.what()}.find(by_shell) != std::string_view::npos;
}

}  // namespace actorflow
