#pragma once

#include "ops/node.hpp"

namespace actorflow {

/// What nodes and transfers take: estimated from shapes, until a step has been measured.
class CostModel {
 public:
  struct Measurement {
    /// In one step, all iterations together.
    double seconds = 0;
    /// Of each output, likewise.
    std::vector<uint64_t> output_bytes{};
  };

  void record(const std::string& node, Measurement measurement) {
    measured_[node] = std::move(measurement);
  }

  /// In one step.
  double compute_seconds(const Node& node) const;
  double bytes(Edge edge) const;
  /// Within a task nothing is copied, and only a thread is woken.
  static double transfer_seconds(double bytes, bool between_tasks);
  /// How often the nodes of a loop are taken to run in one step. Null is outside every loop.
  static double iterations(const Frame* frame);

 private:
  std::unordered_map<std::string, Measurement> measured_;
};

}  // namespace actorflow
