// The builders of every built-in op. Each adds nodes to the graph of its arguments, and throws if
// their dtypes or shapes cannot fit. Meanings are those of TensorFlow's raw ops.
#pragma once

#include <actorflow/ops/array.hpp>
#include <actorflow/ops/files.hpp>
#include <actorflow/ops/linalg.hpp>
#include <actorflow/ops/math.hpp>
#include <actorflow/ops/nn.hpp>
#include <actorflow/ops/queue.hpp>
#include <actorflow/ops/random.hpp>
#include <actorflow/ops/state.hpp>
#include <actorflow/ops/strings.hpp>
