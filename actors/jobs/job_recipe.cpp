#include "actors/jobs/job_recipe.hpp"

#include <mutex>

#include "actors/cluster/input_recipes.hpp"
#include "actors/jobs/table/encoding.hpp"
#include "ops/placement/attributes.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

using Texts = std::vector<std::string>;

Dataset load_batches(const Attrs& attrs) {
  const Settings::Source source{
      attrs.get<std::string>("job/file"), attrs.get<std::string>("job/text"),
      attrs.get_or<Texts>("job/overrides", {}), attrs.get<std::string>("job/working_folder")};
  JobFile job = JobFile::read_training_input(Settings::parse(source));
  job.stream = attrs.get<bool>("job/streamed");
  job.encoding = attrs;
  // The chief has warned of whatever is wrong with the same data.
  const JobData data = JobData::load(job);
  if (data.digest != attrs.get<std::string>("job/data_digest") ||
      data.training.count != attrs.get<int64_t>("job/records")) {
    fail(ErrorCode::failed_precondition,
         "the training data of {} is not the same here as on the chief, which has {} records where "
         "this task has {}: give every worker a copy of the same files",
         source.file.string(), attrs.get<int64_t>("job/records"), data.training.count);
  }
  return data.training_batches(job.batch_size);
}

/// The replicas of one process share the data, for as long as any of them reads it.
class LoadedJobs {
 public:
  Dataset batches(Attrs attrs) {
    attrs.erase("replica");
    const std::lock_guard lock{mutex_};
    std::erase_if(loaded_, [](const Entry& entry) { return entry.stage.expired(); });
    for (const Entry& entry : loaded_) {
      if (auto stage = entry.stage.lock(); stage && entry.attrs == attrs)
        return Dataset{std::move(stage)};
    }
    Dataset dataset = load_batches(attrs);
    loaded_.push_back({std::move(attrs), dataset.stage()});
    return dataset;
  }

 private:
  struct Entry {
    Attrs attrs;
    std::weak_ptr<const detail::DatasetStage> stage;
  };

  std::mutex mutex_;
  std::vector<Entry> loaded_;
};

Dataset make_job_input(const Attrs& attrs, const WarningHandler& /*warn*/) {
  static LoadedJobs loaded;
  const Dataset batches = loaded.batches(attrs);
  const auto replica = static_cast<int>(attrs.get<int64_t>("replica"));
  // A shard is a pipeline of its own, which would not keep `batches` alive.
  const auto both = std::make_shared<std::pair<Dataset, Dataset>>(
      batches, SharePlan::restore(attrs).share(batches, replica));
  return Dataset{{both, both->second.stage().get()}};
}

}  // namespace

Attrs job_recipe(const JobFile& job, const JobData& data, const SharePlan& shares) {
  Attrs attrs{{attr::recipe, std::string{"job"}},
              {"job/file", job.source.file.string()},
              {"job/text", job.source.text},
              {"job/working_folder", std::filesystem::current_path().string()},
              {"job/streamed", data.training.is_streamed()},
              {"job/data_digest", data.digest},
              {"job/records", data.training.count}};
  if (!job.source.overrides.empty()) attrs.set("job/overrides", job.source.overrides);
  if (data.table) data.table->store(attrs);
  shares.store(attrs);
  return attrs;
}

InputRecipe find_input_recipe(const std::string& name) {
  if (name != "job") fail(ErrorCode::not_found, "there is no input recipe \"{}\"", name);
  return make_job_input;
}

}  // namespace actorflow
