#include <numeric>
#include <set>

#include "actors/jobs/job_data.hpp"
#include "tests/support/small_job.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;

TEST_CASE_METHOD(SmallJob, "a job learns, and ends the same wherever it is stopped") {
  const TrainResult whole = train(file, {.folder = scratch / "whole"});
  CHECK(whole.step == 4 * steps_per_epoch);
  CHECK(whole.records == 2000);
  CHECK(whole.metrics.at("accuracy") > 0.8);
  int64_t last = 0;
  for (const int64_t steps : {0, 1, 15, 16, 17, 40, 40}) {
    const TrainResult part = train(file, {.folder = folder, .steps = steps});
    CHECK(part.resumed_from == std::exchange(last, steps));
  }
  const TrainResult resumed = train(file, {.folder = folder});
  CHECK(resumed.digest == whole.digest);
  CHECK(resumed.loss == whole.loss);
  CHECK(resumed.metrics == whole.metrics);
  CHECK(resumed.digest == digest(read_checkpoint(folder).variables));
  CHECK(train(file, {.folder = folder, .epochs = 2}).step == whole.step);
  CHECK(train(file, {.folder = scratch / "reseeded", .seed = 4}).digest != whole.digest);
}

TEST_CASE_METHOD(SmallJob,
                 "input gives each record once an epoch, in an order that any position resumes") {
  constexpr int64_t size = 37;
  const int64_t holdout = GENERATE(0, 7);
  std::vector<int64_t> numbers(size + holdout);
  std::iota(numbers.begin(), numbers.end(), 0);
  for (const char* name : {"train-images.gz", "train-labels", "test-images.gz", "test-labels"})
    write_npy(scratch / name, Tensor::of(numbers));
  const std::string window = GENERATE("0", "5", "100");
  const std::string stream = GENERATE("false", "true");
  const JobData data = JobData::load(
      JobFile::load(file, {.overrides = {"data.shuffle_buffer=" + window, "data.stream=" + stream,
                                         "validation.holdout=" + std::to_string(holdout)}}));
  const auto take = [](DatasetIterator& batches, int64_t count) {
    std::vector<int64_t> labels;
    while (std::ssize(labels) < count) {
      const Tensors batch = batches.next().value();
      REQUIRE(batch[0].to_vector<int64_t>() == batch[1].to_vector<int64_t>());
      for (const int64_t label : batch[1].values<int64_t>()) labels.push_back(label);
    }
    return labels;
  };
  DatasetIterator by_four = data.training_batches(4).iterator();
  const std::vector<int64_t> whole = take(by_four, 3 * size);
  DatasetIterator by_one = data.training_batches(1).iterator();
  for (int64_t done = 0; done < 3 * size; ++done, by_one.next()) {
    DatasetIterator rest = data.training_batches(6).iterator({.position = by_one.position()});
    REQUIRE(take(rest, 3 * size - done) == std::vector(whole.begin() + done, whole.end()));
  }
  for (const int64_t start : {int64_t{0}, size, 2 * size}) {
    std::multiset<int64_t> seen(whole.begin() + start, whole.begin() + start + size);
    if (data.validation) {
      DatasetIterator held = data.validation->batches(4).iterator();
      for (const int64_t label : take(held, holdout)) seen.insert(label);
    }
    CHECK(seen == std::multiset(numbers.begin(), numbers.end()));
  }
  CHECK_FALSE(std::equal(whole.begin(), whole.begin() + size, whole.begin() + size));
}

TEST_CASE_METHOD(SmallJob, "a job that streams its arrays learns, resumes and counts its input") {
  edit("scale = 0.01", "scale = 0.01\nstream = true");
  const TrainResult whole = train(file, {.folder = scratch / "whole"});
  CHECK(whole.records == 2000);
  CHECK(whole.metrics.at("accuracy") > 0.8);
  CHECK(whole.input.records >= whole.records);
  CHECK(whole.input.bytes_read >=
        4 * static_cast<int64_t>(fs::file_size(scratch / "train-images.gz")));
  for (const int64_t steps : {5, 16, 41}) train(file, {.folder = folder, .steps = steps});
  CHECK(train(file, {.folder = folder}).digest == whole.digest);
  CHECK_THROWS_WITH(train(file, {.folder = folder, .overrides = {"data.stream=false"}}),
                    Contains("records streamed") && Contains("records in memory"));
  std::vector<float> features(600);
  features[599] = NAN;
  write_npy(scratch / "train-images.gz", Tensor::of(features));
  CHECK_THROWS_WITH(train(file, {.folder = folder}), Contains("record 600 holds nan"));
}

