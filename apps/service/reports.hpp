// The JSON that the service writes, other than predictions.
#pragma once

#include "apps/service/http.hpp"
#include "apps/service/servable.hpp"

namespace actorflow::service {

/// With the status that suits its code.
HttpResponse failure_response(const Error& error);

// These two are in TensorFlow Serving's form.
std::string status_report();
std::string metadata_report(const std::string& name, const Servable& servable);

std::string stats_report(const std::optional<LearningStats>& stats);
std::string receipt_report(const LearnReceipt& receipt);
std::string checkpoints_report(const std::vector<CheckpointInfo>& checkpoints);

/// One line of JSON on stderr, with the time.
void log_event(std::string_view level, std::string_view event, const Instance& fields = {});
void log_warning(const std::string& message);

}  // namespace actorflow::service
