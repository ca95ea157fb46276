#pragma once

#include <actorflow/error.hpp>

#include "actors/console/report.hpp"

namespace actorflow::shell {

/// Writes to stdout for people or, with `json`, one object a line.
class Printer {
 public:
  explicit Printer(bool json) : json_{json} {}

  bool is_json() const { return json_; }
  void message(const std::string& text) const;
  void report(const Report& report) const;
  /// With `details`, also its statistics and a histogram.
  void tensor(const Tensor& tensor, bool details) const;
  /// To stderr, with a caret under `command` if it is a `TypingError`.
  void error(const Error& error, std::string_view command) const;

 private:
  bool json_;
};

}  // namespace actorflow::shell
