#include "actors/jobs/table/job_text.hpp"

#include <set>

#include "actors/jobs/table/infer.hpp"
#include "schema/fail.hpp"
#include "storage/records/files.hpp"
#include "storage/text/text_file.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

struct Hyperparameters {
  int64_t holdout;
  int64_t batch_size;
  int64_t epochs;
  /// Between validations, and between checkpoints; 0 is an epoch.
  int64_t every_steps;
  int64_t bins;
  double dropout;
  /// Whether a step has enough work for several threads.
  bool is_wide;
};

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

Hyperparameters choose_hyperparameters(const InferredTable& table) {
  int64_t rows = table.rows;
  int64_t numbers = 1;
  for (const InferredColumn& column : table.columns) {
    if (column.role == ColumnRole::label) rows -= column.missing;
    if (column.role == ColumnRole::numeric) numbers += column.width;
  }
  Hyperparameters chosen{};
  // Fewer validation rows would pick the best checkpoint by chance, and training needs them more.
  if (rows >= 100)
    chosen.holdout = std::clamp<int64_t>(rows / 10, std::min<int64_t>(rows / 5, 40), 20'000);
  chosen.batch_size = rows < 5000 ? 32 : (rows < 200'000 ? 128 : 512);
  const int64_t epoch_steps = divide_up(rows - chosen.holdout, chosen.batch_size);
  // With no validation, only a short run keeps a model from learning its rows by heart.
  const int64_t least_steps =
      chosen.holdout > 0 ? 1500 : (table.task == TableTask::regression ? 300 : 200);
  chosen.epochs = std::max(divide_up(least_steps, epoch_steps),
                           std::clamp<int64_t>(20'000 / epoch_steps, 1, 10));
  // However long an epoch is, there are at least 10 checkpoints to choose from, and seldom over 40.
  if (chosen.epochs > 40) chosen.every_steps = epoch_steps * divide_up(chosen.epochs, 40);
  if (chosen.epochs < 10)
    chosen.every_steps = epoch_steps / std::max(divide_up(10, chosen.epochs), epoch_steps / 10'000);
  if (chosen.holdout == 0) chosen.every_steps = 1000;
  chosen.bins = std::min({rows / 500, 512 / numbers, int64_t{48}});
  if (chosen.bins < 4) chosen.bins = 0;
  if (table.task != TableTask::regression) chosen.dropout = rows < 1000 ? 0.2 : 0.1;
  chosen.is_wide = numbers > 500;
  return chosen;
}

std::string paths_text(const std::vector<fs::path>& paths) {
  std::vector<std::string> texts;
  texts.reserve(paths.size());
  for (const fs::path& path : paths)
    texts.push_back(
        toml_text((path.is_absolute() ? path : pattern_in(fs::current_path(), path)).string()));
  return texts.size() == 1 ? texts[0] : fmt::format("[{}]", fmt::join(texts, ",\n  "));
}

std::string columns_text(const InferredTable& table) {
  std::string text = "columns = [\n";
  for (const InferredColumn& column : table.columns) {
    text += fmt::format("{{ name = {}, type = \"{}\"{} }},\n", toml_text(column.name),
                        to_string(column.role),
                        column.width > 1 ? fmt::format(", width = {}", column.width) : "");
  }
  return text + "]\n";
}

std::string_view loss_for(TableTask task) {
  if (task == TableTask::regression) return "mean_squared_error";
  return task == TableTask::binary ? "sigmoid_cross_entropy" : "softmax_cross_entropy";
}

std::string comment_on(const std::string& key) {
  static const std::map<std::string, std::string> comments{
      {"seed", "decides the first weights, the shuffling and dropout"},
      {"data.table.task",
       "binary, multiclass or regression; the loss and the last layer must suit it"},
      {"data.table.positive", "the class whose probability the AUC ranks"},
      {"data.table.exact_classes", "each text is a class, even 1.0 beside 1, or NA"},
      {"data.table.bins", "ranges of each number, in which it can have an effect of its own"},
      {"data.table.embedding_units", "the numbers that are learned for each category"},
      {"optimizer.schedule", "its length is in epochs"},
      {"training.threads", "0 is every core, which a small model cannot keep busy"},
      {"validation.holdout", "training rows that are kept back"},
      {"validation.test_best", "test and predict with the best checkpoint, and not the last"},
      {"checkpoints.dir", "this file's folder"}};
  const auto comment = comments.find(key);
  return comment == comments.end() ? "" : "  # " + comment->second;
}

/// TOML must be UTF-8, which the bytes in a tf.Example need not be.
std::string as_toml_allows(std::string_view text) {
  std::string scratch;
  return std::string{as_utf8(text, scratch)};
}

/// Writes tables with their keys in order, and then the tables that have headings.
class JobWriter {
 public:
  explicit JobWriter(const InferredTable& table) {
    for (const InferredColumn& column : table.columns)
      details_[column.name] = as_toml_allows(column.detail);
  }

  std::string write(const Settings& root) && {
    write_keys(root, "");
    for (const char* name : {"data", "layers", "loss", "optimizer", "training", "validation",
                             "checkpoints", "warm_start", "cluster"}) {
      if (root.has(name)) write_section(root, name);
    }
    return std::move(text_);
  }

 private:
  void write_section(const Settings& root, const std::string& name) {
    if (name == "layers") {
      for (const Settings& layer : root.tables(name)) write_keys(layer, name, "[[layers]]");
      return;
    }
    write_keys(root.table(name), name, "[" + name + "]");
    if (name == "data") write_keys(root.table(name).table("table"), "data.table", "[data.table]");
  }

  void write_keys(const Settings& table, const std::string& name, std::string heading = "") {
    static const std::set<std::string> paths{"data.table.train", "data.table.validation",
                                             "data.table.test", "warm_start.dir"};
    for (const std::string& key : table.keys()) {
      const std::string full = name.empty() ? key : fmt::format("{}.{}", name, key);
      if (name.empty() ? key != "seed" : full == "data.table") continue;
      if (!heading.empty()) text_ += fmt::format("\n{}\n", std::exchange(heading, ""));
      if (full == "data.table.columns") {
        write_columns(table.tables(key));
      } else {
        text_ +=
            fmt::format("{} = {}{}\n", key,
                        paths.contains(full) ? paths_text(table.paths(key)) : table.written(key),
                        comment_on(full));
      }
    }
  }

  void write_columns(const std::vector<Settings>& columns) {
    text_ += "columns = [  # a type is numeric, categorical, label or ignore\n";
    for (const Settings& column : columns) {
      const std::string& detail = details_[column.text("name")];
      text_ += fmt::format("  {},{}{}\n", column.written(), detail.empty() ? "" : "  # ", detail);
    }
    text_ += "]\n";
  }

  std::map<std::string, std::string> details_;
  std::string text_;
};

}  // namespace

std::string reading_text(const TableJob& job) {
  std::string text = fmt::format("train = {}\n", paths_text(job.data));
  const auto add = [&](std::string_view key, const auto& value) {
    text += fmt::format("{} = {}\n", key, value);
  };
  if (!job.test.empty()) add("test", paths_text(job.test));
  const CsvDialect& csv = job.reading.csv;
  if (csv.delimiter) add("delimiter", toml_text(std::string(1, *csv.delimiter)));
  if (csv.decimal) add("decimal", toml_text(std::string(1, *csv.decimal)));
  if (csv.header) add("header", *csv.header);
  if (csv.title_lines) add("title_lines", *csv.title_lines);
  if (std::optional<std::vector<std::string>> missing = job.reading.missing) {
    for (std::string& word : *missing) word = toml_text(word);
    add("missing", fmt::format("[{}]", fmt::join(*missing, ", ")));
  }
  const ReadOptions& read = job.reading.read;
  if (read.skip_damaged) add("skip_damaged", true);
  if (read.max_record_bytes != ReadOptions{}.max_record_bytes)
    add("max_record_bytes", read.max_record_bytes);
  return text;
}

std::string default_job_text(const TableJob& job, const InferredTable& table, bool in_epochs) {
  const Hyperparameters chosen = choose_hyperparameters(table);
  std::string text = "seed = 0\n[data.table]\n" + reading_text(job);
  text += fmt::format("task = \"{}\"\n", to_string(table.task));
  if (is_label_categorical(job, table)) text += "exact_classes = true\n";
  // Without the key, the same guess is made again, which serves for a class that is not UTF-8.
  if (!table.positive.empty() && as_toml_allows(table.positive) == table.positive)
    text += fmt::format("positive = {}\n", toml_text(table.positive));
  text += fmt::format("bins = {}\nembedding_units = 8\n{}", chosen.bins, columns_text(table));
  for (const int units : {128, 64}) {
    text += fmt::format("[[layers]]\ntype = \"dense\"\nunits = {}\nactivation = \"relu\"\n", units);
    if (chosen.dropout > 0)
      text += fmt::format("[[layers]]\ntype = \"dropout\"\nrate = {}\n", chosen.dropout);
  }
  text +=
      fmt::format("[[layers]]\ntype = \"dense\"\nunits = {}\n[loss]\ntype = \"{}\"\n",
                  table.task == TableTask::multiclass ? table.classes : 1, loss_for(table.task));
  text += fmt::format(
      "[optimizer]\ntype = \"adam\"\nlearning_rate = 0.003\n"
      "schedule = {{ type = \"cosine\", length = {}, final_rate = 0.0001 }}\n",
      chosen.epochs);
  text += fmt::format("[training]\nbatch_size = {}\n", chosen.batch_size);
  if (!chosen.is_wide) text += "threads = 1\n";
  if (in_epochs) text += fmt::format("epochs = {}\n", chosen.epochs);
  const std::string every =
      chosen.every_steps > 0 ? fmt::format("every_steps = {}\n", chosen.every_steps) : "";
  if (chosen.holdout > 0)
    text += fmt::format("[validation]\nholdout = {}\ntest_best = true\n{}", chosen.holdout, every);
  return text + "[checkpoints]\ndir = \".\"\n" + every;
}

std::string commented_job_text(const Settings& root, const InferredTable& table) {
  return JobWriter{table}.write(root);
}

}  // namespace actorflow
