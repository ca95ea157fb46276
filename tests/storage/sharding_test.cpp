// Policies, indexes and the two splits.
#include <set>

#include "tests/support/numbered_files.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;

Dataset files_of(const Scratch& scratch, Format format, const Numbers& counts) {
  std::vector<fs::path> paths;
  int64_t first = 1000;
  for (const int64_t count : counts) {
    paths.push_back(scratch / ("part-" + std::to_string(paths.size())));
    put_numbered_file(paths.back(), format, std::exchange(first, first + count), count);
  }
  return read_numbered(paths, format).batch(8);
}

std::map<int, InputStats> shares_of(const DistributedDataset& dataset) {
  WorkerIterator iterator = dataset.iterator();
  while (iterator.next()) {
  }
  return iterator.stats();
}

/// Those of all replicas, each read with another seed.
Numbers records_of(const DistributedDataset& shards) {
  Numbers joined;
  for (int replica = 0; replica < shards.replicas(); ++replica) {
    for (const int64_t number : drain(shards.replica(replica), {.seed = 5U + replica}))
      joined.push_back(number);
  }
  return sorted(joined);
}

TEST_CASE("AUTO says what it chose, and why", "[sharding]") {
  const Scratch scratch;
  std::vector<std::string> said;
  const auto chosen = [&](Format format, const Numbers& counts) {
    said.clear();
    const auto note = [&](const std::string& text) { said.push_back(text); };
    return distribute_dataset(files_of(scratch, format, counts),
                              {.replicas = 3, .on_decision = note})
        .decision()
        .policy;
  };
  CHECK(chosen(Format::tfrecord, {200, 200, 200}) == ShardPolicy::file);
  CHECK(said == std::vector<std::string>{
                    "sharding for 3 workers by FILE, since 3 files can be shared evenly"});
  CHECK(chosen(Format::csv, {200}) == ShardPolicy::range);
  CHECK_THAT(said.at(0), Contains("only 1 file"));
  CHECK(chosen(Format::tfrecord, {200, 10, 10, 10}) == ShardPolicy::range);
  CHECK_THAT(said.at(0), Contains("times the mean"));
  CHECK(chosen(Format::gzipped_tfrecord, {200, 200, 200, 200}) == ShardPolicy::file);
  CHECK_THAT(said.at(1), Contains("idle"));
  CHECK(chosen(Format::gzipped_tfrecord, {200, 10}) == ShardPolicy::data);
  CHECK_THAT(said.at(0), Contains("part-0, which is compressed"));
  CHECK_THAT(said.at(1), Contains("(67%) is wasted"));
}

TEST_CASE("a policy that cannot be used fails before any step", "[sharding]") {
  const Scratch scratch;
  const auto message = [](const Dataset& dataset, ShardPolicy policy) {
    return std::string{error_of([&] { distribute_dataset(dataset, {8, 1, policy}); }).what()};
  };
  const Dataset zipped = files_of(scratch, Format::gzipped_tfrecord, {5, 5});
  CHECK_THAT(message(zipped, ShardPolicy::file), Contains("matches 2 files for 8 workers"));
  CHECK_THAT(message(zipped, ShardPolicy::range), Contains("cannot seek"));
  CHECK_THAT(message(Dataset::range(9).take(5).batch(8), ShardPolicy::range), Contains("take"));
  CHECK_THAT(message(Dataset::range(9), ShardPolicy::data), Contains("needs a batch"));
  CHECK(parse_shard_policy("Range") == ShardPolicy::range);
  CHECK_THAT(error_of([] { parse_shard_policy("all"); }).what(), Contains("AUTO, FILE, DATA"));
}

