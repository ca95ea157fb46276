#include "apps/command/job_resources.hpp"

#include "actors/jobs/job_file.hpp"
#include "schema/cores.hpp"
#include "storage/checkpoint_parts.hpp"

namespace actorflow::command {
namespace {

namespace fs = std::filesystem;

constexpr int64_t most_threads = 1024;

std::optional<int64_t> saved_replicas(const fs::path& folder) {
  try {
    return read_without_parts(folder).metadata.get_or<int64_t>("shares/replicas", 1);
  } catch (const Error&) {
    return std::nullopt;  // If there is more to it than a new folder, training will tell.
  }
}

}  // namespace

JobResources JobResources::of(const TrainArguments& arguments) {
  const TrainOptions& options = arguments.options;
  const bool is_table = arguments.job_file.empty();
  JobResources job{is_table ? table_job_folder(arguments.table, options)
                            : JobFile::load(arguments.job_file, options).folder};
  const fs::path file = is_table ? job.folder / "job.toml" : fs::path{arguments.job_file};
  // A job that is yet to be inferred lacks what other overrides may refer to.
  std::vector<std::string> overrides = options.overrides;
  std::erase_if(overrides, [](const std::string& setting) {
    return !setting.starts_with("cluster") && !setting.starts_with("training");
  });
  const Settings root = fs::exists(file) ? Settings::parse(file, overrides)
                                         : Settings::parse_text(file, "", overrides);
  const auto count = [&](std::string_view table, std::string_view key, int64_t least) {
    return static_cast<int>(std::min(root.table(table).integer(key, least, least), most_threads));
  };
  job.devices = count("cluster", "devices", 1);
  job.threads = options.threads > 0 ? options.threads : count("training", "threads", 0);
  job.backup_workers = count("cluster", "backup_workers", 0);
  job.replicas = root.table("cluster").integer("replicas", 1, 0);
  return job;
}

int JobResources::threads_per_device(int workers) const {
  if (threads > 0) return std::max(threads / devices, 1);
  const int64_t shares = saved_replicas(folder).value_or(
      replicas > 0 ? replicas : int64_t{workers} * devices - backup_workers);
  return static_cast<int>(std::max<int64_t>(available_cores() / std::max<int64_t>(shares, 1), 1));
}

}  // namespace actorflow::command
