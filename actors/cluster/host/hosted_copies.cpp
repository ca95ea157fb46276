#include "actors/cluster/host/hosted_copies.hpp"

#include <fcntl.h>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

/// A step's tensors may share the link, and wait behind no more than these.
constexpr int64_t piece_bytes = int64_t{1} << 20;
constexpr size_t pieces_in_flight = 3;

/// Those of one part, each after those that it builds on; or with no `sequence` all, newest first.
std::vector<FileMark> files_to_copy(const CheckpointDb& db, std::optional<uint64_t> sequence) {
  std::vector<FileMark> files;
  for (const CheckpointId id : db.files_newest_first()) {
    if (!sequence && db.whole_manifest(id)) files.push_back(FileMark::of(db, id));
    if (id.sequence != sequence) continue;
    for (const CheckpointId needed : db.files_of(id)) {
      if (needed != id) files.push_back(FileMark::of(db, needed));
    }
    files.push_back(FileMark::of(db, id));
  }
  if (files.empty()) fail(ErrorCode::not_found, "it has no copy");
  return files;
}

}  // namespace

HostedCopies::HostedCopies(detail::ClusterState& node, Peers& peers, HostedParts& parts,
                           const WireMessage& open, std::stop_token closing)
    : node_{node},
      peers_{peers},
      parts_{parts},
      addresses_{open.fields.get<std::vector<std::string>>("addresses")},
      closing_{std::move(closing)} {
  if (peers.master_link() == node.messenger().self())
    session_folder_ = open.fields.get<std::string>("folder");
}

fs::path HostedCopies::place_of(const std::string& label) const {
  if (label == part_label(node_.name())) return parts_.place();
  if (!session_folder_.empty() && label == session_label(run_of(session_folder_)))
    return session_folder_;
  return copy_folder(parts_.place(), label);
}

