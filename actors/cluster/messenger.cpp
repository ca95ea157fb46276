#include "actors/cluster/messenger.hpp"

#include "actors/messaging/worker_pool.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// Requests wait for each other's answers, so none may wait for a thread. They start on demand.
constexpr size_t most_clerks = 1024;

Error shutting_down() { return {ErrorCode::unavailable, "the process is leaving the cluster"}; }

}  // namespace

class Messenger::SelfLink final : public Link {
 public:
  explicit SelfLink(Messenger& messenger) : messenger_{messenger} {}

  void send(WireMessage message) override {
    messenger_.receive(messenger_.self_, std::move(message));
  }
  bool has_room() const override { return true; }
  void when_room(std::function<void()> then) override { then(); }
  bool is_open() const override { return true; }
  void close() override {}
  std::string address() const override { return "this process"; }

 private:
  Messenger& messenger_;
};

Messenger::Messenger(Handlers handlers)
    : handlers_{std::move(handlers)},
      self_{std::make_shared<SelfLink>(*this)},
      clerks_{std::make_unique<ThreadPool>(most_clerks)} {}

void Messenger::go_online(const NetworkOptions& options) {
  const auto on_message = [this](const LinkPtr& link, WireMessage message) {
    const RuntimeThread mark;
    receive(link, std::move(message));
  };
  const auto on_closed = [this](const LinkPtr& link, const Error& reason) {
    const RuntimeThread mark;
    fail_questions(link.get(), {ErrorCode::unavailable, reason.what()});
    handlers_.on_closed(link, reason);
  };
  // A request may come before the network is stored, and its handler must wait for that.
  const std::lock_guard lock{mutex_};
  network_ = std::make_unique<Network>(options, NetworkHandlers{on_message, on_closed});
}

void Messenger::close() {
  std::unique_lock lock{mutex_};
  if (!closing_.request_stop()) return;
  std::unique_ptr<ThreadPool> clerks = std::move(clerks_);
  lock.unlock();
  fail_questions(nullptr, shutting_down());
  clerks.reset();
  network_.reset();
}

LinkPtr Messenger::dialled(const std::string& address) {
  const std::lock_guard lock{mutex_};
  const auto found = dialled_.find(address);
  return found != dialled_.end() && found->second->is_open() ? found->second : nullptr;
}

LinkPtr Messenger::dial(const std::string& address, Clock::time_point deadline,
                        const std::stop_token& stop) {
  if (LinkPtr open = dialled(address)) return open;
  std::stop_source either;
  const auto give_up = [&] { either.request_stop(); };
  const std::stop_callback on_stop{stop, give_up};
  const std::stop_callback on_closing{closing_.get_token(), give_up};
  LinkPtr link = network_->connect(address, deadline, either.get_token());

  std::unique_lock lock{mutex_};
  LinkPtr& kept = dialled_[address];
  if (!kept || !kept->is_open()) return kept = link;
  LinkPtr earlier = kept;
  lock.unlock();
  link->close();
  return earlier;
}

std::future<WireMessage> Messenger::ask(const LinkPtr& link, WireMessage request) {
  std::unique_lock lock{mutex_};
  request.numbers.push_back(++last_question_);
  std::future<WireMessage> answer =
      questions_.emplace(last_question_, Question{link.get()}).first->second.answer.get_future();
  lock.unlock();
  link->send(std::move(request));
  if (closing_.stop_requested()) fail_questions(nullptr, shutting_down());
  if (!link->is_open())
    fail_questions(link.get(), {ErrorCode::unavailable, "the connection is closed"});
  return answer;
}

void Messenger::post(std::function<void()> job) {
  const std::lock_guard lock{mutex_};
  if (clerks_) clerks_->post(std::move(job));
}

void Messenger::receive(const LinkPtr& link, WireMessage message) {
  require(!message.numbers.empty(), "a message of kind {} has no numbers", message.kind);
  if (verb_of(message) < Verb::reply) return handlers_.on_notice(link, std::move(message));
  if (verb_of(message) <= Verb::failure) return settle(link.get(), std::move(message));
  post([this, link, request = std::move(message)]() mutable { answer(link, std::move(request)); });
}

void Messenger::answer(const LinkPtr& link, WireMessage request) const {
  const uint64_t question = request.numbers.back();
  request.numbers.pop_back();
  WireMessage reply;
  try {
    reply = handlers_.on_request(link, std::move(request));
    reply.kind = static_cast<uint16_t>(Verb::reply);
  } catch (...) {
    reply = message_of(Verb::failure, {});
    put_error(reply.fields, Error::from_current_exception());
  }
  reply.numbers.push_back(question);
  link->send(std::move(reply));
}

void Messenger::settle(const Link* link, WireMessage answer) {
  const std::optional<Error> error = error_in(answer.fields);
  std::unique_lock lock{mutex_};
  const auto found = questions_.find(answer.numbers.back());
  if (found == questions_.end() || found->second.link != link) return;
  std::promise<WireMessage> promise = std::move(questions_.extract(found).mapped().answer);
  lock.unlock();
  if (error) return promise.set_exception(std::make_exception_ptr(*error));
  answer.numbers.pop_back();
  promise.set_value(std::move(answer));
}

void Messenger::fail_questions(const Link* link, const Error& error) {
  const std::lock_guard lock{mutex_};
  for (auto next = questions_.begin(); next != questions_.end();) {
    if (link != nullptr && next->second.link != link) {
      ++next;
      continue;
    }
    next->second.answer.set_exception(std::make_exception_ptr(error));
    next = questions_.erase(next);
  }
}

}  // namespace actorflow
