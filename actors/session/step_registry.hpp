#pragma once

#include <list>

#include "actors/step/step.hpp"

namespace actorflow {

/// The steps that a session has in flight. Its limit is what bounds every mailbox. Thread-safe.
class StepRegistry {
 public:
  using Ticket = std::list<std::shared_ptr<Step>>::iterator;

  explicit StepRegistry(size_t limit) : limit_{limit} {}

  /// Throws if the session is closed or full. `step` may be null, for one that is yet to be made.
  Ticket admit(std::shared_ptr<Step> step, bool within_limit = true);
  void dismiss(Ticket ticket);
  std::vector<std::shared_ptr<Step>> in_flight();
  /// For a refused step, whose callback `close` must wait for all the same.
  void begin_refusal();
  void end_refusal();
  /// Admits no more, cancels those in flight and waits until they are dismissed.
  void close();

 private:
  size_t limit_;
  std::mutex mutex_;
  std::condition_variable emptied_;
  std::list<std::shared_ptr<Step>> steps_;
  size_t refusals_ = 0;
  bool closed_ = false;
};

}  // namespace actorflow
