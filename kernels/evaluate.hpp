#pragma once

#include <actorflow/graph_def.hpp>

#include "kernels/buffer_pool.hpp"

namespace actorflow {

/// Computes one node of no effect, outside any step, on the calling thread alone.
Tensors evaluate_on_cpu(const NodeDef& def, Tensors inputs, std::shared_ptr<BufferPool> pool);

}  // namespace actorflow
