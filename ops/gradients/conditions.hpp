#pragma once

#include <deque>

#include "ops/node.hpp"

namespace actorflow {

/// When nodes are live, within the iterations of their loops that go on. Two that have the same
/// condition are live together; two that do not may be, for all that can be told.
class Conditions {
 public:
  struct Condition;
  /// Null is always.
  using Id = const Condition*;

  struct Condition {
    /// It holds whenever this one does.
    Id parent = nullptr;
    size_t depth = 1;
    /// What a switch chose by, the branch, and how many there are; or nothing.
    Edge choice{};
    int branch = 0;
    size_t branches = 0;
  };

  /// `nodes` are an `ancestry`.
  explicit Conditions(std::span<const Node* const> nodes);

  Id of(const Node& node) const { return nodes_.at(&node); }
  Id of(Edge edge);

 private:
  Id add(Condition condition);
  Id both(Id a, Id b);
  Id of_merge(const Node& merge);

  std::deque<Condition> conditions_;
  std::map<std::tuple<Id, Edge, int>, Id> branches_;
  std::unordered_map<const Node*, Id> nodes_;
};

}  // namespace actorflow
