#pragma once

#include "actors/console/report.hpp"

namespace actorflow {

/// What the tracers of all tasks have recorded, on one clock.
class Trace {
 public:
  /// `events` is the topic "trace_events", with a column for the task, and `offsets` tells by how
  /// many nanoseconds each task's clock is ahead.
  Trace(const Report& events, const std::map<std::string, int64_t>& offsets);

  /// The Trace Event Format, which Perfetto and chrome://tracing open.
  std::string to_json() const;
  /// The costliest ops, with the critical path of the median step as its notes.
  Report summary() const;

  struct Span {
    int64_t step;
    std::string device;
    int64_t kind;
    std::string node;
    std::string op;
    int64_t start;
    int64_t end;
    int64_t transfer;
    int64_t thread;
  };

 private:
  /// Null if it was not recorded.
  const Span* send_of(const Span& receive) const;
  const Span* cause_of(const Span& span) const;
  std::vector<std::string> critical_path() const;

  /// By step, device and end.
  std::vector<Span> spans_;
  std::map<std::pair<int64_t, int64_t>, size_t> sends_;
};

}  // namespace actorflow