TEST_CASE_METHOD(SmallJob, "early stopping ends a job for good, and the best is kept and tested") {
  std::vector<double> losses;
  const TrainOptions options{.folder = folder,
                             .epochs = 1000,
                             .overrides = {"validation.patience=3", "validation.every_steps=5",
                                           "validation.test_best=true", "checkpoints.keep=1"},
                             .on_step = [&](const TrainProgress& progress) {
                               if (!progress.validation.empty())
                                 losses.push_back(progress.validation.at("loss"));
                             }};
  const TrainResult result = train(file, options);
  CHECK(result.ending == TrainResult::Ending::stopped_early);
  CHECK(result.tested_step == 5 * (std::ranges::min_element(losses) - losses.begin() + 1));
  CHECK(result.step == result.tested_step + 15);
  CHECK(list_checkpoints(folder).size() == 2);
  CHECK(result.metrics ==
        train(file, {.folder = scratch / "short", .steps = result.tested_step}).metrics);
  CHECK(train(file, options).step == result.step);
}

TEST_CASE_METHOD(SmallJob, "a job can start from the weights of another run") {
  const TrainResult first = train(file, {.folder = folder});
  const TrainResult second =
      train(file, {.folder = scratch / "second",
                   .steps = 0,
                   .overrides = {"warm_start.dir=" + folder.string(), "optimizer.type=sgd"}});
  CHECK(second.step == 0);
  CHECK(second.metrics == first.metrics);
}

TEST_CASE_METHOD(SmallJob, "every loss, optimizer and schedule of a job file trains") {
  const Tensor x = random_tensor({400, 1});
  Tensor y = x.clone();
  for (double& value : y.mutable_values<double>()) value = value > 0 ? 1 : 0;
  write_npy(scratch / "x.npy", x);
  write_npy(scratch / "y.npy", y);
  put_file(
      file,
      R"(layers = [{ type = "dense", units = 8, activation = "tanh" }, { type = "dense", units = 1 }]
                    data.train = { features = "x.npy", labels = "y.npy" }
                    data.validation = { features = "x.npy", labels = "y.npy" }
                    data.test = { features = "x.npy", labels = "y.npy" }
                    training = { batch_size = 16, epochs = 10 })");
  const auto metrics = [&](const std::string& loss, const std::string& optimizer) {
    fs::remove_all(folder);
    return train(file, {.folder = folder,
                        .overrides = {"loss.type=" + loss, "optimizer={" + optimizer + "}"}})
        .metrics;
  };
  CHECK(metrics("sigmoid_cross_entropy", "type='adagrad', learning_rate=0.5, clip_norm=1")
            .at("accuracy") > 0.95);
  CHECK(metrics("mean_squared_error",
                "type='momentum', schedule={type='piecewise', boundaries=[8], rates=[0.001]}")
            .at("rmse") < 0.3);
  CHECK(metrics("mean_absolute_error",
                "type='rmsprop', learning_rate=0.02, schedule={type='exponential', unit='steps', "
                "every=100, factor=0.5, warmup_steps=5}")
            .at("mae") < 0.25);
}

TEST_CASE_METHOD(SmallJob, "a mistake in a job file is named with its line") {
  const auto [from, to, message] = GENERATE(table<std::string, std::string, std::string>({
      {"units = 4", "unitz = 4", "did you mean \"units\""},
      {"units = 4", "units = \"4\"", "must be a whole number, not the text \"4\""},
      {"units = 4", "units = 4.5", "must be a whole number"},
      {"units = 4", "units = 0", "at least 1"},
      {"type = \"dense\"", "tpye = \"dense\"", "did you mean \"type\""},
      {"type = \"dense\"", "type = \"Dense\"", "did you mean \"dense\""},
      {"activation = \"relu\"", "activation = \"rleu\"", "did you mean \"relu\""},
      {"activation = \"relu\"", "activation = relu", "needs quotes"},
      {"test-labels", "absent", "does not exist"},
      {"holdout = 100", "holdout = 0.1", "whole number, not 0.1"},
      {"rate = 0.2", "rate = 20", "below 1"},
      {"rate = 0.2", "rate = nan", "finite"},
      {"[training]", "[trianing]", "did you mean \"training\""},
      {"[training]", "[[training]]", "must be a table"},
      {"scale = 0.01", "scale = 0,01", ""},
      {"length = 8", "lenght = 8", "did you mean \"length\""},
      {"holdout = 100", "holdout = 600", "leaves none"},
      {"holdout = 100", "patience = 2", "needs records to validate on"},
  }));
  edit(from, to);
  CHECK_THROWS_WITH(train(file, {.folder = folder}),
                    Catch::StartsWith(place_of(to) + ": ") && Contains(message));
  CHECK_FALSE(fs::exists(folder));
}

