#include "actors/console/trace_report.hpp"

#include <nlohmann/json.hpp>

#include "actors/step/tracer.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

using Json = nlohmann::json;
using Kind = TraceEvent::Kind;
using Span = Trace::Span;

Kind kind_of(const Span& span) { return static_cast<Kind>(span.kind); }
double microseconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1000; }

/// A process for each device, with a track for each thread, and more for what overlaps.
class Timeline {
 public:
  /// Returns the event.
  Json add(const Span& span, const std::string& category, const std::string& name, int64_t start) {
    const auto [device, is_new] = devices_.try_emplace(span.device, devices_.size() + 1);
    const size_t pid = device->second;
    if (is_new) name_track("process_name", pid, 0, span.device);
    const bool is_on_thread = kind_of(span) == Kind::op || kind_of(span) == Kind::send;
    const std::string track = is_on_thread ? fmt::format("thread {}", span.thread)
                                           : free_lane(pid, category, start, span.end);
    const auto [thread, is_new_track] = tracks_.try_emplace({pid, track}, tracks_.size() + 1);
    if (is_new_track) name_track("thread_name", pid, thread->second, track);
    events.push_back({{"ph", "X"},
                      {"cat", category},
                      {"name", name},
                      {"pid", pid},
                      {"tid", thread->second},
                      {"ts", microseconds(start)},
                      {"dur", microseconds(span.end - start)},
                      {"args", {{"step", span.step}, {"op", span.op}}}});
    return events.back();
  }

  void add_arrow(const Json& from, const Json& to) {
    const size_t id = events.size();
    for (const Json* end : {&from, &to}) {
      events.push_back({{"ph", end == &from ? "s" : "f"},
                        {"bp", "e"},
                        {"id", id},
                        {"cat", "transfer"},
                        {"name", "tensor"},
                        {"pid", end->at("pid")},
                        {"tid", end->at("tid")},
                        {"ts", end->at("ts").get<double>() + end->at("dur").get<double>() / 2}});
    }
  }

  Json events = Json::array();

 private:
  void name_track(const char* what, size_t pid, size_t tid, const std::string& name) {
    events.push_back(
        {{"ph", "M"}, {"name", what}, {"pid", pid}, {"tid", tid}, {"args", {{"name", name}}}});
  }

  std::string free_lane(size_t pid, const std::string& category, int64_t start, int64_t end) {
    std::vector<int64_t>& ends = lanes_[{pid, category}];
    auto lane =
        std::ranges::find_if(ends, [&](int64_t taken_until) { return taken_until <= start; });
    if (lane == ends.end()) lane = ends.insert(lane, end);
    *lane = end;
    return fmt::format("{} {}", category, lane - ends.begin());
  }

  std::map<std::string, size_t> devices_;
  std::map<std::pair<size_t, std::string>, size_t> tracks_;
  std::map<std::pair<size_t, std::string>, std::vector<int64_t>> lanes_;
};

}  // namespace

Trace::Trace(const Report& events, const std::map<std::string, int64_t>& offsets) {
  int64_t origin = INT64_MAX;
  for (const Report::Row& row : events.rows) {
    const auto number = [&](std::string_view column) { return events.get<int64_t>(row, column); };
    const auto offset = offsets.find(events.text(row, "task"));
    const int64_t ahead = offset == offsets.end() ? 0 : offset->second;
    spans_.push_back({number("step"), events.text(row, "device"), number("kind"),
                      events.text(row, "node"), events.text(row, "op"), number("start") - ahead,
                      number("end") - ahead, number("transfer"), number("thread")});
    origin = std::min(origin, spans_.back().start);
  }
  std::ranges::sort(spans_, {}, [](const Span& span) {
    return std::tie(span.step, span.device, span.end, span.start);
  });
  for (size_t i = 0; i < spans_.size(); ++i) {
    spans_[i].start -= origin;
    spans_[i].end -= origin;
    if (kind_of(spans_[i]) == Kind::send) sends_[{spans_[i].step, spans_[i].transfer}] = i;
  }
}

const Span* Trace::send_of(const Span& receive) const {
  const auto found = sends_.find({receive.step, receive.transfer});
  return found == sends_.end() ? nullptr : &spans_[found->second];
}

