// One client of the HTTP server. Boost.Beast is slow to compile, so one file includes this.
#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <set>

#include "apps/service/http_server.hpp"
#include "schema/fail.hpp"

namespace actorflow::service {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;
using HttpSocket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;
using TransferEnd = std::function<void(error_code, size_t)>;
using namespace std::chrono_literals;

inline constexpr size_t max_header = size_t{16} << 10;
/// Of all the bodies that are being read or answered, in multiples of the largest.
inline constexpr size_t bodies_in_memory = 16;
/// For what a client still sends after a refusal, and for a request once the server drains.
inline constexpr auto grace = 2s;

class HttpConnection;

struct HttpServer::State {
  explicit State(HttpOptions given) : options{std::move(given)} {}

  void accept();
  void make_room();
  void sweep();
  void drain();

  HttpOptions options;
  HttpHandlers handlers;
  std::optional<asio::ssl::context> tls;
  std::set<HttpConnection*> connections;
  size_t body_bytes = 0;
  bool is_accepting = false;
  bool is_draining = false;
  /// Its end destroys the connections, which use the members above.
  asio::io_context io{1};
  asio::basic_socket_acceptor<tcp, asio::io_context::executor_type> acceptor{io};
  asio::steady_timer sweeper{io};
};

/// One request at a time, so that a client cannot have more in flight than it has connections.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(HttpServer::State& server, HttpSocket socket)
      : server_{server}, socket_{std::move(socket)} {
    server.connections.insert(this);
    fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);
    error_code ignored;
    socket_.set_option(tcp::no_delay{true}, ignored);
  }
  HttpConnection(const HttpConnection&) = delete;
  HttpConnection& operator=(const HttpConnection&) = delete;
  ~HttpConnection() {
    server_.connections.erase(this);
    server_.body_bytes -= body_bytes_;
  }

  void start() {
    if (!server_.tls) return begin_request();
    allow(server_.options.timeout);
    tls_.emplace(socket_, *server_.tls)
        .async_handshake(asio::ssl::stream_base::server,
                         [self = shared_from_this()](error_code error) {
                           if (!error) self->begin_request();
                         });
  }

  /// The max if it waits for the service, and not for the client.
  Clock::time_point deadline() const { return deadline_; }
  bool is_idle() const { return parser_ && !parser_->got_some() && socket_.is_open(); }

  void close() {
    error_code ignored;
    socket_.close(ignored);
    deadline_ = Clock::time_point::max();
  }

  void time_out() {
    if (!parser_ || is_idle()) return close();
    has_stalled_ = true;
    allow(grace);
    error_code ignored;
    socket_.cancel(ignored);
  }

  void hurry() {
    error_code ignored;
    if (is_idle() && socket_.available(ignored) == 0) return close();
    if (deadline_ != Clock::time_point::max())
      deadline_ = std::min(deadline_, Clock::now() + grace);
  }

 private:
  void allow(Clock::duration time) {
    deadline_ =
        Clock::now() + (server_.is_draining ? std::min<Clock::duration>(time, grace) : time);
  }

  /// Counts it among the bodies in memory, in place of what it held before.
  void hold(size_t bytes) { server_.body_bytes += bytes - std::exchange(body_bytes_, bytes); }

  void receive(TransferEnd done) {
    const size_t size = parser_ && parser_->is_header_done() ? 64 << 10 : 4 << 10;
    const asio::mutable_buffer space = input_.prepare(size);
    tls_ ? tls_->async_read_some(space, std::move(done))
         : socket_.async_read_some(space, std::move(done));
  }

  void transmit(void (HttpConnection::*next)()) {
    TransferEnd done = [self = shared_from_this(), next](error_code error, size_t /*size*/) {
      if (!error) (self.get()->*next)();
    };
    tls_ ? asio::async_write(*tls_, asio::buffer(output_), std::move(done))
         : asio::async_write(socket_, asio::buffer(output_), std::move(done));
  }

  void begin_request() {
    if (output_.capacity() > max_header) output_ = std::string{};
    if (input_.capacity() > max_header) input_.shrink_to_fit();
    hold(0);
    parser_.emplace();
    parser_->header_limit(max_header);
    parser_->body_limit(server_.options.max_body);
    request_.reset();
    allow(server_.options.timeout);
    parse();
  }

  void parse() {
    while (input_.size() > 0 && !parser_->is_done()) {
      error_code error;
      input_.consume(parser_->put(input_.data(), error));
      if (error == http::error::need_more && input_.size() <= 4 * max_header) break;
      if (error) return refuse(describe(error));
      if (parser_->is_header_done() && !request_ && !take_header()) return;
    }
    // Beast reserves the whole declared length, but its pages cost nothing until they arrive.
    hold(parser_->get().body().size());
    if (body_bytes_ > max_header &&
        server_.body_bytes > bodies_in_memory * server_.options.max_body)
      return refuse(HttpResponse::error(429, "too many large requests are in progress"));
    if (parser_->is_done()) return dispatch();
    receive([self = shared_from_this()](error_code error, size_t received) {
      if (self->has_stalled_) return self->refuse(self->describe(asio::error::timed_out));
      if (error) return;
      self->input_.commit(received);
      self->parse();
    });
  }

  HttpResponse describe(error_code error) const {
    const HttpOptions& options = server_.options;
    if (error == asio::error::timed_out)
      return HttpResponse::error(408, "the request did not arrive in time");
    if (error == http::error::body_limit) {
      return HttpResponse::error(
          413, fmt::format("the body is too large: the limit is {} bytes", options.max_body));
    }
    if (error == http::error::header_limit || error == http::error::need_more) {
      return HttpResponse::error(
          431, fmt::format("the header is too large: the limit is {} bytes", max_header));
    }
    return HttpResponse::error(400, "this is not an HTTP request: " + error.message());
  }

  /// Returns whether to go on parsing.
  bool take_header() {
    const auto& header = parser_->get();
    const std::string_view target = header.target();
    request_ = {std::string{header.method_string()},
                std::string{target.substr(0, target.find('?'))},
                std::string{header[http::field::authorization]},
                std::string{header["Idempotency-Key"]}, std::string{header[http::field::origin]}};
    is_head_ = header.method() == http::verb::head;
    keeps_alive_ = header.keep_alive();
    if (const std::optional<HttpResponse> refusal = server_.handlers.screen(*request_)) {
      refuse(*refusal);
      return false;
    }
    allow(server_.options.timeout);
    if (parser_->is_done() || !boost::beast::iequals(header[http::field::expect], "100-continue"))
      return true;
    output_ = "HTTP/1.1 100 Continue\r\n\r\n";
    transmit(&HttpConnection::parse);
    return false;
  }

  void dispatch() {
    request_->body = std::move(parser_->get().body());
    request_->arrived = Clock::now();
    parser_.reset();
    deadline_ = Clock::time_point::max();
    // A responder may end on another thread, so it must not own the connection.
    self_ = shared_from_this();
    server_.handlers.handle(*std::move(request_), [this](HttpResponse response) {
      asio::post(server_.io, [this, response = std::move(response)] {
        std::exchange(self_, nullptr)->respond(response);
      });
    });
  }

  void refuse(const HttpResponse& response) {
    server_.handlers.on_refusal(response.status);
    parser_.reset();
    keeps_alive_ = false;
    respond(response);
  }

  void respond(const HttpResponse& response) {
    keeps_alive_ = keeps_alive_ && !server_.is_draining;
    const std::string_view reason = http::obsolete_reason(http::int_to_status(response.status));
    output_.clear();
    const auto out = std::back_inserter(output_);
    fmt::format_to(out,
                   "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n",
                   response.status, reason, response.content_type, response.body.size(),
                   keeps_alive_ ? "keep-alive" : "close");
    for (const auto& [name, value] : response.headers)
      fmt::format_to(out, "{}: {}\r\n", name, value);
    output_ += "\r\n";
    if (!std::exchange(is_head_, false)) output_ += response.body;
    hold(output_.size());
    allow(server_.options.timeout);
    transmit(keeps_alive_ ? &HttpConnection::go_on : &HttpConnection::linger);
  }

  void go_on() { server_.is_draining ? linger() : begin_request(); }

  /// To close with input unread would reset the connection, and might lose the response.
  void linger() {
    allow(grace);
    if (tls_)
      return tls_->async_shutdown([self = shared_from_this()](error_code) { self->discard(); });
    error_code ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
    discard();
  }

  void discard() {
    input_.clear();
    socket_.async_read_some(
        input_.prepare(64 << 10),
        TransferEnd{[self = shared_from_this()](error_code error, size_t /*size*/) {
          if (!error) self->discard();
        }});
  }

  HttpServer::State& server_;
  HttpSocket socket_;
  std::optional<asio::ssl::stream<HttpSocket&>> tls_;
  boost::beast::flat_buffer input_;
  std::string output_;
  /// While a request is awaited or read.
  std::optional<http::request_parser<http::string_body>> parser_;
  std::optional<HttpRequest> request_;
  std::shared_ptr<HttpConnection> self_;
  Clock::time_point deadline_ = Clock::time_point::max();
  size_t body_bytes_ = 0;
  bool keeps_alive_ = false;
  bool is_head_ = false;
  bool has_stalled_ = false;
};

}  // namespace actorflow::service
