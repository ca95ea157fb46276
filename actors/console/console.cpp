#include "actors/console/console.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include <set>

#include "actors/cluster/cluster_state.hpp"
#include "actors/console/inspection.hpp"
#include "actors/console/root_causes.hpp"
#include "schema/fail.hpp"
#include "storage/file.hpp"

namespace actorflow {
namespace {

using namespace std::chrono_literals;

template <class Control>
const Control& offered(const Control& control, std::string_view command) {
  if (control) return control;
  fail(ErrorCode::failed_precondition, "`{}` needs a job or a service: attach with --connect",
       command);
}

}  // namespace

Console::Console(const Runtime& runtime, detail::ClusterState* cluster, JobControls controls,
                 bool serves_tasks)
    : survey_{cluster != nullptr ? cluster->runtime() : runtime, cluster},
      controls_{std::move(controls)},
      serves_tasks_{serves_tasks && cluster != nullptr} {
  if (serves_tasks_) cluster->set_console(this);
}

Console::~Console() {
  if (serves_tasks_) survey_.cluster()->set_console(nullptr);
}

WireMessage Console::answer(const WireMessage& request) {
  static const std::set<std::string> listings{"devices", "variables", "queues", "containers",
                                              "actors",  "placement", "input"};
  const Attrs& fields = request.fields;
  const auto& command = fields.get<std::string>("command");
  if (listings.contains(command)) return TaskSurvey::joined(survey_.ask_all(command)).to_message();
  if (command == "nodes") return nodes().to_message();
  if (command == "why") return why().to_message();
  if (command == "status") return status().to_message();
  if (command == "trace" || command == "probe") return watch_steps(fields);
  if (command == "read")
    return survey_.ask(holder_of(fields.get<std::string>("name"), "variables"), command, request);
  WireMessage answer;
  answer.fields.set("message", change(command, request, answer.tensors));
  log_change(fields.get<std::string>("typed"));
  return answer;
}

Report Console::nodes() const {
  const TaskSurvey::Answers answers = survey_.ask_all("nodes");
  Report report = TaskSurvey::joined(answers);
  report.columns.insert(report.columns.begin() + 1, "address");
  const ClusterSpec spec =
      survey_.cluster() ? survey_.cluster()->directory().spec() : ClusterSpec{};
  for (Report::Row& row : report.rows) {
    const std::string task = std::get<std::string>(row[0]);
    const bool is_task = task.find(':') != std::string::npos;
    row.insert(row.begin() + 1, is_task ? spec.address(TaskName::parse(task)) : "");
  }
  return report;
}

Report Console::why() const {
  std::vector<std::string> silent;
  const TaskSurvey::Answers answers = survey_.ask_all("waits");
  for (const auto& [task, answer] : answers) {
    if (!answer) silent.push_back(task);
  }
  return explain_waits(TaskSurvey::joined(answers), silent);
}

Report Console::status() const {
  return controls_.status ? controls_.status() : Report{.notes = {"nothing is training here"}};
}

std::string Console::holder_of(const std::string& name, const std::string& topic) const {
  const Report all = TaskSurvey::joined(survey_.ask_all(topic));
  for (const Report::Row& row : all.rows) {
    if (all.text(row, "name") == name) return all.text(row, "task");
  }
  fail(ErrorCode::not_found, "\"{}\" is not among the {}{}", name, topic,
       all.notes.empty() ? "" : "; " + all.notes[0]);
}

void Console::between_steps(const std::function<void()>& action) const {
  controls_.between_steps ? controls_.between_steps(action) : action();
}

/// "start" begins a trace or a probe, "poll" tells how far it is, and "finish" or "abandon" ends
/// it.
WireMessage Console::watch_steps(const Attrs& fields) {
  const auto& phase = fields.get<std::string>("phase");
  if (controls_.is_tracing && controls_.is_tracing())
    fail(ErrorCode::unavailable, "the job is recording the steps of its --trace: try again");
  if (phase == "start") {
    constexpr int64_t most_steps = 1000;
    const auto steps = fields.get<int64_t>("steps");
    require(steps >= 1 && steps <= most_steps, "a trace has from 1 to {} steps", most_steps);
    between_steps([&] { survey_.start_trace(steps, fields.get_or<std::string>("probe", "")); });
    return {};
  }
  if (phase == "abandon") {
    survey_.start_trace(0);
    return {};
  }
  if (phase == "finish") {
    const Trace trace = survey_.finish_trace();
    WireMessage answer = trace.summary().to_message();
    answer.tensors.push_back(Tensor::scalar(trace.to_json()));
    return answer;
  }
  WireMessage furthest{.fields = {{"steps", int64_t{0}}}};
  for (const auto& named : survey_.ask_all("trace_progress")) {
    if (!named.second) continue;
    const WireMessage& progress = named.second.value();
    if (furthest.tensors.empty()) furthest.tensors = progress.tensors;
    if (progress.fields.get<int64_t>("steps") > furthest.fields.get<int64_t>("steps"))
      furthest.fields = progress.fields;
  }
  return furthest;
}

int64_t Console::step_now() const {
  const Report now = status();
  return now.get<int64_t>(now.rows.at(0), "step");
}

std::string Console::try_to_save() {
  if (!controls_.save) return {};
  try {
    controls_.save();
    return fmt::format(", and saved step {}", step_now());
  } catch (const Error& error) {
    return fmt::format(", but a restart would undo that: {}", error.what());
  }
}

/// Under all-reduce, each device has a mirror of the variable under a prefix.
std::string Console::assign(const WireMessage& request) {
  const auto& name = request.fields.get<std::string>("name");
  holder_of(name, "variables");
  std::string message = fmt::format("assigned \"{}\"", name);
  between_steps([&] {
    Report all = TaskSurvey::joined(survey_.ask_all("variables"));
    if (!all.notes.empty())
      fail(ErrorCode::unavailable, "nothing is assigned while a task is away: {}", all.notes[0]);
    const bool saves_now = !controls_.prepare_to_assign || controls_.prepare_to_assign();
    for (const Report::Row& row : all.rows) {
      const std::string& held = all.text(row, "name");
      if (held != name && !(held.starts_with('_') && held.ends_with('/' + name))) continue;
      survey_.ask(all.text(row, "task"), "assign",
                  {.tensors = request.tensors, .fields = {{"name", held}}});
    }
    message +=
        saves_now
            ? try_to_save()
            : fmt::format(", to be saved after the next step, so that checkpoint {} stays as it is",
                          step_now());
  });
  return message;
}

std::string Console::roll_back(const Attrs& fields) {
  const auto step = fields.get<int64_t>("step");
  between_steps(
      [&] { offered(controls_.roll_back, "rollback")(step, fields.get<std::string>("later")); });
  // A large job may take longer to restore than a request waits.
  for (bool is_waiting = static_cast<bool>(controls_.confirm_rollback); is_waiting;) {
    try {
      between_steps(controls_.confirm_rollback);
      is_waiting = false;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::deadline_exceeded) throw;
    }
  }
  return fmt::format("rolled back to step {}", step);
}

