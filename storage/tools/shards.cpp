#include "schema/fail.hpp"
#include "storage/tables/json_table.hpp"
#include "storage/tools/data_source.hpp"

namespace actorflow {
namespace {

/// Columns whose type is unclear are read as strings, so that any table can be measured.
Dataset read_table_rows(const Files& files, const DataOptions& options) {
  const TableSurvey table = survey_table(files, options.table, {.stop = options.stop});
  const std::vector<std::optional<DType>> chosen = chosen_dtypes(files, table, options);
  const bool lists = are_json_lines(files, options.table);
  std::vector<TableColumn> columns;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const ColumnSurvey& survey = table.columns[i];
    if (survey.least_width != survey.most_width && !lists) continue;
    columns.push_back(
        {survey.name, chosen[i].value_or(DType::string), std::max<int64_t>(survey.most_width, 1)});
  }
  require(!columns.empty(), "{} has no column of one width to read", files.description());
  return (lists ? read_json_lists : read_table)(files, columns, options.table);
}

}  // namespace

ShardReport measure_shards(const Files& files, int workers, ShardPolicy policy,
                           const DataOptions& options) {
  require(workers >= 1, "there must be at least 1 worker, not {}", workers);
  const DataFormat format = format_of(files, options);
  const Dataset records = format == DataFormat::table
                              ? read_table_rows(files, options)
                              : read_records(files, format, options.table.read);
  // Only the count matters, and records of different shapes could not be batched.
  const Dataset marks = records.map(
      [mark = Tensor::scalar(true)](const Tensors& /*record*/) { return Tensors{mark}; },
      {{"", {DType::boolean, {}}}});
  constexpr int64_t batch_of_a_worker = 256;
  const DistributedDataset distributed = distribute_dataset(
      marks.batch(batch_of_a_worker * workers), {.replicas = workers, .policy = policy});
  ShardReport report{.decision = distributed.decision()};
  std::map<int, InputStats> shares;
  for (int worker = 0; worker < workers; ++worker) {
    DatasetIterator iterator = distributed.replica(worker).iterator(
        {.stop = options.stop, .on_warning = options.on_warning});
    int64_t count = 0;
    while (const std::optional<Tensors> batch = iterator.next()) count += batch->front().shape()[0];
    InputStats& share = report.workers.emplace_back(iterator.stats());
    share.records = count;
    // Waiting says nothing here, where the first worker warms the disk's cache for the others.
    shares[worker] = {.records = share.records, .bytes_read = share.bytes_read};
  }
  report.skew = describe_skew(shares);
  return report;
}

}  // namespace actorflow
