#pragma once

#include "ops/placement/placer.hpp"

namespace actorflow {

/// The latest node on the device of `users` after which a tensor of `bytes` can still be asked for,
/// and arrive before the first of them needs it. Null if it must be sent as soon as it exists.
/// Every user depends on that node, so waiting for it makes no cycle.
const Node* latest_moment_to_ask(std::span<const Node* const> users, double bytes,
                                 const DeviceOfNode& device_of, const CostModel& costs);

}  // namespace actorflow