std::string Console::change(const std::string& command, const WireMessage& request,
                            Tensors& results) {
  const Attrs& fields = request.fields;
  const auto name = fields.get_or<std::string>("name", "");
  detail::ClusterState* cluster = survey_.cluster();
  if (command == "assign") return assign(request);
  if (command == "rollback") return roll_back(fields);
  if (command == "enqueue" || command == "dequeue" || command == "close") {
    results = survey_.ask(holder_of(name, "queues"), command, request).tensors;
    return command == "close" ? fmt::format("closed \"{}\"", name) : command + "d";
  }
  if (command == "reset") {
    const Report all = TaskSurvey::joined(survey_.ask_all("containers"));
    require(std::ranges::any_of(
                all.rows, [&](const auto& row) { return all.text(row, "container") == name; }),
            "there is no container \"{}\"", name);
    survey_.ask_all("reset", {{"name", name}}, 10s);
    return fmt::format("reset \"{}\"", name);
  }
  if (command == "cancel") {
    const auto step = fields.get<int64_t>("step");
    require(controls_.survives_cancel,
            "a job with replicas in one process cannot make a step again");
    require(
        cancel_step(survey_.runtime(), step) || (cluster != nullptr && cluster->cancel_step(step)),
        "step {} is not pending: `why` lists those that are", step);
    return fmt::format("cancelled step {}", step);
  }
  if (command == "drop") {
    require(cluster != nullptr && cluster->drop(TaskName::parse(name)), "there is no link to {}",
            name);
    return fmt::format("dropped {}: it may join again when it answers", name);
  }
  return operate(command, fields);
}

std::string Console::operate(const std::string& command, const Attrs& fields) {
  if (command == "shutdown") {
    detail::ClusterState* cluster = survey_.cluster();
    if (controls_.shut_down || cluster == nullptr) {
      offered(controls_.shut_down, command)();
    } else {
      cluster->stop({});
    }
    return "shutting down";
  }
  if (command == "pause" || command == "resume") {
    between_steps([&] { offered(controls_.pause, command)(command == "pause"); });
    return fmt::format("{}d at step {}", command, step_now());
  }
  require(command == "checkpoint" || command == "set", "this job has no command `{}`", command);
  std::string message;
  between_steps([&] {
    if (command == "checkpoint") {
      offered(controls_.save, command)();
      message = fmt::format("saved step {}", step_now());
      return;
    }
    const auto* rate = fields.find<double>("rate");
    require(rate == nullptr || *rate <= std::numeric_limits<float>::max(),
            "that rate is too large for a float32");
    offered(controls_.set_learning_rate,
            command)(rate != nullptr ? std::optional{*rate} : std::nullopt);
    message = "set the learning rate" + try_to_save();
  });
  return message;
}

void Console::log_change(const std::string& typed) {
  if (controls_.folder.empty()) return;
  const std::filesystem::path path = controls_.folder / "changes.log";
  const std::string line =
      fmt::format("{:%FT%TZ} step {} {:?}\n", fmt::gmtime(std::time(nullptr)), step_now(), typed);
  try {
    const std::lock_guard lock{log_mutex_};
    const FileDescriptor file{path, O_WRONLY | O_CREAT | O_APPEND};
    write_all(file, line, path);
    fsync(file.get());
  } catch (const Error& error) {
    throw error.at("it was done, but not logged");
  }
}

}  // namespace actorflow
