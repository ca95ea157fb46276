#include "actors/jobs/table/table_examples.hpp"

#include <cmath>

#include "actors/jobs/table/doubts.hpp"
#include "schema/fail.hpp"
#include "schema/hash.hpp"
#include "schema/tensor_bytes.hpp"
#include "storage/checkpoint_parts.hpp"
#include "storage/dataset/rows.hpp"
#include "storage/records/byte_source.hpp"
#include "storage/tables/cells.hpp"

namespace actorflow {
namespace {

using SharedEncoding = std::shared_ptr<const TableEncoding>;

/// Once encoded. It does not depend on the machine, since streaming changes the records' order.
constexpr size_t largest_table_in_memory = size_t{64} << 20;

std::optional<Attrs> starting_metadata(const JobFile& job) {
  if (job.encoding != Attrs{}) return job.encoding;
  try {
    return read_without_parts(job.folder).metadata;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
  }
  if (!job.warm_start) return std::nullopt;
  return read_without_parts(job.warm_start->folder, job.warm_start->choice).metadata;
}

TableEncoding choose_encoding(const JobFile& job, int threads) {
  const std::optional<Attrs> metadata = starting_metadata(job);
  std::optional<TableEncoding> stored = metadata ? TableEncoding::restore(*metadata) : std::nullopt;
  if (!stored || stored->description != job.table->description())
    return TableEncoding::fit(*job.table, threads);
  stored->layout = TableLayout::of(*job.table);
  stored->missing = job.table->reading.missing;
  return *std::move(stored);
}

Tensors encode_labelled(const TableEncoding& encoding, const Tensors& raw, UnseenValues* unseen) {
  Tensors encoded = encoding.encode(raw, unseen);
  encoded.push_back(encoding.label.encode(raw.back()));
  return encoded;
}

/// What one pass over some files finds.
struct Scan {
  int64_t labelled = 0;
  int64_t unlabelled = 0;
  /// How often the label differs from the row before's.
  int64_t label_changes = 0;
  float last_label = NAN;
  Hasher hash{};
  UnseenValues unseen{};
  InputStats stats{};
  /// The encoded rows that have a label, unless they are to be streamed.
  std::optional<std::vector<Rows>> parts{};
  size_t bytes = 0;
};

class TableLoader {
 public:
  TableLoader(const JobFile& job, const TrainOptions& options)
      : job_{job},
        spec_{*job.table},
        options_{options},
        encoding_{std::make_shared<TableEncoding>(choose_encoding(job, options.threads))} {}

  JobData load(Holdout& holdout) const {
    Scan training = scan(spec_.train, holdout);
    JobData data{examples_of(spec_.train, training, true)};
    data.digest = training.hash.hex();
    if (data.training.is_streamed()) warn_if_sorted(training);
    if (!data.training.is_streamed()) data.loading = training.stats;
    data.table = encoding_;
    if (!spec_.validation.empty()) data.validation = load_other(spec_.validation).first;
    if (!spec_.test.empty()) std::tie(data.test, data.unseen) = load_other(spec_.test);
    return data;
  }

 private:
  void warn(const std::string& message) const {
    if (options_.on_warning) options_.on_warning(message);
  }

  TableHints hints() const {
    return {.label = encoding_->label.name, .optional = encoding_->optional_columns()};
  }

  /// Files to validate or test on, with their counts of unseen categories.
  std::pair<Examples, std::map<std::string, int64_t>> load_other(const Files& files) const {
    TableHints doubting = hints();
    doubting.on_doubt = options_.on_warning;
    report_doubts(*encoding_, files, spec_.reading, doubting);
    Holdout none{0};
    Scan found = scan(files, none);
    for (const std::string& sentence : found.unseen.describe(files.description())) warn(sentence);
    std::map<std::string, int64_t> unseen;
    for (const auto& [name, column] : found.unseen.columns) unseen[name] = column.count;
    return {examples_of(files, found, false), unseen};
  }

  Dataset raw_rows(const Files& files, bool shuffle_files) const {
    std::vector<TableColumn> columns = encoding_->raw_columns();
    columns.push_back(encoding_->label.column(spec_.reading));
    TableOptions reading = spec_.reading;
    reading.read.shuffle_files = shuffle_files;
    return encoding_->layout.read(files, columns, reading, hints());
  }

