// Predictions, in TensorFlow Serving's JSON.
#pragma once

#include <actorflow/checkpoint.hpp>

namespace actorflow::service {

/// `{"predictions": [...]}`, for outputs that all have the same number of rows.
std::string rows_answer(const NamedTensors& outputs);
/// `{"outputs": ...}`.
std::string columns_answer(const NamedTensors& outputs);

}  // namespace actorflow::service
