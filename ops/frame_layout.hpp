#pragma once

#include "ops/node.hpp"

namespace actorflow {

/// The port of a control edge, where those are listed with the others.
inline constexpr int control_port = -1;

/// A node's inputs, and then its control inputs.
std::vector<Edge> dependencies(const Node& node);

/// The frame in which a node's outputs come to be: for an `Enter` or an `Exit`, outside the loop.
const Frame* home_of(const Node& node);

/// Some nodes as a tree of loops, in which each loop is one member of the frame around it.
class FrameLayout {
 public:
  /// One of the two is set.
  struct Member {
    const Node* node = nullptr;
    const Frame* loop = nullptr;
  };
  struct Contents {
    /// Each after those that it depends on.
    std::vector<Member> members;
    /// What it and the loops within it use from outside, control edges included.
    std::vector<Edge> captures;
    std::vector<const Node*> merges;
    std::vector<const Node*> exits;
  };

  /// `nodes` are an `ancestry`. Throws if a loop needs one of its own results in order to start.
  explicit FrameLayout(std::span<const Node* const> nodes);

  /// Null is the frame outside every loop.
  const Contents& operator[](const Frame* frame) const { return contents_.at(frame); }

 private:
  std::unordered_map<const Frame*, Contents> contents_;
};

}  // namespace actorflow