std::string Trace::to_json() const {
  Timeline timeline;
  std::map<const Span*, Json> sent;
  for (const Span& span : spans_) {
    if (kind_of(span) == Kind::op) timeline.add(span, "op", span.node, span.start);
    if (kind_of(span) == Kind::wait) timeline.add(span, "wait", span.node, span.start);
    if (kind_of(span) == Kind::mailbox_wait) timeline.add(span, "mailbox", span.node, span.start);
    if (kind_of(span) == Kind::send) sent[&span] = timeline.add(span, "send", "Send", span.start);
  }
  for (const Span& span : spans_) {
    if (kind_of(span) != Kind::receive) continue;
    const Span* send = send_of(span);
    const int64_t start = std::min(send != nullptr ? send->end : span.start, span.end);
    const Json arrival = timeline.add(span, "transfer", span.node, start);
    if (send != nullptr) timeline.add_arrow(sent.at(send), arrival);
  }
  return Json{{"displayTimeUnit", "ns"}, {"traceEvents", std::move(timeline.events)}}.dump(
      -1, ' ', false, Json::error_handler_t::replace);
}

/// A tensor that was awaited comes from its Send. All else follows what last ended on its device.
const Span* Trace::cause_of(const Span& span) const {
  const Span* send = kind_of(span) == Kind::receive ? send_of(span) : nullptr;
  if (send != nullptr && send->end >= span.start && send->end < span.end) return send;
  for (const Span* earlier = &span; earlier-- != spans_.data();) {
    if (earlier->step != span.step || earlier->device != span.device) break;
    if (earlier->end <= span.start) return earlier;
  }
  return nullptr;
}

std::vector<std::string> Trace::critical_path() const {
  struct Extent {
    int64_t start = INT64_MAX;
    const Span* last = nullptr;
  };
  std::map<int64_t, Extent> steps;
  for (const Span& span : spans_) {
    Extent& extent = steps[span.step];
    extent.start = std::min(extent.start, span.start);
    if (extent.last == nullptr || span.end > extent.last->end) extent.last = &span;
  }
  std::multimap<int64_t, const Span*> by_length;
  for (const auto& step : steps)
    by_length.emplace(step.second.last->end - step.second.start, step.second.last);
  const auto median = std::next(by_length.begin(), std::ssize(by_length) / 2);

  std::vector<std::pair<std::string, int64_t>> stages;
  for (const Span* span = median->second; span != nullptr;) {
    const Span* cause = cause_of(*span);
    std::string stage = "computing on " + span->device;
    if (kind_of(*span) == Kind::wait) stage = "waiting in " + span->node;
    if (kind_of(*span) == Kind::receive) stage = "transfer to " + span->device;
    if (kind_of(*span) == Kind::mailbox_wait) stage = "in mailboxes on " + span->device;
    if (stages.empty() || stages.back().first != stage) stages.emplace_back(stage, 0);
    stages.back().second += span->end - (cause != nullptr ? cause->end : span->start);
    span = cause;
  }
  std::vector<std::string> lines{
      fmt::format("the critical path of the median of {} steps, {:.1f} us:", steps.size(),
                  microseconds(median->first))};
  // A loop across tasks has thousands of stages.
  std::ranges::reverse(stages);
  for (const auto& [name, time] : stages) {
    if (time * 200 >= median->first)
      lines.push_back(fmt::format("{:10.1f} us  {}", microseconds(time), name));
  }
  return lines;
}

Report Trace::summary() const {
  constexpr size_t most_ops = 10;
  Report report{{"node", "op", "calls", "mean_us", "percent"}};
  if (spans_.empty()) return report;
  std::map<std::pair<std::string, std::string>, std::pair<int64_t, int64_t>> costs;
  int64_t total = 1;
  for (const Span& span : spans_) {
    if (kind_of(span) != Kind::op) continue;
    auto& cost = costs[{span.node, span.op}];
    cost = {cost.first + span.end - span.start, cost.second + 1};
    total += span.end - span.start;
  }
  for (const auto& [node, cost] : costs) {
    report.rows.push_back({node.first, node.second, cost.second,
                           microseconds(cost.first / cost.second),
                           100 * static_cast<double>(cost.first) / static_cast<double>(total)});
  }
  std::ranges::sort(report.rows, std::greater{}, [](const Report::Row& row) { return row.back(); });
  report.rows.resize(std::min(report.rows.size(), most_ops));
  report.notes = critical_path();
  return report;
}

}  // namespace actorflow
