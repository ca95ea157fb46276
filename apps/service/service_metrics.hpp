#pragma once

#include <memory>
#include <optional>

#include <actorflow/learning.hpp>

namespace actorflow::service {

/// What /metrics shows. Thread-safe.
class ServiceMetrics {
 public:
  ServiceMetrics();
  ServiceMetrics(const ServiceMetrics&) = delete;
  ServiceMetrics& operator=(const ServiceMetrics&) = delete;
  ~ServiceMetrics();

  /// `route` is one of a few fixed names.
  void count_request(std::string_view route, unsigned status, std::optional<double> seconds);
  void count_batch(size_t instances);
  /// In Prometheus's text format.
  std::string render(const std::map<std::string, size_t>& queue_depths,
                     const std::optional<LearningStats>& stats) const;

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace actorflow::service
