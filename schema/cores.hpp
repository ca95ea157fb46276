#pragma once

namespace actorflow {

/// The cores that this process may use, by its affinity mask and its cgroup's quota.
int available_cores();

}  // namespace actorflow
