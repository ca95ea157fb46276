#include "apps/service/service_metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <fstream>
#include <mutex>

namespace actorflow::service {
namespace {

using prometheus::BuildCounter;
using prometheus::BuildGauge;
using prometheus::BuildHistogram;
using prometheus::Counter;
using prometheus::Family;
using prometheus::Histogram;
using prometheus::Registry;

template <class Builder>
auto& family(Builder builder, const std::string& name, const std::string& help,
             Registry& registry) {
  return builder.Name(name).Help(help).Register(registry);
}

void set_gauge(Registry& registry, const std::string& name, const std::string& help, double value) {
  family(BuildGauge(), name, help, registry).Add({}).Set(value);
}

void describe(const LearningStats& stats, Registry& registry) {
  const auto gauge = [&](const std::string& name, const std::string& help, auto value) {
    set_gauge(registry, "actorflow_" + name, help, static_cast<double>(value));
  };
  family(BuildCounter(), "actorflow_examples_accepted_total", "Examples made durable.", registry)
      .Add({})
      .Increment(static_cast<double>(stats.accepted));
  // A restart or a rollback takes these back, so they are no counters.
  gauge("examples_trained", "Examples that the weights have learned from.", stats.trained);
  gauge("examples_rejected", "Examples whose update was refused.", stats.rejected);
  gauge("examples_skipped", "Examples that a rollback has passed over.", stats.skipped);
  gauge("step", "Training steps.", stats.step);
  gauge("training_held_up", "1 while training fails.", stats.failure.empty() ? 0 : 1);
  const std::chrono::duration<double> age =
      std::chrono::system_clock::now() - stats.checkpoint_time;
  gauge("checkpoint_age_seconds", "Since the newest checkpoint was written.", age.count());
  for (const auto& [name, value] : stats.quality)
    gauge(name, "On recent examples, before they were learned from.", value);
}

double resident_bytes() {
  double pages = 0;
  std::ifstream{"/proc/self/statm"} >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

}  // namespace

struct ServiceMetrics::Series {
  Registry registry;
  Family<Counter>& requests =
      family(BuildCounter(), "actorflow_requests_total", "Answered requests.", registry);
  Family<Histogram>& latency = family(BuildHistogram(), "actorflow_request_duration_seconds",
                                      "From a request's last byte to its answer.", registry);
  Counter& predictions =
      family(BuildCounter(), "actorflow_predictions_total", "Instances predicted.", registry)
          .Add({});
  Histogram& batches =
      family(BuildHistogram(), "actorflow_batch_size", "Instances predicted in one step.", registry)
          .Add({}, Histogram::BucketBoundaries{1, 2, 4, 8, 16, 32, 64, 128, 256, 1024});

  /// It spares each request the library's search by labels.
  std::mutex mutex;
  std::map<std::pair<std::string_view, unsigned>, std::pair<Counter*, Histogram*>> by_outcome;
};

ServiceMetrics::ServiceMetrics() : series_{std::make_unique<Series>()} {}
ServiceMetrics::~ServiceMetrics() = default;

void ServiceMetrics::count_request(std::string_view route, unsigned status,
                                   std::optional<double> seconds) {
  static const Histogram::BucketBoundaries bounds{
      0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 10};
  const std::lock_guard lock{series_->mutex};
  auto& [count, latency] = series_->by_outcome[{route, status}];
  if (count == nullptr) {
    count =
        &series_->requests.Add({{"route", std::string{route}}, {"code", std::to_string(status)}});
  }
  count->Increment();
  if (!seconds) return;
  if (latency == nullptr) latency = &series_->latency.Add({{"route", std::string{route}}}, bounds);
  latency->Observe(*seconds);
}

void ServiceMetrics::count_batch(size_t instances) {
  series_->predictions.Increment(static_cast<double>(instances));
  series_->batches.Observe(static_cast<double>(instances));
}

std::string ServiceMetrics::render(const std::map<std::string, size_t>& queue_depths,
                                   const std::optional<LearningStats>& stats) const {
  Registry now;
  auto& depths =
      family(BuildGauge(), "actorflow_queue_depth", "Requests or examples that wait.", now);
  for (const auto& [queue, depth] : queue_depths)
    depths.Add({{"queue", queue}}).Set(static_cast<double>(depth));
  if (stats) {
    depths.Add({{"queue", "examples"}}).Set(static_cast<double>(stats->pending));
    describe(*stats, now);
  }
  set_gauge(now, "process_resident_memory_bytes", "Resident memory.", resident_bytes());
  const prometheus::TextSerializer text;
  return text.Serialize(series_->registry.Collect()) + text.Serialize(now.Collect());
}

}  // namespace actorflow::service