TEST_CASE("RANGE reads only its own bytes, however uneven the files", "[sharding]") {
  const Scratch scratch;
  const Format format = GENERATE(Format::tfrecord, Format::csv);
  const Dataset dataset = files_of(scratch, format, {3, 9000, 0, 700});
  int64_t stored = 0;
  for (const auto& entry : fs::directory_iterator{scratch / ""}) stored += entry.file_size();

  const auto shares = shares_of(distribute_dataset(dataset, {8, 1, ShardPolicy::range}));
  int64_t read = 0;
  for (const auto& [replica, share] : shares) {
    CHECK(share.records == (replica < 7 ? 1213 : 1212));
    read += share.bytes_read;
  }
  CHECK(read == Approx(stored).epsilon(0.01));
  CHECK(describe_skew(shares).empty());
  CHECK_THAT(describe_skew(shares_of(distribute_dataset(dataset, {4, 1, ShardPolicy::file}))),
             Contains("worker 1 has records at 3.71 times the mean"));
  for (const ShardPolicy policy : {ShardPolicy::data, ShardPolicy::off}) {
    const InputStats share = shares_of(distribute_dataset(dataset, {2, 1, policy}))[1];
    CHECK(share.bytes_read == Approx(stored).epsilon(0.001));
    CHECK(share.records == (policy == ShardPolicy::off ? 9703 : 4851));
  }
}

TEST_CASE("an index is kept until its file changes, and a damaged one is made again",
          "[sharding]") {
  const Scratch scratch;
  const auto second_half = [&](const fs::path& folder) {
    const Dataset records = read_tfrecords(scratch / "data", {.index_folder = folder});
    return drain(distribute_dataset(records.batch(64), {2}).replica(1));
  };
  put_numbered_file(scratch / "data", Format::tfrecord, 0, 2000, 600);
  const Numbers expected = drain(Dataset::range(2000).skip(1000));
  const std::stop_source stop;
  stop.request_stop();
  const Dataset unindexed =
      read_tfrecords(scratch / "data", {.index_folder = scratch / "index"}).batch(1);
  const auto open = [&] {
    distribute_dataset(unindexed, {2}).iterator({{.stop = stop.get_token()}});
  };
  CHECK(error_of(open).code() == ErrorCode::cancelled);
  CHECK(second_half(scratch / "index") == expected);
  const fs::path index = fs::directory_iterator { scratch / "index" } -> path();
  const std::string made = contents_of(index);
  const auto long_ago = fs::last_write_time(index) - 1h;
  fs::last_write_time(index, long_ago);
  CHECK(second_half(scratch / "index") == expected);
  CHECK((fs::last_write_time(index) == long_ago));

  flip_byte(index, made.size() / 2);
  CHECK(second_half(scratch / "index") == expected);
  CHECK((contents_of(index) == made));
  CHECK(second_half(scratch / "data" / "not a folder") == expected);

  put_numbered_file(scratch / "data", Format::tfrecord, 0, 3000, 500);
  CHECK(second_half(scratch / "index") == drain(Dataset::range(3000).skip(1500)));
}

TEST_CASE("shuffle_files mixes the parts of a large file, and a restore seeks", "[sharding]") {
  const Scratch scratch;
  put_numbered_file(scratch / "data", Format::tfrecord, 0, 3000, 3000);
  const Dataset dataset =
      read_tfrecords(scratch / "data", {.shuffle_files = true, .index_folder = scratch / "index"});
  const Numbers two = drain(dataset.repeat(2).batch(100), {.seed = 1});
  const Numbers first{two.begin(), two.begin() + 3000};
  CHECK(sorted(first) == numbers_below(3000));
  CHECK(*std::max_element(first.begin(), first.begin() + 600) > 1500);
  CHECK(!std::equal(first.begin(), first.end(), two.begin() + 3000));
  CHECK(drain(dataset.repeat(2).batch(100), {.seed = 2}) == two);

  DatasetIterator iterator = dataset.iterator();
  for (int i = 0; i < 2900; ++i) iterator.next();
  DatasetIterator restored = dataset.iterator({.position = iterator.position()});
  CHECK(drain(restored) == drain(iterator));
  CHECK(restored.stats().bytes_read < iterator.stats().bytes_read / 8);

  CHECK(records_of(distribute_dataset(dataset.batch(9), {3})) == numbers_below(3000));
}

TEST_CASE("a file that changes under a dataset is an error", "[sharding]") {
  const Scratch scratch;
  const Dataset dataset = files_of(scratch, Format::csv, {100});
  DatasetIterator iterator = dataset.iterator();
  put_numbered_file(scratch / "part-0", Format::csv, 1000, GENERATE(80, 120));
  CHECK_THAT(error_of([&] { iterator.next(); }).what(), Contains("has changed"));
}

