#pragma once

#include <future>

#include "actors/cluster/protocol.hpp"
#include "actors/network/network.hpp"
#include "storage/thread_pool.hpp"

namespace actorflow {

using LinkPtr = std::shared_ptr<Link>;

/// Requests and their answers, over the network and within the process alike. Thread-safe.
class Messenger {
 public:
  using Clock = std::chrono::steady_clock;

  struct Handlers {
    /// On a thread that may block. What it throws is the answer.
    std::function<WireMessage(const LinkPtr&, WireMessage)> on_request;
    /// These two must not block.
    std::function<void(const LinkPtr&, WireMessage)> on_notice;
    std::function<void(const LinkPtr&, const Error&)> on_closed;
  };

  explicit Messenger(Handlers handlers);
  Messenger(const Messenger&) = delete;
  Messenger& operator=(const Messenger&) = delete;
  ~Messenger() { close(); }

  /// Until then, it has only `self`.
  void go_online(const NetworkOptions& options);
  /// Fails the requests that wait, finishes those that it is handling, and closes every link.
  void close();

  /// What is sent on it is handled at once, by this process.
  const LinkPtr& self() const { return self_; }
  /// Null unless there is an open link.
  LinkPtr dialled(const std::string& address);
  /// The link that was dialled before, if that is still open. See `Network::connect`.
  LinkPtr dial(const std::string& address, Clock::time_point deadline,
               const std::stop_token& stop = {});
  /// The future throws the peer's error, or `unavailable` if the link closes first.
  std::future<WireMessage> ask(const LinkPtr& link, WireMessage request);
  /// Runs a job that may block, unless it is closing.
  void post(std::function<void()> job);

  Traffic sent() const { return network_ ? network_->sent() : Traffic{}; }

 private:
  class SelfLink;
  struct Question {
    const Link* link;
    std::promise<WireMessage> answer;
  };

  void receive(const LinkPtr& link, WireMessage message);
  void answer(const LinkPtr& link, WireMessage request) const;
  void settle(const Link* link, WireMessage answer);
  /// Those on `link`, or all if that is null.
  void fail_questions(const Link* link, const Error& error);

  Handlers handlers_;
  LinkPtr self_;
  std::stop_source closing_;
  std::mutex mutex_;
  std::map<std::string, LinkPtr> dialled_;
  std::map<uint64_t, Question> questions_;
  uint64_t last_question_ = 0;
  std::unique_ptr<ThreadPool> clerks_;
  std::unique_ptr<Network> network_;
};

}  // namespace actorflow
