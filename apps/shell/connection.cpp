#include "apps/shell/connection.hpp"

#include "actors/console/endpoint.hpp"
#include "actors/network/sockets.hpp"
#include "schema/fail.hpp"

namespace actorflow::shell {
namespace {

using namespace std::chrono_literals;

constexpr auto time_to_connect = 3s;

/// That of the first place where anything listens.
std::string address_behind(const std::filesystem::path& folder) {
  for (int place = 0; place < endpoint_places; ++place) {
    std::string address = endpoint_address(folder, place);
    try {
      dial(resolve_address(address)[0], Messenger::Clock::now() + time_to_connect, {});
      return address;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unavailable)
        throw error.at("cannot attach to " + folder.string());
    }
  }
  fail(ErrorCode::not_found, "no job, service or node of this machine is running in {}",
       folder.string());
}

}  // namespace

Connection::Connection(std::string target, const ClusterSecurity& security)
    : target_{std::move(target)},
      messenger_{std::make_unique<Messenger>(Messenger::Handlers{
          [](const LinkPtr& /*link*/, const WireMessage& /*request*/) -> WireMessage {
            fail(ErrorCode::unimplemented, "a shell takes no requests");
          },
          [](const LinkPtr& /*link*/, const WireMessage& /*notice*/) {},
          [](const LinkPtr& /*link*/, const Error& /*reason*/) {}})} {
  const bool is_folder = std::filesystem::is_directory(target_);
  require(is_folder || target_.find(':') != std::string::npos,
          "{} is neither a folder nor HOST:PORT", target_);
  messenger_->go_online({.security = is_folder ? ClusterSecurity{} : security});
  link_ = connect({});
}

LinkPtr Connection::connect(const std::stop_token& stop) {
  const std::string address =
      std::filesystem::is_directory(target_) ? address_behind(target_) : target_;
  return messenger_->dial(address, Messenger::Clock::now() + time_to_connect, stop);
}

WireMessage Connection::ask(const std::string& command, const std::stop_token& stop, Attrs fields,
                            Tensors tensors) {
  WireMessage request = message_of(Verb::console, {0}, std::move(fields));
  request.fields.set("command", command);
  request.tensors = std::move(tensors);
  if (own_ != nullptr) return own_->answer(request);
  // The job may have been started again.
  if (!link_->is_open()) link_ = connect(stop);
  const bool changes = request.fields.contains("typed");
  std::future<WireMessage> answer = messenger_->ask(link_, std::move(request));
  while (answer.wait_for(20ms) != std::future_status::ready) {
    if (stop.stop_requested())
      fail(ErrorCode::cancelled, "interrupted{}", changes ? ", but the job may still do it" : "");
  }
  return answer.get();
}

}  // namespace actorflow::shell
