#pragma once

#include "actors/cluster/host/hosted_parts.hpp"
#include "actors/cluster/host/peers.hpp"

namespace actorflow {

/// Copies the files of checkpoints from task to task, in pieces. Each request has the "label" of
/// the files' owner: a task keeps its own files in its own database, and others' among its copies.
/// Thread-safe.
class HostedCopies {
 public:
  /// `open` is the request that opened the session. Waits end when `closing` is requested.
  HostedCopies(detail::ClusterState& node, Peers& peers, HostedParts& parts,
               const WireMessage& open, std::stop_token closing);

  /// One of the verbs from `find_copy` to `finish_file`. It may block.
  WireMessage handle(const WireMessage& request);
  /// Deletes the files that did not arrive in full.
  void drop_unfinished();

 private:
  std::filesystem::path place_of(const std::string& label) const;

  void send_copy(const WireMessage& request, const std::string& label);
  void send_file(const LinkPtr& link, const std::string& label, const rocks::SstFile& file,
                 uint64_t sequence);
  LinkPtr link_to(size_t task);
  std::future<WireMessage> ask(const LinkPtr& link, Verb verb, const std::string& label,
                               std::vector<uint64_t> numbers, Tensors tensors = {});
  WireMessage await(std::future<WireMessage> answer) const;

  WireMessage answer_offer(const WireMessage& request, const std::string& label) const;
  void begin_file(const std::string& label, uint64_t sequence);
  /// With `last`, it is forgotten.
  std::shared_ptr<IncomingFile> incoming(const std::string& label, uint64_t sequence, bool last);

  detail::ClusterState& node_;
  Peers& peers_;
  HostedParts& parts_;
  std::vector<std::string> addresses_;
  /// Empty unless this task is the session's master.
  std::filesystem::path session_folder_;
  std::stop_token closing_;
  std::mutex mutex_;
  /// By label.
  std::map<std::string, std::shared_ptr<IncomingFile>> incoming_;
};

}  // namespace actorflow
