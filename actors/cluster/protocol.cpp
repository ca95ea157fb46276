#include "actors/cluster/protocol.hpp"

#include "schema/fail.hpp"
#include "storage/stray_parts.hpp"

namespace actorflow {
namespace {

using Names = std::vector<std::string>;
using Numbers = std::vector<int64_t>;

/// As a tensor, which unlike a string may have any size.
Tensor bytes_of(const GraphDef& graph) {
  const auto bytes = std::make_shared<const std::string>(graph.to_bytes());
  return Tensor::borrow(DType::uint8, {std::ssize(*bytes)}, bytes->data(), bytes);
}

GraphDef graph_from(const Tensor& bytes) {
  return GraphDef::from_bytes(
      {static_cast<const char*>(bytes.data()), bytes.values<uint8_t>().size()});
}

}  // namespace

WireMessage status_answer(const TaskStatus& status) {
  WireMessage answer{.numbers = {status.sent.messages, status.sent.bytes}};
  for (const int count : {status.pid, status.devices, status.threads, status.sessions})
    answer.numbers.push_back(count);
  return answer;
}

TaskStatus status_in(const WireMessage& answer) {
  const auto count = [&](size_t index) { return static_cast<int>(answer.numbers.at(index)); };
  return {.pid = count(2),
          .devices = count(3),
          .threads = count(4),
          .sessions = count(5),
          .sent = {answer.numbers[0], answer.numbers[1]}};
}

void put_error(Attrs& fields, const Error& error) {
  fields.set("error_code", static_cast<int64_t>(error.code()));
  fields.set("error", std::string{error.what()});
}

std::optional<Error> error_in(const Attrs& fields) {
  if (!fields.contains("error")) return std::nullopt;
  const auto code = std::clamp<int64_t>(fields.get<int64_t>("error_code"), 0,
                                        static_cast<int64_t>(ErrorCode::internal));
  return Error{static_cast<ErrorCode>(code), fields.get<std::string>("error")};
}

void put_checkpoint(WireMessage& message, Checkpoint checkpoint) {
  const auto put = [&](const char* field, NamedTensors& tensors) {
    Names names;
    for (auto& [name, tensor] : tensors) {
      names.push_back(name);
      message.tensors.push_back(std::move(tensor));
    }
    message.fields.set(field, std::move(names));
  };
  put("variables", checkpoint.variables);
  put("state", checkpoint.state);
}

Checkpoint take_checkpoint(WireMessage& message) {
  size_t next = 0;
  const auto take = [&](const char* field) {
    NamedTensors tensors;
    for (const std::string& name : message.fields.get<Names>(field))
      tensors[name] = std::move(message.tensors.at(next++));
    return tensors;
  };
  return {.variables = take("variables"), .state = take("state")};
}

void put_part(Attrs& fields, const PartEntry& part) { set_parts(fields, {part}); }
PartEntry part_in(const Attrs& fields) { return parts_of(fields).at(0); }

void put_parts_in_use(Attrs& fields, const PartsInUse& in_use) {
  fields.set("run", static_cast<int64_t>(in_use.run));
  fields.set("saves", Numbers{in_use.saves.begin(), in_use.saves.end()});
  fields.set("run_of_folder", static_cast<int64_t>(in_use.run_of_folder));
  fields.set("sequences", Numbers{in_use.sequences.begin(), in_use.sequences.end()});
}

PartsInUse parts_in_use_in(const Attrs& fields) {
  const auto& saves = fields.get<Numbers>("saves");
  const auto& sequences = fields.get<Numbers>("sequences");
  return {static_cast<uint64_t>(fields.get<int64_t>("run")),
          {saves.begin(), saves.end()},
          static_cast<uint64_t>(fields.get<int64_t>("run_of_folder")),
          {sequences.begin(), sequences.end()}};
}

void put_pieces(Attrs& fields, const std::vector<const GraphPiece*>& pieces) {
  Numbers devices;
  for (const GraphPiece* piece : pieces) {
    const auto key = [&](const char* name) { return fmt::format("{}/{}", piece->device, name); };
    devices.push_back(static_cast<int64_t>(piece->device));
    fields.set(key("graph"), bytes_of(piece->graph));
    fields.set(key("feeds"), piece->feeds);
    fields.set(key("feed_names"), piece->feed_names);
    fields.set(key("fetch_names"), piece->fetch_names);
    if (piece->commit_channel) fields.set(key("commit_channel"), *piece->commit_channel);
    fields.set(key("targets"), piece->targets);
    fields.set(key("peers"), Numbers{piece->peers.begin(), piece->peers.end()});
  }
  fields.set("devices", std::move(devices));
}

std::vector<GraphPiece> pieces_in(const Attrs& fields) {
  std::vector<GraphPiece> pieces;
  for (const int64_t device : fields.get<Numbers>("devices")) {
    const auto key = [&](const char* name) { return fmt::format("{}/{}", device, name); };
    const auto& peers = fields.get<Numbers>(key("peers"));
    pieces.push_back({.device = static_cast<size_t>(device),
                      .graph = graph_from(fields.get<Tensor>(key("graph"))),
                      .feeds = fields.get<Numbers>(key("feeds")),
                      .feed_names = fields.get<Names>(key("feed_names")),
                      .fetch_names = fields.get<Names>(key("fetch_names")),
                      .targets = fields.get<Names>(key("targets")),
                      .peers = {peers.begin(), peers.end()}});
    if (const auto* channel = fields.find<int64_t>(key("commit_channel")))
      pieces.back().commit_channel = *channel;
  }
  return pieces;
}

void put_measurements(Attrs& fields, const Measurements& measurements) {
  Names nodes;
  std::vector<double> seconds;
  Numbers sizes;  // For each node, the number of its outputs and then their bytes.
  for (const auto& [node, measured] : measurements) {
    nodes.push_back(node);
    seconds.push_back(measured.seconds);
    sizes.push_back(std::ssize(measured.output_bytes));
    sizes.insert(sizes.end(), measured.output_bytes.begin(), measured.output_bytes.end());
  }
  fields.set("nodes", std::move(nodes));
  fields.set("seconds", std::move(seconds));
  fields.set("sizes", std::move(sizes));
}

Measurements measurements_in(const Attrs& fields) {
  Measurements measurements;
  if (!fields.contains("nodes")) return measurements;
  const auto& sizes = fields.get<Numbers>("sizes");
  size_t index = 0;
  size_t next = 0;
  for (const std::string& node : fields.get<Names>("nodes")) {
    CostModel::Measurement& measured = measurements[node];
    measured.seconds = fields.get<std::vector<double>>("seconds").at(index++);
    for (int64_t left = sizes.at(next++); left > 0; --left)
      measured.output_bytes.push_back(sizes.at(next++));
  }
  return measurements;
}

}  // namespace actorflow
