#pragma once

#include <actorflow/tensor.hpp>

namespace actorflow {

/// Joins `items`, which fit `type`, along a new first axis. Each size that `type` leaves open is
/// the largest of theirs, and is filled up with the scalar `padding`, or else with zeros or empty
/// strings.
Tensor stack_padded(const TensorType& type, std::span<const Tensor> items,
                    detail::Allocator* allocator, const Tensor& padding = {});

}  // namespace actorflow