  Scan scan(const Files& files, Holdout& holdout) const {
    Scan found;
    if (!job_.stream.value_or(false)) found.parts.emplace();
    const Dataset rows = raw_rows(files, false);
    DatasetIterator pass =
        rows.batch(scan_batch_size(rows))
            .iterator({.threads = options_.threads, .on_warning = options_.on_warning});
    while (const std::optional<Tensors> raw = pass.next()) add_batch(files, *raw, holdout, found);
    found.stats = pass.stats();

    const std::string label = quote_value(encoding_->label.name);
    require(found.labelled > 0, "{} has no {}row with a value for the label {}",
            files.description(), found.stats.skipped > 0 ? "undamaged " : "", label);
    if (found.stats.skipped > 0)
      warn(fmt::format("{}: damaged rows skipped: {}", files.description(), found.stats.skipped));
    if (found.unlabelled > 0) {
      warn(fmt::format("{}: rows left out, since their label {} is missing: {}",
                       files.description(), label, found.unlabelled));
    }

    return found;
  }

  void add_batch(const Files& files, const Tensors& raw, Holdout& holdout, Scan& found) const {
    const Tensors encoded = encode_labelled(*encoding_, raw, &found.unseen);
    const auto labels = encoded.back().values<float>();
    std::vector<RowPlace> labelled;
    for (uint32_t row = 0; row < labels.size(); ++row) {
      if (std::isnan(labels[row])) continue;
      if (std::isinf(labels[row])) {
        fail(ErrorCode::invalid_argument, "{}: row {} has the label {}, which is too large",
             files.description(), found.labelled + found.unlabelled + row + 1,
             raw.back().values<double>()[row]);
      }
      found.label_changes += std::exchange(found.last_label, labels[row]) == labels[row] ? 0 : 1;
      holdout.consider(raw, row);
      labelled.push_back({0, row});
    }
    found.labelled += std::ssize(labelled);
    found.unlabelled += std::ssize(labels) - std::ssize(labelled);
    for (const Tensor& tensor : encoded) {
      found.hash.add(TensorBytes{tensor}.view());
      found.bytes += tensor.byte_size();
    }
    if (job_.stream.value_or(found.bytes > largest_table_in_memory)) found.parts.reset();
    if (!found.parts || labelled.empty()) return;
    const Rows all = Rows::of_stacked(std::ssize(labels), encoded);
    found.parts->push_back(gather({&all, 1}, labelled));
  }

  Examples examples_of(const Files& files, Scan& found, bool for_training) const {
    if (found.parts) {
      Tensors tensors;
      for (const Column& column : concatenate(*std::exchange(found.parts, {})).columns)
        tensors.push_back(column.stacked);
      return Examples::in_memory(std::move(tensors));
    }
    Dataset rows = raw_rows(files, for_training);
    if (found.unlabelled > 0) {
      rows = rows.filter([encoding = encoding_](const Tensors& row) {
        return encoding->label.is_present(row.back(), 0);
      });
    }
    return {
        rows, found.labelled, {}, [encoding = encoding_](const Dataset& batches) {
          Components components = encoding->encoded_components();
          components.push_back({"label", {DType::float32, {any}}});
          return batches.map(
              [encoding](const Tensors& raw) { return encode_labelled(*encoding, raw, nullptr); },
              components);
        }};
  }

  /// The parts of a compressed file cannot be read in another order.
  void warn_if_sorted(const Scan& training) const {
    const Files files{spec_.train};
    const bool compressed = std::ranges::any_of(files.paths(), [](const auto& path) {
      return DataFile{path}.compression() != Compression::none;
    });
    const auto runs = std::ssize(encoding_->label.classes.words()) * std::ssize(files.paths());
    if (!compressed || training.label_changes > runs) return;
    warn(
        fmt::format("{} is sorted by label and compressed, so it cannot be mixed well while it is "
                    "streamed. Decompress it, or set data.stream = false",
                    files.description()));
  }

  const JobFile& job_;
  const TableSpec& spec_;
  const TrainOptions& options_;
  SharedEncoding encoding_;
};

}  // namespace

JobData load_table(const JobFile& job, const TrainOptions& options, Holdout& holdout) {
  return TableLoader{job, options}.load(holdout);
}

}  // namespace actorflow