TEST_CASE("records that decode to large tensors are decoded a few at a time", "[sharding]") {
  const Scratch scratch;
  TFRecordWriter writer{scratch / "data"};
  for (int64_t i = 0; i < 300; ++i) writer.write(encode_example({{"n", Tensor::scalar(i)}}));
  writer.close();
  const Dataset wide =
      read_examples(scratch / "data",
                    {{"n", DType::int64}, {"x", DType::float32, {50'000}, Tensor::scalar(0.0F)}});
  DatasetIterator iterator = wide.iterator();
  for (int i = 0; i < 30; ++i) iterator.next();
  CHECK(iterator.stats().records < 60);
  CHECK(drain(wide, {.position = iterator.position()}) == drain(Dataset::range(300).skip(30)));
}

TEST_CASE("every file of an interleave is checked before any step", "[sharding]") {
  const Scratch scratch;
  put_numbered_file(scratch / "a", Format::tfrecord, 0, 50);
  put_numbered_file(scratch / "b", Format::gzipped_tfrecord, 50, 50);
  const auto read = [](const Tensors& path) { return read_tfrecords(path[0].item<std::string>()); };
  const Dataset dataset = list_files(scratch / "").interleave(read, 2).batch(8);
  CHECK_THAT(error_of([&] {
               distribute_dataset(dataset, {4, 1, ShardPolicy::range});
             }).what(),
             Contains("b, which is compressed"));
  CHECK_THAT(distribute_dataset(dataset, {4}).decision().warning, Contains("wasted"));
}

TEST_CASE("a shuffle before a shard is the same on every replica", "[sharding]") {
  const DatasetShuffle shuffle = GENERATE(DatasetShuffle{}, DatasetShuffle{.seed = 7});
  const auto build = [&](const InputContext& context) {
    return Dataset::range(100).shuffle(100, shuffle).shard(4, context.input_pipeline_id).batch(5);
  };
  CHECK(records_of(distribute_datasets_from_function(build, {4})) == numbers_below(100));
}

TEST_CASE("distributing changes neither the records nor which remainder is dropped", "[sharding]") {
  const DistributedDataset windows =
      distribute_dataset(Dataset::range(24).batch(4, {true}).batch(4), {4});
  CHECK(drain(windows.replica(1)) == Numbers{4, 5, 6, 7, 20, 21, 22, 23});
  const Dataset full = Dataset::range(6).repeat(4).batch(8, {true});
  CHECK(records_of(distribute_dataset(full, {2})) == sorted(drain(full)));
}

TEST_CASE("a worker takes over a replica with its seed, and tells the others if it fails",
          "[sharding]") {
  const DistributedDataset shards =
      distribute_dataset(Dataset::range(40).shuffle(40).batch(4).repeat(2), {2});
  WorkerIterator first = shards.iterator({{.seed = 1}});
  first.next();
  WorkerIterator second = shards.iterator({{.seed = 2, .position = first.position()}});
  while (const auto step = first.next()) REQUIRE(second.next()->at(1).values == step->at(1).values);

  const Dataset broken =
      Dataset::range(4).filter([](const Tensors&) -> bool { throw std::runtime_error{"no"}; });
  int64_t sent = 0;
  const auto send = [&](int64_t own) { return sent = own; };
  CHECK_THAT(error_of([&] {
               distribute_dataset(broken.batch(2), {2}).iterator({{}, {0}, send}).next();
             }).what(),
             Contains("filter: no"));
  const auto receive = [&](int64_t own) { return own + sent; };
  CHECK_THAT(error_of([&] {
               shards.iterator({{}, {1}, receive}).next();
             }).what(),
             Contains("another worker"));
}

TEST_CASE("a starved worker is skew too", "[sharding]") {
  std::map<int, InputStats> shares;
  for (int worker = 0; worker < 8; ++worker) shares[worker].records = worker == 5 ? 300 : 1000;
  CHECK_THAT(describe_skew(shares), Contains("worker 5 has records at 0.33"));
}

TEST_CASE("DATA gives the global batches of one process, though they do not divide", "[sharding]") {
  const Dataset dataset = Dataset::range(23).batch(GENERATE(2, 5, 7));
  WorkerIterator shared = distribute_dataset(dataset, {3, 2, ShardPolicy::data}).iterator();
  DatasetIterator alone = dataset.iterator();
  while (const auto batch = alone.next()) {
    Numbers joined;
    const std::vector<DeviceBatch> step = shared.next().value();
    for (const DeviceBatch& part : step) {
      for (const int64_t number : numbers_in(part.values)) joined.push_back(number);
    }
    CHECK(sorted(joined) == numbers_in(*batch));
  }
  CHECK(!shared.next());
}

TEST_CASE("stages that count records are not sharded below, whatever the seeds", "[sharding]") {
  const Dataset ten = Dataset::range(10);
  const auto all_of = [](const Dataset& dataset, ShardPolicy expected) {
    const DistributedDataset shards = distribute_dataset(dataset, {3});
    CHECK(shards.decision().policy == expected);
    return records_of(shards);
  };
  const Numbers sample =
      all_of(Dataset::range(99).shuffle(99).take(20).batch(4), ShardPolicy::data);
  CHECK(sample.size() == 20);
  CHECK(std::set(sample.begin(), sample.end()).size() == 20);
  CHECK(all_of(Dataset::zip({ten, ten}).cache().batch(4), ShardPolicy::range) == numbers_below(10));
  CHECK(all_of(Dataset::zip({ten.shuffle(3), ten}).batch(4), ShardPolicy::data) ==
        numbers_below(10));
  CHECK(all_of(ten.repeat().batch(6).take(5), ShardPolicy::range).size() > 10);
  WorkerIterator steps = distribute_dataset(ten.repeat().batch(6).take(5), {3}).iterator();
  for (int step = 0; step < 5; ++step) CHECK(steps.next());
  CHECK(steps.epoch() == 2);
  CHECK(!steps.next());
}

TEST_CASE("a function builds each pipeline, and its devices take turns", "[sharding]") {
  const auto build = [](const InputContext& context) {
    CHECK_THAT(error_of([&] { context.get_per_replica_batch_size(6); }).what(), Contains("divide"));
    return Dataset::range(11)
        .shard(context.num_input_pipelines, context.input_pipeline_id)
        .batch(context.get_per_replica_batch_size(8));
  };
  const DistributedDataset dataset = distribute_datasets_from_function(build, {2, 2});
  WorkerIterator iterator = dataset.iterator();
  CHECK(numbers_in(iterator.next()->at(3).values) == Numbers{5, 7});
  // Another worker takes over both replicas, in another order.
  const auto last = dataset.iterator({{.position = iterator.position()}, {1, 0}}).next().value();
  std::vector<double> weights(last.size());
  for (size_t i = 0; i < last.size(); ++i) weights[i] = last[i].weight * 3;
  CHECK(weights == std::vector<double>{2, 0, 1, 0});
  CHECK(last[1].values[0].shape() == Shape{0});
  CHECK_THAT(error_of([&] { dataset.iterator({.replicas = {0}}); }).what(),
             Contains("sum_over_workers"));
}

TEST_CASE("patterns and folders become a list of files in name order", "[sharding]") {
  const Scratch scratch;
  for (const char* name : {"b.csv", "a.csv", "a[1].csv", ".hidden", "_SUCCESS"})
    put_file(scratch / name, "");
  fs::create_directory(scratch / "folder.csv");
  const std::vector all{scratch / "a.csv", scratch / "a[1].csv", scratch / "b.csv"};
  CHECK(Files{scratch / "*.csv"}.paths() == all);
  CHECK(Files{scratch / ""}.paths() == all);
  CHECK(Files{scratch / "a[1].csv"}.paths() == std::vector{all[1]});
  CHECK(Files{all[2], scratch / "?.csv"}.paths() == std::vector{all[2], all[0]});
  for (const char* name : {"*.txt", "folder.csv", "none/*.csv"})
    CHECK_THAT(error_of([&] { list_files(scratch / name); }).what(), Contains("matches no file"));
  CHECK(error_of([&] { list_files(scratch / "c.csv"); }).code() == ErrorCode::not_found);
  CHECK_THAT(error_of([] { list_files("/dev/null"); }).what(), Contains("pipe or a device"));
}

}  // namespace
}  // namespace actorflow::test
