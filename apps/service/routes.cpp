#include "apps/service/routes.hpp"

#include <openssl/crypto.h>
#include <strings.h>

#include "apps/service/reports.hpp"
#include "schema/fail.hpp"

namespace actorflow::service {
namespace {

constexpr size_t most_waiting_requests = 1024;
constexpr size_t most_waiting_operations = 16;

/// Takes `prefix` off the front, if it is there.
bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_segment(std::string_view& text) {
  const std::string_view segment = text.substr(0, text.find_first_of("/:"));
  text.remove_prefix(segment.size());
  return segment;
}

bool bears(std::string_view authorization, std::string_view token) {
  constexpr std::string_view scheme = "Bearer ";
  return authorization.size() == scheme.size() + token.size() &&
         strncasecmp(authorization.data(), scheme.data(), scheme.size()) == 0 &&
         CRYPTO_memcmp(&authorization[scheme.size()], token.data(), token.size()) == 0;
}

/// Takes it out of `arguments`.
template <class T>
T take_argument(Instance& arguments, const std::string& name, std::string_view kind) {
  const auto entry = arguments.extract(name);
  const T* value = entry ? std::get_if<T>(&entry.mapped().value()) : nullptr;
  require(value != nullptr, "the body needs \"{}\", which is {}", name, kind);
  return *value;
}

void require_no_more(const Instance& arguments) {
  if (arguments.empty()) return;
  fail(ErrorCode::invalid_argument, "the body has the unknown key {:?}", arguments.begin()->first);
}

}  // namespace

Routes::Routes(Servable& servable, RouteOptions options)
    : servable_{servable},
      options_{std::move(options)},
      own_routes_{{"/healthz", {"healthz", "GET", nullptr, &Routes::health}},
                  {"/readyz", {"readyz", "GET", nullptr, &Routes::readiness}},
                  {"/metrics", {"metrics", "GET", nullptr, &Routes::metrics}}},
      model_routes_{{"", {"status", "GET", nullptr, &Routes::status}},
                    {"/stats", {"stats", "GET", nullptr, &Routes::stats}},
                    {"/metadata", {"metadata", "GET", &inquiries_, &Routes::metadata}},
                    {"/checkpoints", {"checkpoints", "GET", &inquiries_, &Routes::checkpoints}},
                    {":predict", {"predict", "POST", &predictions_}},
                    {":learn", {"learn", "POST", &lessons_}},
                    {":checkpoint", {"checkpoint", "POST", &operations_, &Routes::checkpoint}},
                    {":rollback", {"rollback", "POST", &operations_, &Routes::roll_back}},
                    {":swap", {"swap", "POST", &operations_, &Routes::swap_in}}},
      predictions_{{options_.threads, options_.max_batch, most_waiting_requests},
                   [this](auto& calls) { answer_predictions(calls, servable_, metrics_); }},
      lessons_{{.waiting = most_waiting_requests}, [this](auto& calls) { learn(calls[0]); }},
      inquiries_{{.waiting = most_waiting_requests}, [this](auto& calls) { answer(calls[0]); }},
      operations_{{.waiting = most_waiting_operations}, [this](auto& calls) { answer(calls[0]); }} {
}

HttpHandlers Routes::handlers() {
  return {std::bind_front(&Routes::screen, this), std::bind_front(&Routes::handle, this),
          [this](unsigned status) { metrics_.count_request("none", status, {}); }};
}

const Routes::Route& Routes::route_of(std::string_view path) const {
  if (const auto own = own_routes_.find(path); own != own_routes_.end()) return own->second;
  std::string_view rest = path;
  if (take(rest, "/v1/models/")) {
    if (const std::string_view name = take_segment(rest); name != options_.name)
      fail(ErrorCode::not_found, "there is no model {:?}, only {:?}", name, options_.name);
    if (take(rest, "/versions/") && take_segment(rest) != "1")
      fail(ErrorCode::not_found, "the model has no such version: it is always version 1");
    if (const auto found = model_routes_.find(rest); found != model_routes_.end())
      return found->second;
  }
  fail(ErrorCode::not_found, "there is no route {:?}: try POST /v1/models/{}:predict", path,
       options_.name);
}

std::optional<HttpResponse> Routes::screen(const HttpRequest& request) const {
  if (request.path == "/healthz" || request.path == "/readyz") return std::nullopt;
  if (options_.token.empty()) {
    // Any web page can make a browser send a request to loopback.
    if (request.origin.empty()) return std::nullopt;
    return HttpResponse::error(403, "requests from web pages are refused, unless a token is set");
  }
  if (bears(request.authorization, options_.token)) return std::nullopt;
  HttpResponse refusal = HttpResponse::error(401, "the bearer token is missing or wrong");
  refusal.headers.emplace_back("WWW-Authenticate", "Bearer");
  return refusal;
}

void Routes::handle(HttpRequest request, Responder respond) {
  const Route* route = nullptr;
  try {
    route = &route_of(request.path);
  } catch (const Error& error) {
    metrics_.count_request("none", 404, {});
    return respond(failure_response(error));
  }
  Call call{std::move(request)};
  call.respond = [this, route, arrived = call.request.arrived,
                  respond = std::move(respond)](HttpResponse response) {
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - arrived;
    metrics_.count_request(route->name, response.status, time.count());
    if (response.status == 500)
      log_event("error", "request failed", {{"route", route->name}, {"response", response.body}});
    respond(std::move(response));
  };
  const std::string& method = call.request.method;
  if ((method == "HEAD" ? "GET" : method) != route->method) {
    HttpResponse refusal =
        HttpResponse::error(405, fmt::format("this route takes {}", route->method));
    refusal.headers.emplace_back("Allow", route->method);
    call.respond(refusal);
  } else if (route->queue == nullptr) {
    answer(call);
  } else if (!route->queue->offer(call)) {
    call.respond(HttpResponse::error(429, "too many requests are waiting: try again soon"));
  }
}

void Routes::answer(Call& call) {
  HttpResponse response;
  try {
    response = (this->*route_of(call.request.path).answer)(call.request);
  } catch (...) {
    response = failure_response(Error::from_current_exception());
  }
  call.respond(std::move(response));
}

void Routes::learn(Call& call) {
  try {
    const Model& model = servable_.learning_model();
    model.learn_async(parse_query(std::move(call.request.body), true).instances,
                      call.request.idempotency_key,
                      [respond = call.respond](const Result<LearnReceipt>& receipt) {
                        respond(receipt ? HttpResponse{.body = receipt_report(receipt.value())}
                                        : failure_response(receipt.error()));
                      });
  } catch (...) {
    call.respond(failure_response(Error::from_current_exception()));
  }
}

std::optional<LearningStats> Routes::current_stats() const {
  const Model* model = servable_.model();
  return model != nullptr ? std::optional{model->stats()} : std::nullopt;
}

HttpResponse Routes::health(const HttpRequest& /*request*/) { return {200, "ok\n", "text/plain"}; }

HttpResponse Routes::readiness(const HttpRequest& request) {
  const std::optional<LearningStats> now = current_stats();
  // This route needs no token, so it gives no detail.
  return !now || now->failure.empty() ? health(request)
                                      : HttpResponse::error(503, "training is held up: see /stats");
}

HttpResponse Routes::metrics(const HttpRequest& /*request*/) {
  return {200,
          metrics_.render({{"predict", predictions_.depth()}, {"learn", lessons_.depth()}},
                          current_stats()),
          "text/plain; version=0.0.4"};
}

HttpResponse Routes::status(const HttpRequest& /*request*/) { return {.body = status_report()}; }

HttpResponse Routes::metadata(const HttpRequest& /*request*/) {
  return {.body = metadata_report(options_.name, servable_)};
}

HttpResponse Routes::stats(const HttpRequest& /*request*/) {
  return {.body = stats_report(current_stats())};
}

HttpResponse Routes::checkpoints(const HttpRequest& /*request*/) {
  servable_.learning_model();
  return {.body = checkpoints_report(list_checkpoints(options_.folder))};
}

HttpResponse Routes::checkpoint(const HttpRequest& request) {
  require_no_more(parse_arguments(request.body));
  servable_.learning_model().save();
  return stats(request);
}

HttpResponse Routes::roll_back(const HttpRequest& request) {
  Instance arguments = parse_arguments(request.body);
  const auto step = take_argument<int64_t>(arguments, "step", "that of a kept checkpoint");
  constexpr std::string_view choices = R"("replay" or "skip")";
  const auto later = take_argument<std::string>(arguments, "later", choices);
  require(later == "replay" || later == "skip", "\"later\" is {}, not {:?}", choices, later);
  require_no_more(arguments);
  servable_.learning_model().roll_back(
      step, later == "skip" ? LaterExamples::skip : LaterExamples::replay);
  log_event("info", "rolled back", {{"step", step}, {"later", later}});
  return stats(request);
}

HttpResponse Routes::swap_in(const HttpRequest& request) {
  Instance arguments = parse_arguments(request.body);
  const auto folder = take_argument<std::string>(arguments, "dir", "the new model's folder");
  require_no_more(arguments);
  servable_.swap_in(folder);
  log_event("info", "swapped", {{"dir", folder}});
  return stats(request);
}

}  // namespace actorflow::service
