// From a table to a job file in the job's folder, and on to training.
#include "actors/jobs/job_file.hpp"
#include "actors/jobs/table/infer.hpp"
#include "actors/jobs/table/job_text.hpp"
#include "schema/fail.hpp"
#include "schema/hash.hpp"
#include "storage/file.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view preface =
    "# Inferred by `actorflow train --data`. Edit it as you like, and give it to `actorflow "
    "train`.\n"
    "# docs/job-files.md lists every setting.\n";

/// The letters and digits, with a dash for each run of anything else between them.
std::string as_folder_name(std::string_view text) {
  std::string name;
  for (const unsigned char letter : text.substr(0, 60)) {
    if (std::isalnum(letter) != 0 || letter == '_' || letter >= 0x80) {
      name += static_cast<char>(letter);
    } else if (!name.empty() && !name.ends_with('-')) {
      name += '-';
    }
  }
  if (name.ends_with('-')) name.pop_back();
  return name;
}

fs::path default_folder(const TableJob& table) {
  std::string data;
  for (const fs::path& part : fs::absolute(table.data[0]).lexically_normal()) {
    const std::string name = as_folder_name(part.string().substr(0, part.string().find('.')));
    if (!name.empty()) data = name;
  }
  return fs::path{"runs"} / as_folder_name(data.substr(0, 40) + "-" + table.label);
}

/// A comment that tells whether a job file was inferred for this request.
std::string request_mark(const TableJob& table) {
  const std::string request =
      fmt::format("{}{}\n{}\n{}\n{}\n{}", reading_text(table), table.label,
                  table.task ? to_string(*table.task) : "", fmt::join(table.numeric, "\r"),
                  fmt::join(table.categorical, "\r"), fmt::join(table.ignore, "\r"));
  return fmt::format("# flags: {:016x}", hash64(request));
}

/// A last line that tells whether the text before it has been edited.
std::string text_mark(std::string_view text) {
  return fmt::format("# text: {:016x}\n", hash64(text));
}

bool is_edited(std::string_view text) {
  const size_t mark_size = text_mark("").size();
  return text.size() < mark_size ||
         !text.ends_with(text_mark(text.substr(0, text.size() - mark_size)));
}

/// The overrides, with the other options that a job file can hold.
std::vector<std::string> settings_of(const TrainOptions& options,
                                     std::optional<int64_t> last_seed) {
  std::vector<std::string> settings;
  if (last_seed) settings.push_back(fmt::format("seed={}", *last_seed));
  settings.insert(settings.end(), options.overrides.begin(), options.overrides.end());
  const auto add = [&](std::string_view key, const auto& value) {
    if (value) settings.push_back(fmt::format("{}={}", key, *value));
  };
  add("seed", options.seed);
  add("training.steps", options.steps);
  add("training.epochs", options.epochs);
  if (options.threads > 0) settings.push_back(fmt::format("training.threads={}", options.threads));
  add("checkpoints.every_steps", options.checkpoint_every);
  return settings;
}

TrainResult train_edited(const TableJob& table, const TrainOptions& options, const fs::path& file) {
  if (read_file(file).find(request_mark(table)) == std::string::npos) {
    fail(ErrorCode::already_exists,
         "{0} holds your own settings, which were not made for these flags. To use them, run "
         "`actorflow train {0}`; otherwise remove the file, or use another --dir",
         file.string());
  }
  if (table.on_job_file) table.on_job_file(file, true);
  return train(file, options);
}

TrainResult train_inferred(const TableJob& table, TrainOptions options, const fs::path& file) {
  // A wrong path need not wait for the training files to be read.
  if (!table.test.empty()) static_cast<void>(Files{table.test});
  const InferredTable inferred = infer_table(table, options.threads);
  if (table.on_inferred) table.on_inferred(inferred);
  std::optional<int64_t> last_seed;
  if (fs::exists(file)) last_seed = Settings::parse(file, {}).integer("seed", 0, 0);
  const Settings root = Settings::parse_text(
      file, default_job_text(table, inferred, !options.steps), settings_of(options, last_seed));
  JobFile::read(root, options);  // A mistake in an override is named as one only here.
  if (root.table("checkpoints").text("dir", "") != ".")
    root.table("checkpoints").reject("dir", "cannot be changed with --data: use --dir");
  std::string text =
      fmt::format("{}{}\n# These tell `actorflow train --data` not to replace your edits.\n{}\n",
                  preface, commented_job_text(root, inferred), request_mark(table));
  text += text_mark(text);

  // By then the folder is locked, and any checkpoint in it has proved to be of this job.
  options.on_start = [&, on_start = options.on_start](const TrainPlan& plan) {
    write_file(file, text);
    if (table.on_job_file) table.on_job_file(file, false);
    if (on_start) on_start(plan);
  };
  return train(JobFile::read(Settings::parse_text(file, text, {}), options), options);
}

}  // namespace

fs::path table_job_folder(const TableJob& table, const TrainOptions& options) {
  return options.folder.empty() ? default_folder(table) : options.folder;
}

TrainResult train_on_table(const TableJob& table, const TrainOptions& options) {
  require(!table.data.empty(), "a table job needs a file to train on");
  require(table.reading.names.empty(), "columns can be named only in the job file");
  try {
    TrainOptions placed = options;
    placed.folder = table_job_folder(table, options);
    const fs::path file = placed.folder / "job.toml";
    if (fs::exists(file) && is_edited(read_file(file))) return train_edited(table, placed, file);
    return train_inferred(table, placed, file);
  } catch (const fs::filesystem_error&) {
    throw Error::from_current_exception();
  }
}

}  // namespace actorflow
