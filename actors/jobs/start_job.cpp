// A job's first checkpoint, for a model that is to learn only from a stream.
#include <actorflow/model.hpp>

#include "actors/jobs/job_graph.hpp"
#include "actors/jobs/job_state.hpp"
#include "storage/checkpoint_db.hpp"

namespace actorflow {
namespace {

/// One blank record stands for the data, to give the graph its shapes.
JobData without_records(const TableSpec& spec) {
  const auto encoding = std::make_shared<TableEncoding>(TableEncoding::declare(spec));
  Tensors blank;
  for (Component component : encoding->encoded_components()) {
    component.type.shape.set(0, 1);
    blank.emplace_back(component.type.dtype, component.type.shape);
  }
  blank.emplace_back(DType::float32, Shape{1});
  return {.training = Examples::in_memory(blank), .table = encoding, .shuffle_window = 1};
}

}  // namespace

std::filesystem::path start_job(const std::filesystem::path& job_file,
                                const TrainOptions& options) try {
  const JobFile job = JobFile::load(job_file, options);
  if (CheckpointDb::exists(job.folder) && !list_checkpoints(job.folder).empty()) return job.folder;
  const JobData data = job.table && job.table->train.empty() ? without_records(*job.table)
                                                             : JobData::load(job, options);
  JobGraph graph{job, data};
  const JobState state{job, data, graph.stored_model(), {}};
  graph.add_training_step();
  Session session{graph.graph(),
                  {.checkpoints = job.folder,
                   .warm_start = job.warm_start,
                   .seed = job.seed,
                   .runtime = Runtime{job.threads},
                   .on_warning = options.on_warning}};
  graph.initialize(session);
  session.save({.metadata = state.to_metadata()});
  session.wait_for_save();
  return job.folder;
} catch (const std::filesystem::filesystem_error&) {
  throw Error::from_current_exception();
}

}  // namespace actorflow
