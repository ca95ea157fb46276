#include "actors/jobs/job_state.hpp"

#include "actors/jobs/table/encoding.hpp"
#include "actors/online/progress.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// What gives the positions of the replicas' inputs their meaning.
std::string describe_sharing(const SharePlan& shares, int64_t batch_size) {
  std::string text = fmt::format("{} replica{}", shares.replicas, shares.replicas == 1 ? "" : "s");
  if (shares.takes_turns) text += " under async";
  if (shares.policy != ShardPolicy::data)
    text += fmt::format(", sharded by {}", to_string(shares.policy));
  if (shares.takes_turns || shares.policy != ShardPolicy::data)
    text += fmt::format(", in batches of {}", batch_size);
  return text;
}

}  // namespace

void JobState::keep_learning_rate_in(Attrs& metadata) const {
  metadata.erase("job/learning_rate");
  if (learning_rate) metadata.set("job/learning_rate", std::vector{*learning_rate, usual_rate});
}

JobState::JobState(const JobFile& job, const JobData& data, const StoredModel& stored,
                   const SharePlan& shares)
    : shares{shares},
      batch_size{job.batch_size},
      data_digest{data.digest},
      usual_rate{job.optimizer.usual_rate} {
  stored.store(for_predicting);
  if (data.table) {
    data.table->store(for_predicting);
    model = data.table->description;
  } else {
    const Shape features = data.training.batches(1).components()[0].type.shape;
    model = fmt::format("{} times {:.6g} plus {:.6g}", features.slice(1, features.rank()),
                        job.scale, job.offset);
  }
  for (const LayerSpec& layer : job.layers) {
    // Dropout has no bearing on what the weights mean.
    if (layer.description != "dropout") model += ", " + layer.description;
  }
  if (job.model) model += ", " + job.model->description;
  model += fmt::format(", {}", job.loss.name);
  input = fmt::format("{} training records {}, {} for validation by {}, and a shuffle window of {}",
                      data.training.count, data.training.is_streamed() ? "streamed" : "in memory",
                      data.validation ? data.validation->count : 0, job.validation.metric,
                      data.shuffle_window);
}

void JobState::restore(const Attrs& metadata, const std::filesystem::path& folder,
                       const WarningHandler& warn) {
  const auto reject = [&](const std::string& reason) {
    fail(ErrorCode::failed_precondition,
         "the checkpoint in {} {}. Use another --dir; [warm_start] can bring the weights along",
         folder.string(), reason);
  };
  if (!metadata.contains("job/model"))
    reject("is of another model, which was not trained from a job file");
  if (OnlineProgress::is_in(metadata))
    reject(
        "has since learned from a stream or been changed by a service, and so is at no place in "
        "the job's data");
  if (const auto& stored = metadata.get<std::string>("job/model"); stored != model) {
    reject(fmt::format("is of another model: it has ({}), and this job has ({})", stored, model));
  }
  if (const auto& stored = metadata.get<std::string>("job/input"); stored != input) {
    reject(fmt::format("was made with {}, but this job has {}", stored, input));
  }
  const std::string sharing = describe_sharing(shares, batch_size);
  if (const auto stored = metadata.get_or("job/sharing", describe_sharing({}, 0));
      stored != sharing) {
    reject(fmt::format("was made with {}, but this job has {}", stored, sharing));
  }
  if (metadata.get<std::string>("job/data_digest") != data_digest && warn) {
    warn(fmt::format("the training data has changed since the checkpoint in {} was made",
                     folder.string()));
  }
  if (const auto* rates = metadata.find<std::vector<double>>("job/learning_rate")) {
    if (rates->at(1) == usual_rate) learning_rate = rates->at(0);
    if (warn) {
      warn(fmt::format("a shell has set the learning rate to {}, which {}", rates->at(0),
                       learning_rate ? "holds until optimizer.learning_rate is changed"
                                     : "the new optimizer.learning_rate now replaces"));
    }
  }
  records = metadata.get<int64_t>("job/records");
  score_at_last_gain = metadata.get<double>("job/score_at_last_gain");
  loss = metadata.get<double>("job/loss");
  best_score = metadata.get<double>("job/best_score");
  validations_without_gain = metadata.get<int64_t>("job/validations_without_gain");
}

Attrs JobState::to_metadata() const {
  Attrs metadata{{"job/model", model},
                 {"job/input", input},
                 {"job/data_digest", data_digest},
                 {"job/score_at_last_gain", score_at_last_gain},
                 {"job/records", records},
                 {"job/loss", loss},
                 {"job/best_score", best_score},
                 {"job/validations_without_gain", validations_without_gain}};
  keep_learning_rate_in(metadata);
  if (shares.replicas > 1) {
    shares.store(metadata);
    metadata.set("job/sharing", describe_sharing(shares, batch_size));
  }
  for (const auto& [name, value] : for_predicting) metadata.set(name, value);
  return metadata;
}

}  // namespace actorflow
