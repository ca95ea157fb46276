#include "ops/placement/partition_pieces.hpp"

#include <unordered_set>

#include "ops/placement/transfers.hpp"
#include "schema/fail.hpp"

namespace actorflow {

GraphPiece& PieceWriter::piece(size_t device) {
  return drafts_.try_emplace(device, Draft{{device}}).first->second.piece;
}

size_t PieceWriter::add(size_t device, NodeDef def, Moment moment) {
  std::vector<NodeDef>& nodes = piece(device).graph.nodes;
  def.device.clear();
  nodes.push_back(std::move(def));
  drafts_.at(device).moments.push_back(moment);
  return nodes.size() - 1;
}

std::string PieceWriter::fresh_name(std::string_view about, std::string_view what) {
  return fmt::format("{}/({} {})", about, what, ++names_);
}

PieceWriter::Driver& PieceWriter::driver(size_t device, const Frame* loop) {
  piece(device);
  auto& drivers = drafts_.at(device).drivers;
  if (const auto found = drivers.find(loop); found != drivers.end()) return found->second;

  const auto name = [&](std::string_view what) { return fresh_name(loop->name, what); };
  const Driver made{name("tick"), name("pivot"), name("next")};
  NodeDef first{.name = name("first"),
                .op = "Const",
                .attrs = {{"dtype", DType::boolean}, {"value", Tensor::scalar(true)}}};
  if (loop->parent != nullptr) first.control_inputs = {driver(device, loop->parent).tick};
  const NodeDef enter{
      .name = name("enter"),
      .op = "Enter",
      .inputs = {{first.name}},
      .attrs = {{"frame_name", loop->name}, {"parallel_iterations", parallel_iterations(loop)}}};
  add(device, std::move(first), {loop});
  add(device, enter, {loop});
  add(device,
      {.name = made.tick,
       .op = "Merge",
       .inputs = {{enter.name}, {made.next}},
       .attrs = {{attr::invariant, Shape{}}}},
      {loop});
  return drivers[loop] = made;
}

void PieceWriter::keep(size_t device, const Frame* loop, const std::string& node) {
  (loop == nullptr ? piece(device).targets : driver(device, loop).loose_ends).push_back(node);
}

PieceWriter::Channel PieceWriter::open_channel(size_t from, size_t to, NodeDef send,
                                               const TensorType& type, Moment moment) {
  const int64_t channel = channels_++;
  const std::string about = send.inputs.empty() ? "signal" : send.inputs[0].node;
  send.name = fresh_name(about, "send");
  send.op = transfer::send;
  send.attrs = {{transfer::channel, channel}, {transfer::destination, static_cast<int64_t>(to)}};
  NodeDef receive{.name = fresh_name(about, "receive"),
                  .op = transfer::receive,
                  .attrs = {{transfer::channel, channel},
                            {transfer::source, static_cast<int64_t>(from)},
                            {"dtype", type.dtype},
                            {"shape", type.shape}}};
  if (moment.loop != nullptr) {
    send.control_inputs.push_back(driver(from, moment.loop).tick);
    receive.control_inputs.push_back(driver(to, moment.loop).tick);
    driver(to, moment.loop).receives.push_back(receive.name);
  } else if (moment.late) {
    receive.attrs.set(transfer::follows_commit, true);
  }
  keep(from, moment.loop, send.name);
  keep(to, moment.loop, receive.name);
  piece(from).peers.insert(to);
  piece(to).peers.insert(from);
  return {add(from, std::move(send), moment), add(to, std::move(receive), moment)};
}

PieceWriter::Channel PieceWriter::connect(size_t from, size_t to, const TensorName& value,
                                          const TensorType& type, Moment moment) {
  return open_channel(from, to, {.inputs = {value}}, type, moment);
}

PieceWriter::Channel PieceWriter::signal(size_t from, size_t to, std::vector<std::string> after,
                                         Moment moment) {
  return open_channel(from, to, {.control_inputs = std::move(after)}, {DType::boolean, {}}, moment);
}

void PieceWriter::drive_loop(const Frame* loop, bool late, size_t owner,
                             const std::map<size_t, TensorName>& conditions) {
  const Moment inside{loop, late};
  // An iteration ends on the owner only when the others have taken what was sent to them in it, so
  // no device gets further ahead than the loop's parallel iterations.
  for (const auto& entry : conditions) {
    if (entry.first != owner)
      signal(entry.first, owner, driver(entry.first, loop).receives, inside);
  }
  for (const auto& [device, condition] : conditions) {
    const Driver& own = driver(device, loop);
    const std::string fork = fresh_name(loop->name, "switch");
    add(device, {fork, "Switch", {{own.tick}, condition}}, inside);
    add(device, {own.pivot, "Identity", {{fork, 1}}}, inside);
    add(device, {own.next, "NextIteration", {{own.pivot}}}, inside);
    NodeDef exit{fresh_name(loop->name, "exit"), "Exit", {{fork, 0}}, own.loose_ends};
    if (late && loop->parent == nullptr) exit.attrs.set(transfer::follows_commit, true);
    keep(device, loop->parent, exit.name);
    add(device, std::move(exit), {loop->parent, late});
  }
}

/// Once these have finished, so has everything that does not follow the commit.
std::vector<std::string> PieceWriter::last_before_commit(size_t device) {
  const Draft& draft = drafts_.at(device);
  const std::vector<NodeDef>& nodes = draft.piece.graph.nodes;
  const auto is_early = [&](size_t i) {
    return draft.moments[i].loop == nullptr && !draft.moments[i].late;
  };
  std::unordered_set<std::string_view> used;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!is_early(i)) continue;
    for (const TensorName& input : nodes[i].inputs) used.insert(input.node);
    used.insert(nodes[i].control_inputs.begin(), nodes[i].control_inputs.end());
  }
  std::vector<std::string> last;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (is_early(i) && !used.contains(nodes[i].name)) last.push_back(nodes[i].name);
  }
  return last;
}

// A piece's commit waits for each of its Recvs that does not follow the commit, so these signals
// need no edges to the updates.
void PieceWriter::agree_on_commit(size_t arbiter, const std::set<size_t>& followers) {
  for (const auto& entry : drafts_) {
    if (entry.first != arbiter) signal(entry.first, arbiter, last_before_commit(entry.first), {});
  }
  for (const size_t follower : followers) {
    if (follower == arbiter) continue;
    piece(follower).commit_channel = channels_;
    def(arbiter, signal(arbiter, follower, {}, {}).send).attrs.set(attr::commit, true);
    const std::string name = fresh_name("signal", "commit");
    add(follower, {name, transfer::commit}, {.late = true});
    keep(follower, nullptr, name);
  }
}

std::vector<GraphPiece> PieceWriter::finish() && {
  std::vector<GraphPiece> pieces;
  pieces.reserve(drafts_.size());
  for (auto& entry : drafts_) pieces.push_back(std::move(entry.second.piece));
  return pieces;
}

}  // namespace actorflow
