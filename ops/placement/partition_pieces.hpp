// The pieces of a step while they are written: their nodes, the channels between them, and what
// keeps their loops and commits in step.
#pragma once

#include "ops/placement/partition.hpp"

namespace actorflow {

/// When a node's outputs come to be.
struct Moment {
  /// Null is outside every loop.
  const Frame* loop = nullptr;
  /// Whether that is in the commit or after it.
  bool late = false;
};

class PieceWriter {
 public:
  /// Where a channel's two nodes are, for `def`.
  struct Channel {
    size_t send;
    size_t receive;
  };

  GraphPiece& piece(size_t device);
  /// Returns its index in the piece.
  size_t add(size_t device, NodeDef def, Moment moment);
  NodeDef& def(size_t device, size_t index) { return piece(device).graph.nodes[index]; }
  /// A name that no node of a user's can have.
  std::string fresh_name(std::string_view about, std::string_view what);

  /// A Send of `value`, and its Recv.
  Channel connect(size_t from, size_t to, const TensorName& value, const TensorType& type,
                  Moment moment);
  /// Returns the Recv that finishes once all of `after` have, dead or alive.
  Channel signal(size_t from, size_t to, std::vector<std::string> after, Moment moment);

  /// Before any node of the loop is added.
  void keep_in_order(const Frame* loop) { in_order_.insert(loop); }
  int64_t parallel_iterations(const Frame* loop) const {
    return in_order_.contains(loop) ? 1 : loop->parallel_iterations;
  }
  /// For a loop that spans devices: what is live on `device` in each iteration that has another.
  std::string pivot(size_t device, const Frame* loop) { return driver(device, loop).pivot; }
  /// Makes each device run as many iterations as the loop's condition asks for, which it finds in
  /// `conditions`. Inner loops come first.
  void drive_loop(const Frame* loop, bool late, size_t owner,
                  const std::map<size_t, TensorName>& conditions);
  /// Lets `arbiter` commit when every piece is ready to, and `followers` after it.
  void agree_on_commit(size_t arbiter, const std::set<size_t>& followers);

  std::vector<GraphPiece> finish() &&;

 private:
  /// A loop of one value, which gives a device's part of a loop its iterations.
  struct Driver {
    std::string tick;
    std::string pivot;
    std::string next;
    std::vector<std::string> receives{};
    /// What must run though nothing on the device uses it.
    std::vector<std::string> loose_ends{};
  };
  struct Draft {
    GraphPiece piece;
    /// For each node.
    std::vector<Moment> moments{};
    std::map<const Frame*, Driver> drivers{};
  };

  Driver& driver(size_t device, const Frame* loop);
  void keep(size_t device, const Frame* loop, const std::string& node);
  Channel open_channel(size_t from, size_t to, NodeDef send, const TensorType& type, Moment moment);
  std::vector<std::string> last_before_commit(size_t device);

  std::map<size_t, Draft> drafts_;
  std::set<const Frame*> in_order_;
  int64_t channels_ = 0;
  size_t names_ = 0;
};

}  // namespace actorflow
