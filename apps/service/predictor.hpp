#pragma once

#include "apps/service/request_queue.hpp"
#include "apps/service/servable.hpp"
#include "apps/service/service_metrics.hpp"

namespace actorflow::service {

/// Answers calls of :predict, in as few steps as it can. A bad one fails alone.
void answer_predictions(std::vector<Call>& calls, const Servable& servable,
                        ServiceMetrics& metrics);

}  // namespace actorflow::service
