// HTTP, without the library that speaks it.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace actorflow::service {

struct HttpRequest {
  std::string method;
  /// Without any query.
  std::string path;
  // Headers, each empty if it is absent.
  std::string authorization;
  std::string idempotency_key;
  std::string origin;

  std::string body{};
  /// When the last of it had been read.
  std::chrono::steady_clock::time_point arrived{};
};

struct HttpResponse {
  /// `{"error": message}`.
  static HttpResponse error(unsigned status, std::string_view message);

  unsigned status = 200;
  std::string body{};
  std::string_view content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers{};
};

/// To be called once, from any thread.
using Responder = std::function<void(HttpResponse)>;

}  // namespace actorflow::service