WireMessage HostedCopies::handle(const WireMessage& request) {
  const auto& label = request.fields.get<std::string>("label");
  const std::vector<uint64_t>& numbers = request.numbers;
  switch (verb_of(request)) {
    case Verb::find_copy:  // The answer is the newest sequence number, or 0.
      return {.numbers = {newest_sequence_in(place_of(label)).value_or(0)}};
    case Verb::send_copy:
      send_copy(request, label);
      return {};
    case Verb::offer_files:
      return answer_offer(request, label);
    case Verb::begin_file:  // These three begin with the file's sequence number.
      begin_file(label, numbers.at(1));
      return {};
    case Verb::store_piece: {  // Then its offset.
      const std::span<const uint8_t> bytes = request.tensors.at(0).values<uint8_t>();
      incoming(label, numbers.at(1), false)
          ->write(numbers.at(2), {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
      return {};
    }
    default:
      incoming(label, numbers.at(1), true)->finish();
      return {};
  }
}

/// It has the task to copy to, 1 if that must verify what it has, and a part's sequence number
/// unless all files are meant.
void HostedCopies::send_copy(const WireMessage& request, const std::string& label) {
  const std::vector<uint64_t>& numbers = request.numbers;
  const size_t task = numbers.at(1);
  const CheckpointDb db = CheckpointDb::open_to_read(place_of(label));
  const std::vector<FileMark> files =
      files_to_copy(db, numbers.size() > 3 ? std::optional{numbers[3]} : std::nullopt);
  std::vector<uint64_t> offer{numbers.at(2)};
  for (const FileMark& file : files)
    offer.insert(offer.end(),
                 {file.id.sequence, static_cast<uint64_t>(file.id.step), file.checksum});
  try {
    const LinkPtr link = link_to(task);
    const WireMessage lacking = await(ask(link, Verb::offer_files, label, std::move(offer)));
    for (const uint64_t position : lacking.numbers) {
      const CheckpointId id = files.at(position).id;
      send_file(link, label, db.file_of(id), id.sequence);
    }
  } catch (const Error& error) {
    throw error.at("cannot copy a checkpoint to " + peers_.tasks().at(task).to_string());
  }
}

void HostedCopies::send_file(const LinkPtr& link, const std::string& label,
                             const rocks::SstFile& file, uint64_t sequence) {
  const FileDescriptor source{file.path(), O_RDONLY};
  await(ask(link, Verb::begin_file, label, {sequence}));
  std::deque<std::future<WireMessage>> in_flight;
  for (uint64_t offset = 0;;) {
    Tensor piece = Tensor::uninitialized(DType::uint8, {piece_bytes});
    const size_t size = read_at(source, piece.mutable_data(), piece_bytes, offset, file.path());
    if (size == 0) break;
    in_flight.push_back(ask(link, Verb::store_piece, label, {sequence, offset},
                            {piece.rows(0, static_cast<int64_t>(size))}));
    offset += size;
    if (in_flight.size() < pieces_in_flight) continue;
    await(std::move(in_flight.front()));
    in_flight.pop_front();
  }
  for (std::future<WireMessage>& answer : in_flight) await(std::move(answer));
  await(ask(link, Verb::finish_file, label, {sequence}));
}

LinkPtr HostedCopies::link_to(size_t task) {
  if (LinkPtr known = peers_.link(task)) return known;
  const auto deadline = Messenger::Clock::now() + node_.options().peer_timeout;
  return node_.messenger().dial(addresses_.at(task), deadline, closing_);
}

std::future<WireMessage> HostedCopies::ask(const LinkPtr& link, Verb verb, const std::string& label,
                                           std::vector<uint64_t> numbers, Tensors tensors) {
  numbers.insert(numbers.begin(), peers_.session());
  WireMessage request = message_of(verb, std::move(numbers), {{"label", label}});
  request.tensors = std::move(tensors);
  return node_.messenger().ask(link, std::move(request));
}

WireMessage HostedCopies::await(std::future<WireMessage> answer) const {
  constexpr std::chrono::milliseconds between_looks{20};
  while (!closing_.stop_requested()) {
    if (answer.wait_for(between_looks) == std::future_status::ready) return answer.get();
  }
  fail(ErrorCode::unavailable, "the task has closed the session");
}

/// It has 1 if files must be verified, and then three numbers for each file. The answer has the
/// positions of those that are lacking.
WireMessage HostedCopies::answer_offer(const WireMessage& request, const std::string& label) const {
  const std::vector<uint64_t>& numbers = request.numbers;
  std::vector<FileMark> files;
  for (size_t at = 2; at + 2 < numbers.size(); at += 3)
    files.push_back({{numbers[at], static_cast<int64_t>(numbers[at + 1])}, numbers[at + 2]});
  const std::vector<size_t> lacking = files_lacking(place_of(label), files, numbers.at(1) != 0);
  return {.numbers = {lacking.begin(), lacking.end()}};
}

void HostedCopies::begin_file(const std::string& label, uint64_t sequence) {
  const fs::path place = place_of(label);
  // The session's own folder is let go with the file, since the session is about to lock it.
  auto store = place == session_folder_ ? PartStore::shared(place, node_.options().on_warning)
                                        : parts_.store_at(place);
  auto file = std::make_shared<IncomingFile>(std::move(store), sequence);
  const std::lock_guard lock{mutex_};
  incoming_[label] = std::move(file);
}

std::shared_ptr<IncomingFile> HostedCopies::incoming(const std::string& label, uint64_t sequence,
                                                     bool last) {
  const std::lock_guard lock{mutex_};
  const auto found = incoming_.find(label);
  if (found == incoming_.end() || found->second->sequence() != sequence)
    fail(ErrorCode::unavailable, "the copy was given up");
  return last ? std::move(incoming_.extract(found).mapped()) : found->second;
}

void HostedCopies::drop_unfinished() {
  const std::lock_guard lock{mutex_};
  incoming_.clear();
}

}  // namespace actorflow
