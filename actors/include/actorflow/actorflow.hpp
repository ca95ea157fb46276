// Everything that building, training and running a model takes.
#pragma once

#include <actorflow/array_files.hpp>
#include <actorflow/checkpoint.hpp>
#include <actorflow/control_flow.hpp>
#include <actorflow/functions.hpp>
#include <actorflow/gradients.hpp>
#include <actorflow/graph.hpp>
#include <actorflow/import.hpp>
#include <actorflow/inspect.hpp>
#include <actorflow/job.hpp>
#include <actorflow/layers.hpp>
#include <actorflow/ops.hpp>
#include <actorflow/optimizers.hpp>
#include <actorflow/session.hpp>
#include <actorflow/tensor_list.hpp>
