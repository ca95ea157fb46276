#include <actorflow/data_tools.hpp>

#include "storage/tensorflow/checksum.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace actorflow::fuzz {
namespace {

/// A build for fuzzing takes any checksum of a payload, but a length's must be right.
std::string as_one_record(std::string_view payload) {
  const uint64_t length = payload.size();
  std::string record{reinterpret_cast<const char*>(&length), sizeof length};
  const uint32_t checksum = tensorflow::Checksum{}.add(record).masked();
  record.append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  return record.append(payload).append(sizeof checksum, '\0');
}

void read_file(std::string_view bytes) {
  const Files file{as_file(bytes)};
  const TableOptions options{.read = {.skip_damaged = true, .max_record_bytes = 1024}};
  const DataReport report = inspect_data(file, {.format = DataFormat::tfrecord, .table = options});
  std::vector<ExampleFeature> features{{"absent", DType::int64, {any}}};
  for (const FeatureReport& feature : report.features) {
    for (const auto& kind : feature.records_by_kind)
      features.push_back({feature.name, kind.first, {any}});
  }
  DatasetIterator examples = read_examples(file, features, options.read).iterator({.threads = 1});
  int64_t count = 0;
  while (examples.next()) ++count;
  if (count + examples.stats().skipped != report.records + report.damaged) std::abort();
  if (report.examples > 0) survey_table(file, options, {.threads = 1});
}

}  // namespace

/// The bytes are a tf.Example, and then a whole file, which may be compressed.
void read(std::string_view bytes) {
  read_file(as_one_record(bytes));
  read_file(bytes);
}

}  // namespace actorflow::fuzz
