// Everything that building, training and running a model takes.
#pragma once

#include <actorflow/array_files.hpp>
#include <actorflow/checkpoint.hpp>
#include <actorflow/cluster.hpp>
#include <actorflow/control_flow.hpp>
#include <actorflow/data_tools.hpp>
#include <actorflow/distribute.hpp>
#include <actorflow/functions.hpp>
#include <actorflow/gradients.hpp>
#include <actorflow/graph.hpp>
#include <actorflow/import.hpp>
#include <actorflow/input.hpp>
#include <actorflow/inspect.hpp>
#include <actorflow/job.hpp>
#include <actorflow/layers.hpp>
#include <actorflow/model.hpp>
#include <actorflow/ops.hpp>
#include <actorflow/optimizers.hpp>
#include <actorflow/placement.hpp>
#include <actorflow/session.hpp>
#include <actorflow/strategy.hpp>
#include <actorflow/table_job.hpp>
#include <actorflow/tables.hpp>
#include <actorflow/tensor_list.hpp>
#include <actorflow/tfrecord_writer.hpp>
