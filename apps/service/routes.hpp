#pragma once

#include "apps/service/http_server.hpp"
#include "apps/service/predictor.hpp"

namespace actorflow::service {

struct RouteOptions {
  std::string name = "default";
  /// Of the model.
  std::filesystem::path folder{};
  /// If it is not empty, requests must bear it, but for /healthz and /readyz.
  std::string token{};
  /// Requests in one step.
  size_t max_batch = 256;
  int threads = 1;
};

/// The REST API of one model. docs/serving.md lists its routes.
class Routes {
 public:
  Routes(Servable& servable, RouteOptions options);

  /// They use this object.
  HttpHandlers handlers();

 private:
  struct Route {
    std::string_view name;
    std::string_view method;
    /// Null for one that is quick enough to answer at once.
    RequestQueue* queue = nullptr;
    HttpResponse (Routes::*answer)(const HttpRequest&) = nullptr;
  };

  /// Throws `not_found`.
  const Route& route_of(std::string_view path) const;
  std::optional<HttpResponse> screen(const HttpRequest& request) const;
  void handle(HttpRequest request, Responder respond);
  void answer(Call& call);
  void learn(Call& call);
  std::optional<LearningStats> current_stats() const;

  HttpResponse health(const HttpRequest& request);
  HttpResponse readiness(const HttpRequest& request);
  HttpResponse metrics(const HttpRequest& request);
  HttpResponse status(const HttpRequest& request);
  HttpResponse metadata(const HttpRequest& request);
  HttpResponse stats(const HttpRequest& request);
  HttpResponse checkpoints(const HttpRequest& request);
  HttpResponse checkpoint(const HttpRequest& request);
  HttpResponse roll_back(const HttpRequest& request);
  HttpResponse swap_in(const HttpRequest& request);

  Servable& servable_;
  RouteOptions options_;
  ServiceMetrics metrics_;
  /// By path, and by what follows the model's name in one.
  std::map<std::string_view, Route> own_routes_;
  std::map<std::string_view, Route> model_routes_;
  RequestQueue predictions_;
  RequestQueue lessons_;
  RequestQueue inquiries_;
  RequestQueue operations_;
};

}  // namespace actorflow::service
