#include "ops/frame_layout.hpp"

#include <queue>
#include <set>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

using Member = FrameLayout::Member;

/// The members of all frames, with the edges between those of one frame.
class MemberGraph {
 public:
  void add(Member member) {
    if (index_.emplace(key(member), vertices_.size()).second) vertices_.push_back({member});
  }
  void connect(Member from, Member to) {
    vertices_[index_.at(key(from))].users.push_back(index_.at(key(to)));
    ++vertices_[index_.at(key(to))].missing;
  }

  /// In the order of `add`, as far as the edges allow.
  std::vector<Member> sorted() && {
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (size_t i = 0; i < vertices_.size(); ++i) {
      if (vertices_[i].missing == 0) ready.push(i);
    }
    std::vector<Member> order;
    while (!ready.empty()) {
      const Vertex& vertex = vertices_[ready.top()];
      ready.pop();
      order.push_back(vertex.member);
      for (const size_t user : vertex.users) {
        if (--vertices_[user].missing == 0) ready.push(user);
      }
    }
    for (const Vertex& vertex : vertices_) {
      if (vertex.missing == 0 || vertex.member.loop == nullptr) continue;
      fail(ErrorCode::invalid_argument, "the loop \"{}\" waits for a loop's own result: a cycle",
           vertex.member.loop->name);
    }
    return order;
  }

 private:
  struct Vertex {
    Member member;
    std::vector<size_t> users{};
    size_t missing = 0;
  };

  static const void* key(Member member) {
    return member.node != nullptr ? static_cast<const void*>(member.node) : member.loop;
  }

  std::vector<Vertex> vertices_;
  std::unordered_map<const void*, size_t> index_;
};

}  // namespace

std::vector<Edge> dependencies(const Node& node) {
  std::vector<Edge> edges = node.inputs;
  for (const Node* control : node.control_inputs) edges.push_back({control, control_port});
  return edges;
}

const Frame* home_of(const Node& node) {
  return node.def.op == "Exit" ? node.output_frame : node.frame;
}

FrameLayout::FrameLayout(std::span<const Node* const> nodes) {
  contents_[nullptr];
  MemberGraph graph;
  std::set<std::pair<const Frame*, Edge>> captured;
  for (const Node* node : nodes) {
    graph.add({node});
    for (const Frame* loop = node->frame; loop != nullptr; loop = loop->parent) {
      graph.add({.loop = loop});
    }
    if (node->merges_loop) contents_[node->frame].merges.push_back(node);
    if (home_of(*node) != node->frame) contents_[node->frame].exits.push_back(node);

    for (const Edge edge : dependencies(*node)) {
      const Frame* home = home_of(*edge.node);
      Member user{node};
      for (const Frame* loop = node->frame; loop != home; loop = loop->parent) {
        if (captured.emplace(loop, edge).second) contents_[loop].captures.push_back(edge);
        user = {.loop = loop};
      }
      graph.connect(home == edge.node->frame ? Member{edge.node} : Member{.loop = edge.node->frame},
                    user);
    }
  }
  for (const Member member : std::move(graph).sorted()) {
    contents_[member.node != nullptr ? member.node->frame : member.loop->parent].members.push_back(
        member);
  }
}

}  // namespace actorflow
