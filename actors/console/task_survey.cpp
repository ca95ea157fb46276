#include "actors/console/task_survey.hpp"

#include "actors/cluster/cluster_state.hpp"
#include "actors/console/inspection.hpp"
#include "actors/device.hpp"
#include "schema/fail.hpp"

namespace actorflow {

using namespace std::chrono_literals;

std::string TaskSurvey::own_name() const {
  if (cluster_ == nullptr || cluster_->options().spec.empty()) return "local";
  return cluster_->options().task ? cluster_->name().to_string() : "client";
}

TaskSurvey::Answers TaskSurvey::ask_all(const std::string& topic, Attrs fields,
                                        std::chrono::milliseconds wait) const {
  fields.set("topic", topic);
  const WireMessage request = message_of(Verb::inspect, {0}, std::move(fields));
  std::vector<TaskName> others;
  std::future<std::vector<Result<WireMessage>>> theirs;
  if (cluster_ != nullptr) {
    others = cluster_->directory().spec().tasks();
    std::erase(others, cluster_->name());
    theirs =
        std::async(std::launch::async, [&] { return ask_each(*cluster_, others, request, wait); });
  }
  Answers answers{{own_name(), inspect(runtime_, request)}};
  if (cluster_ == nullptr) return answers;
  for (Result<WireMessage>& answer : theirs.get())
    answers.emplace_back(others[answers.size() - 1].to_string(), std::move(answer));
  return answers;
}

WireMessage TaskSurvey::ask(const std::string& task, const std::string& topic,
                            WireMessage request) const {
  request.kind = static_cast<uint16_t>(Verb::inspect);
  request.numbers = {0};
  request.fields.set("topic", topic);
  if (task == own_name()) return inspect(runtime_, request);
  return ask_each(*cluster_, {TaskName::parse(task)}, request, 10s)[0].value();
}

Report TaskSurvey::joined(const Answers& answers) {
  Report all;
  for (const auto& [task, answer] : answers) {
    if (!answer) {
      all.notes.push_back(fmt::format("{} is left out: {}", task, answer.error().what()));
      continue;
    }
    Report part = Report::from(answer.value());
    all.columns = std::move(part.columns);
    all.columns.insert(all.columns.begin(), "task");
    for (Report::Row& row : part.rows) {
      row.insert(row.begin(), task);
      all.rows.push_back(std::move(row));
    }
  }
  return all;
}

void TaskSurvey::start_trace(int64_t steps, const std::string& probe) const {
  ask_all("trace_start", {{"steps", steps}, {"probe", probe}});
}

/// From the quickest of several exchanges, as NTP does.
int64_t TaskSurvey::clock_offset(const std::string& task) const {
  int64_t quickest = INT64_MAX;
  int64_t offset = 0;
  for (int round = 0; round < 8; ++round) {
    const int64_t asked = nanoseconds_now();
    const auto theirs = ask(task, "clock").fields.get<int64_t>("now");
    const int64_t time = nanoseconds_now() - asked;
    // Tasks on one machine share a clock, which an estimate would only blur.
    const bool may_be_ours = theirs >= asked && theirs <= asked + time;
    if (time < quickest) offset = may_be_ours ? 0 : theirs - asked - time / 2;
    quickest = std::min(quickest, time);
  }
  return offset;
}

Trace TaskSurvey::finish_trace() const {
  const Answers answers = ask_all("trace_events", {}, 3s);
  std::map<std::string, int64_t> offsets;
  for (const auto& [task, answer] : answers) {
    if (answer && !answer.value().tensors.empty()) offsets[task] = clock_offset(task);
  }
  return {joined(answers), offsets};
}

}  // namespace actorflow
