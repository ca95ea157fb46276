#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>

#include "apps/service/http.hpp"

namespace actorflow::service {

struct HttpOptions {
  /// "HOST:PORT". Port 0 is any that is free.
  std::string listen = "127.0.0.1:8501";
  /// PEM files. With them, it speaks TLS alone.
  std::filesystem::path certificate{};
  std::filesystem::path private_key{};
  size_t max_body = size_t{16} << 20;
  /// For each of a request's header, its body and its response.
  std::chrono::milliseconds timeout = std::chrono::seconds{30};
  size_t max_connections = 4096;
};

/// These are called on the server's one thread, which they must not block.
struct HttpHandlers {
  /// May refuse a request before its body is read.
  std::function<std::optional<HttpResponse>(const HttpRequest&)> screen;
  std::function<void(HttpRequest, Responder)> handle;
  /// Is told the status of each refusal that the server or `screen` has made.
  std::function<void(unsigned)> on_refusal;
};

class HttpServer {
 public:
  /// Listens at once. Throws if it cannot.
  explicit HttpServer(const HttpOptions& options);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  /// Such as "http://127.0.0.1:8501".
  std::string url() const;
  bool is_on_loopback() const;
  /// Serves until `stop`. Then it takes no more connections, and returns once the requests that had
  /// begun are answered.
  void run(HttpHandlers handlers, const std::stop_token& stop);

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace actorflow::service