TEST_CASE_METHOD(SmallJob, "a model that does not fit its data is refused before training") {
  const auto with = [&](const std::string& setting) {
    train(file, {.folder = folder, .overrides = {setting}});
  };
  CHECK_THROWS_WITH(with("layers.0.size=9"),
                    Contains(place_of("[[layers]]")) && Contains("does not fit"));
  CHECK_THROWS_WITH(with("layers.5.units=3"),
                    Contains("train-labels: record") && Contains("0 to 2"));
  CHECK_THROWS_WITH(with("layers.3.type=max_pool"), Contains("flatten"));
  CHECK_THROWS_WITH(with("data.test.labels=" + (scratch / "train-labels").string()),
                    Contains("200 records") && Contains("600"));
  CHECK_THROWS_WITH(with("layers.9.units=3"), Contains("--set layers.9.units=3"));
  CHECK_THROWS_WITH(with("optimiser.type=sgd"),
                    Contains("--set") && Contains("did you mean \"optimizer\""));
  CHECK_THROWS_WITH(with("seed"), Contains("KEY=VALUE"));
  write_npy(scratch / "train-images.gz", Tensor::of(std::vector<double>(600, 1e300)));
  CHECK_THROWS_WITH(with("seed=1"), Contains("finite in float32"));
  write_npy(scratch / "train-images.gz", Tensor::of(std::vector<float>(600, NAN)));
  CHECK_THROWS_WITH(with("seed=1"), Contains("train-images.gz: record 1 holds nan"));
  CHECK_FALSE(fs::exists(folder));
}

TEST_CASE_METHOD(SmallJob, "a job does not resume from another model, input or seed") {
  const TrainResult first = train(file, {.folder = folder, .steps = 5});
  const auto with = [&](const std::string& setting) {
    train(file, {.folder = folder, .overrides = {setting}});
  };
  CHECK_THROWS_WITH(with("layers.0.filters=5"), Contains("another model"));
  CHECK_THROWS_WITH(with("layers.1.activation=tanh"), Contains("another model"));
  CHECK_THROWS_WITH(with("layers.5.bias=false"), Contains("another model"));
  CHECK_THROWS_WITH(with("data.scale=1"), Contains("another model"));
  CHECK_THROWS_WITH(with("optimizer.type=momentum"), Contains("another optimizer"));
  CHECK_THROWS_WITH(with("validation.holdout=50"), Contains("500 training records"));
  CHECK_THROWS_WITH(train(file, {.folder = folder, .seed = 9}), Contains("began with seed 3"));
  CHECK(digest(read_checkpoint(folder).variables) == first.digest);
  CHECK(train(file, {.folder = folder, .epochs = 1, .overrides = {"training.batch_size=100"}})
            .records == 500);
}

TEST_CASE_METHOD(SmallJob, "a job that diverges stops, and saves no broken weights") {
  const TrainResult first = train(file, {.folder = folder, .steps = 5});
  CHECK_THROWS_WITH(train(file, {.folder = folder,
                                 .checkpoint_every = 1,
                                 .overrides = {"optimizer.learning_rate=1e300"}}),
                    Contains("diverged at step 6"));
  CHECK(digest(read_checkpoint(folder).variables) == first.digest);
}

TEST_CASE_METHOD(SmallJob, "small gains add up to min_delta") {
  std::vector<double> losses;
  const auto run = [&](const std::string& name, const std::string& settings) {
    return train(file, {.folder = scratch / name,
                        .epochs = 12,
                        .overrides = {"optimizer={learning_rate=0.0005}",
                                      "validation={holdout=100" + settings + "}"},
                        .on_step = [&](const TrainProgress& progress) {
                          if (progress.ends_epoch) losses.push_back(progress.validation.at("loss"));
                        }});
  };
  run("free", "");
  double largest_gain = 0;
  for (size_t i = 1; i < losses.size(); ++i)
    largest_gain = std::max(largest_gain, losses[i - 1] - losses[i]);
  const std::string just_above = std::to_string(1.01 * largest_gain);
  CHECK(run("patient", ", patience=4, min_delta=" + just_above).step > 5 * steps_per_epoch);
}

TEST_CASE_METHOD(SmallJob, "a job warns when it resumes on changed data") {
  train(file, {.folder = folder, .steps = 1});
  put_file(scratch / "train-labels", idx_bytes(Tensor{DType::uint8, {600}}));
  std::string warning;
  train(file, {.folder = folder, .steps = 2, .on_warning = [&](const std::string& text) {
                 warning = text;
               }});
  CHECK_THAT(warning, Contains("data has changed"));
}

}  // namespace
}  // namespace actorflow::test
