// actorflow reading, parsing and batching the click log of tf_data_peer.py, through the public API.
// It also writes that log's files.
#include <fmt/format.h>

#include <cmath>
#include <fstream>
#include <iostream>
#include <numeric>
#include <random>

#include <actorflow/tables.hpp>
#include <actorflow/tfrecord_writer.hpp>

namespace actorflow {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr int files = 8;
constexpr int records_in_a_file = 25'000;
constexpr int64_t batch_size = 1024;

/// A label, then 13 each of numbers, integer ids and short strings.
std::vector<ExampleFeature> click_features() {
  std::vector<ExampleFeature> features{{"label", DType::int64}};
  for (const auto& [stem, dtype] :
       {std::pair{"number", DType::float32}, {"id", DType::int64}, {"word", DType::string}}) {
    for (int i = 0; i < 13; ++i) features.push_back({fmt::format("{}_{}", stem, i), dtype});
  }
  return features;
}

/// The sum of the integers, of the numbers in thousandths, and of the bytes of the strings.
int64_t checksum_of(const Tensor& tensor) {
  int64_t sum = 0;
  if (tensor.dtype() == DType::float32) {
    for (const float value : tensor.values<float>()) sum += std::llround(1000.0 * value);
  } else if (tensor.dtype() == DType::int64) {
    for (const int64_t value : tensor.values<int64_t>()) sum += value;
  } else {
    for (const std::string& text : tensor.values<std::string>())
      sum = std::accumulate(text.begin(), text.end(), sum);
  }
  return sum;
}

/// Also appends it to a row of CSV. Magnitudes vary, so that lengths cannot be predicted.
Tensor random_value(const ExampleFeature& feature, std::mt19937& random, std::string& row) {
  const auto keep = [&](auto value) {
    row += fmt::to_string(value);
    return Tensor::scalar(value);
  };
  const auto bits = static_cast<uint32_t>(random());
  if (feature.name == "label") return keep(int64_t{bits % 2});
  if (feature.dtype == DType::string) return keep(fmt::format("{:08x}", bits));
  if (feature.dtype == DType::int64) return keep(int64_t{bits >> (8 + random() % 16)});
  return keep(static_cast<float>(bits >> (12 + random() % 12)) / 1000);
}

void write_files(const fs::path& folder) {
  const std::vector<ExampleFeature> features = click_features();
  std::mt19937 random;
  int64_t checksum = 0;
  for (int file = 0; file < files; ++file) {
    TFRecordWriter examples{folder / fmt::format("{}.tfrecord", file)};
    std::ofstream csv{folder / fmt::format("{}.csv", file)};
    csv.exceptions(std::ios::failbit | std::ios::badbit);
    for (const ExampleFeature& feature : features)
      csv << feature.name << (&feature == &features.back() ? '\n' : ',');
    NamedTensors record;
    for (int i = 0; i < records_in_a_file; ++i) {
      std::string row;
      for (const ExampleFeature& feature : features) {
        checksum += checksum_of(record[feature.name] = random_value(feature, random, row));
        row += &feature == &features.back() ? '\n' : ',';
      }
      examples.write(encode_example(record));
      csv << row;
    }
    examples.close();
    csv.close();
  }
  fmt::print(R"({{"records": {}, "checksum": {}}})"
             "\n",
             files * records_in_a_file, checksum);
}

Dataset open_batches(const std::string& workload, const fs::path& folder) {
  const std::vector<ExampleFeature> features = click_features();
  if (workload == "examples")
    return read_examples(folder / "*.tfrecord", features).batch(batch_size);
  std::vector<TableColumn> columns;
  columns.reserve(features.size());
  for (const ExampleFeature& feature : features) columns.push_back({feature.name, feature.dtype});
  return read_table(folder / "*.csv", columns).batch(batch_size);
}

void time_reading(const std::string& workload, const fs::path& folder, double seconds) {
  const Dataset batches = open_batches(workload, folder);
  int64_t checksum = 0;
  for (DatasetIterator pass = batches.iterator();
       const std::optional<Tensors> batch = pass.next();) {
    for (const Tensor& tensor : *batch) checksum += checksum_of(tensor);
  }
  const auto start = Clock::now();
  const auto elapsed = [&] { return std::chrono::duration<double>{Clock::now() - start}.count(); };
  int64_t records = 0;
  do {
    for (DatasetIterator pass = batches.iterator();
         const std::optional<Tensors> batch = pass.next();)
      records += batch->front().size();
  } while (elapsed() < seconds);
  fmt::print(R"({{"peer": "actorflow", "checksum": {}, "records_per_second": {:.0f}}})"
             "\n",
             checksum, static_cast<double>(records) / elapsed());
}

int run(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[0] == "write") {
    write_files(words[1]);
  } else if (words.size() == 4 && (words[0] == "examples" || words[0] == "csv") &&
             words[2] == "--seconds") {
    time_reading(words[0], words[1], std::stod(words[3]));
  } else {
    std::cerr << "usage: actorflow-bench-input write DIR\n"
                 "       actorflow-bench-input examples|csv DIR --seconds S\n";
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace actorflow

int main(int argc, char** argv) {
  try {
    return actorflow::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
