#include "apps/service/reports.hpp"

#include <fmt/chrono.h>

#include <iostream>
#include <nlohmann/json.hpp>

namespace actorflow::service {
namespace {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, as in some file names, are replaced.
std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string timestamp(std::chrono::system_clock::time_point time) {
  const auto since_1970 = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch());
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(static_cast<time_t>(since_1970.count() / 1000)),
                     since_1970.count() % 1000);
}

std::string tensorflow_name(DType dtype) {
  if (dtype == DType::float16) return "DT_HALF";
  if (dtype == DType::float32) return "DT_FLOAT";
  if (dtype == DType::float64) return "DT_DOUBLE";
  std::string name = "DT_" + std::string{to_string(dtype)};
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
  return name;
}

Json tensor_infos(const std::map<std::string, TensorType>& types) {
  Json infos = Json::object();
  for (const auto& [name, type] : types) {
    Json sizes = Json::array();
    for (const int64_t size : type.shape)
      sizes.push_back({{"size", std::to_string(size)}, {"name", ""}});
    infos[name] = {{"dtype", tensorflow_name(type.dtype)},
                   {"tensor_shape", {{"dim", sizes}, {"unknown_rank", !type.shape.has_rank()}}},
                   {"name", name}};
  }
  return infos;
}

unsigned status_of(ErrorCode code) {
  static const std::map<ErrorCode, unsigned> statuses{
      {ErrorCode::invalid_argument, 400}, {ErrorCode::failed_precondition, 400},
      {ErrorCode::out_of_range, 400},     {ErrorCode::not_found, 404},
      {ErrorCode::already_exists, 409},   {ErrorCode::resource_exhausted, 429},
      {ErrorCode::unimplemented, 501},    {ErrorCode::cancelled, 503},
      {ErrorCode::unavailable, 503},      {ErrorCode::deadline_exceeded, 504}};
  const auto found = statuses.find(code);
  return found == statuses.end() ? 500 : found->second;
}

}  // namespace

HttpResponse HttpResponse::error(unsigned status, std::string_view message) {
  HttpResponse response{status, text_of({{"error", message}})};
  if (status == 429 || status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

HttpResponse failure_response(const Error& error) {
  return HttpResponse::error(status_of(error.code()), error.what());
}

std::string status_report() {
  const Json version{{"version", "1"},
                     {"state", "AVAILABLE"},
                     {"status", {{"error_code", "OK"}, {"error_message", ""}}}};
  return text_of({{"model_version_status", Json::array({version})}});
}

std::string metadata_report(const std::string& name, const Servable& servable) {
  Json signatures = Json::object();
  for (const auto& [key, signature] : servable.signatures()) {
    signatures[key] = {{"inputs", tensor_infos(signature.inputs)},
                       {"outputs", tensor_infos(signature.outputs)},
                       {"method_name", "tensorflow/serving/predict"}};
  }
  Json metadata{{"signature_def", {{"signature_def", signatures}}}};
  if (const Model* model = servable.model())
    metadata["label"] = {{"name", model->label().name}, {"classes", model->classes()}};
  return text_of({{"model_spec", {{"name", name}, {"signature_name", ""}, {"version", "1"}}},
                  {"metadata", metadata}});
}

std::string stats_report(const std::optional<LearningStats>& stats) {
  const LearningStats counts = stats.value_or(LearningStats{});
  Json report{{"accepted", counts.accepted},
              {"trained", counts.trained},
              {"rejected", counts.rejected},
              {"skipped", counts.skipped},
              {"pending", counts.pending}};
  if (!stats) return text_of(report);
  report["quality"] = stats->quality;
  report["step"] = stats->step;
  if (stats->checkpoint_time == decltype(stats->checkpoint_time){}) return text_of(report);
  report["checkpoint_step"] = stats->checkpoint_step;
  report["checkpoint_time"] = timestamp(stats->checkpoint_time);
  if (!stats->failure.empty()) report["failure"] = stats->failure;
  return text_of(report);
}

std::string receipt_report(const LearnReceipt& receipt) {
  return fmt::format("{{\"accepted\":{},\"repeated\":{}}}\n", receipt.count, receipt.repeated);
}

std::string checkpoints_report(const std::vector<CheckpointInfo>& checkpoints) {
  Json list = Json::array();
  for (const CheckpointInfo& info : checkpoints) {
    if (info.damage.empty())
      list.push_back({{"step", info.step}, {"time", timestamp(info.saved_at)}});
  }
  return text_of({{"checkpoints", list}});
}

void log_event(std::string_view level, std::string_view event, const Instance& fields) {
  Json line{
      {"time", timestamp(std::chrono::system_clock::now())}, {"level", level}, {"event", event}};
  for (const auto& named : fields) {
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (!std::is_same_v<T, Tensor> && !std::is_same_v<T, std::monostate>)
            line[named.first] = value;
        },
        named.second.value());
  }
  std::cerr << text_of(line);
}

void log_warning(const std::string& message) {
  log_event("warning", "problem", {{"message", message}});
}

}  // namespace actorflow::service
