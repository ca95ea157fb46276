#include "apps/service/http_server.hpp"

#include <sys/resource.h>

#include <charconv>

#include "apps/service/http_connection.hpp"

namespace actorflow::service {
namespace {

constexpr auto sweep_interval = 100ms;

tcp::endpoint resolve(asio::io_context& io, const std::string& address) {
  const size_t colon = address.rfind(':');
  uint16_t port = 0;
  const char* end = address.data() + address.size();
  const auto parsed = std::from_chars(address.data() + colon + 1, end, port);
  require(colon != std::string::npos && colon > 0 && parsed.ec == std::errc{} && parsed.ptr == end,
          "an address is HOST:PORT, not {:?}", address);
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  error_code error;
  const auto found = tcp::resolver{io}.resolve(host, std::to_string(port), {}, error);
  require(!error && !found.empty(), "cannot find the host {:?}: {}", host, error.message());
  const auto v4 = std::find_if(found.begin(), found.end(), [](const auto& entry) {
    return entry.endpoint().address().is_v4();
  });
  return *(v4 != found.end() ? v4 : found.begin());
}

asio::ssl::context tls_context(const HttpOptions& options) {
  asio::ssl::context context{asio::ssl::context::tls_server};
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  // Otherwise OpenSSL would ask the terminal for an encrypted key's password.
  context.set_password_callback([](size_t /*size*/, auto /*purpose*/) { return std::string{}; });
  error_code error;
  context.use_certificate_chain_file(options.certificate, error);
  require(!error, "cannot use the certificate {}: {}", options.certificate.string(),
          error.message());
  context.use_private_key_file(options.private_key, asio::ssl::context::pem, error);
  require(!error && SSL_CTX_check_private_key(context.native_handle()) == 1,
          "cannot use the key {}: it must be that of the certificate, in PEM and unencrypted",
          options.private_key.string());
  return context;
}

/// Leaves descriptors for the checkpoints and the log.
size_t connection_limit(size_t wanted) {
  constexpr rlim_t reserve = 512;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, wanted + reserve));
  setrlimit(RLIMIT_NOFILE, &files);
  return std::min<size_t>(wanted, files.rlim_cur - std::min(reserve, files.rlim_cur / 2));
}

}  // namespace

void HttpServer::State::accept() {
  is_accepting = true;
  acceptor.async_accept([this](error_code error, HttpSocket socket) {
    is_accepting = false;
    if (error) return;  // Such as for lack of descriptors. The next sweep tries again.
    if (connections.size() >= options.max_connections) make_room();
    std::make_shared<HttpConnection>(*this, std::move(socket))->start();
    if (!is_draining && connections.size() <= options.max_connections) accept();
  });
}

/// Clients that stall must not keep others out.
void HttpServer::State::make_room() {
  HttpConnection* slowest = *std::ranges::min_element(connections, {}, &HttpConnection::deadline);
  if (slowest->deadline() != Clock::time_point::max()) slowest->close();
}

void HttpServer::State::sweep() {
  const Clock::time_point now = Clock::now();
  for (HttpConnection* connection : connections) {
    if (connection->deadline() <= now) connection->time_out();
  }
  if (is_draining && connections.empty()) return;
  if (!is_draining && !is_accepting && connections.size() <= options.max_connections) accept();
  sweeper.expires_after(is_draining ? 5ms : sweep_interval);
  sweeper.async_wait([this](error_code /*error*/) { sweep(); });
}

void HttpServer::State::drain() {
  is_draining = true;
  acceptor.close();
  for (HttpConnection* connection : connections) connection->hurry();
}

HttpServer::HttpServer(const HttpOptions& options) : state_{std::make_unique<State>(options)} {
  state_->options.max_connections = connection_limit(options.max_connections);
  if (!options.certificate.empty()) state_->tls.emplace(tls_context(options));
  const tcp::endpoint endpoint = resolve(state_->io, options.listen);
  try {
    state_->acceptor = {state_->io, endpoint};
  } catch (const boost::system::system_error& error) {
    fail(ErrorCode::unavailable, "cannot listen on {}: {}", options.listen, error.code().message());
  }
  // A local cluster's tasks must not hold the port.
  fcntl(state_->acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const {
  const tcp::endpoint endpoint = state_->acceptor.local_endpoint();
  const std::string host = endpoint.address().to_string();
  return fmt::format("{}://{}:{}", state_->tls ? "https" : "http",
                     endpoint.address().is_v6() ? "[" + host + "]" : host, endpoint.port());
}

bool HttpServer::is_on_loopback() const {
  return state_->acceptor.local_endpoint().address().is_loopback();
}

void HttpServer::run(HttpHandlers handlers, const std::stop_token& stop) {
  State& state = *state_;
  state.handlers = std::move(handlers);
  state.sweep();
  const std::stop_callback on_stop{stop, [&] { asio::post(state.io, [&] { state.drain(); }); }};
  state.io.run();
}

}  // namespace actorflow::service
