#pragma once

#include "actors/step/inbox.hpp"

namespace actorflow {

/// A tensor on its way to another device. With no value it is dead, or a signal.
struct Parcel {
  size_t device = 0;
  Inbox::Key key;
  Tensor value;
};

/// What joins one piece of a step to the rest of it. Any thread may call it.
class Exchange {
 public:
  virtual uint64_t step_number() const = 0;
  virtual Inbox& inbox() = 0;
  /// Takes the tensors out of `parcels`. It never blocks or throws.
  virtual void send(std::span<Parcel> parcels) = 0;
  /// Returns false, having cancelled the step, if it was stopped first.
  virtual bool begin_commit() = 0;
  /// The piece is past the point where it can be cancelled. `counts` is false if its only updates
  /// are dead, or are the signals of the commit.
  virtual void committing(bool counts) = 0;
  /// Whether it wants to be told of each node that computes.
  virtual bool measures() const = 0;
  virtual void measured(const std::string& node, double seconds,
                        std::span<const Tensor> outputs) = 0;

 protected:
  ~Exchange() = default;
};

}  // namespace actorflow
