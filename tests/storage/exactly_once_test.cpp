// Workers that share nothing but a sum, over random files, pipelines and policies.
#include <barrier>
#include <future>
#include <random>

#include "tests/support/numbered_files.hpp"

namespace actorflow::test {
namespace {

constexpr int epochs = 2;

struct Case {
  explicit Case(unsigned seed) : random{seed} {}

  int up_to(int most) { return static_cast<int>(random() % most) + 1; }

  void write_files() {
    const int longest = up_to(3) == 1 ? 3 : 30;
    const bool is_even = up_to(3) == 1;
    for (int file = 0; file < files; ++file) {
      const int count = is_even ? longest : up_to(longest + 1) - 1;
      put_numbered_file(scratch / ("part-" + std::to_string(file)), format, records, count);
      records += count;
    }
  }

  bool is_possible() const {
    if (policy == ShardPolicy::file) return files >= workers;
    return policy != ShardPolicy::range || format != Format::gzipped_tfrecord;
  }

  Dataset build() const {
    const Files all = scratch / "part-*";
    const auto read = [this](const Tensors& path) {
      return read_numbered(path[0].item<std::string>(), format);
    };
    const Dataset source = interleaves
                               ? list_files(all).shuffle(5).interleave(read, 3, 2)
                               : read_numbered(all, format, {.shuffle_files = shuffles_files});
    if (repeats_first) return source.repeat(epochs).shuffle(window).batch(batch).prefetch(2);
    return source.shuffle(window).prefetch(5).batch(batch).repeat(epochs);
  }

  std::mt19937 random;
  Scratch scratch;
  int workers = up_to(8);
  int devices = up_to(3);
  int files = up_to(12);
  int batch = up_to(20);
  int window = up_to(40);
  ShardPolicy policy = static_cast<ShardPolicy>(up_to(4) - 1);
  Format format = static_cast<Format>(up_to(3) - 1);
  bool interleaves = up_to(4) == 1;
  bool shuffles_files = up_to(2) == 1;
  bool repeats_first = up_to(2) == 1;
  int64_t records = 0;
};

struct StepSeen {
  int64_t epoch = 0;
  /// For each device.
  std::vector<Numbers> numbers;
  std::vector<double> weights;

  bool operator==(const StepSeen&) const = default;
};

struct WorkerRun {
  std::vector<StepSeen> steps;
  /// Before each step, and after the last.
  std::vector<InputPosition> positions;
};

/// An all-reduce among threads.
class Sum {
 public:
  explicit Sum(int workers)
      : turn_{workers, [this]() noexcept { total_ = partial_.exchange(0); }} {}

  int64_t operator()(int64_t own) {
    partial_ += own;
    turn_.arrive_and_wait();
    return total_;
  }
  void leave() { turn_.arrive_and_drop(); }

 private:
  std::atomic<int64_t> partial_{0};
  int64_t total_ = 0;
  std::barrier<std::function<void()>> turn_;
};

WorkerRun run_worker(const Case& c, int worker, const InputPosition& position, Sum& sum) {
  const std::shared_ptr<void> leaves{nullptr, [&](void*) { sum.leave(); }};
  // Each has its own seed, and builds its own pipeline.
  WorkerIterator iterator =
      distribute_dataset(c.build(), {c.workers, c.devices, c.policy})
          .iterator({{100U + worker, 1 + worker % 2, position}, {worker}, std::ref(sum)});
  WorkerRun run{{}, {iterator.position()}};
  while (const auto batches = iterator.next()) {
    StepSeen& step = run.steps.emplace_back(StepSeen{iterator.epoch()});
    for (const DeviceBatch& batch : *batches) {
      step.numbers.push_back(numbers_in(batch.values));
      step.weights.push_back(batch.weight);
    }
    run.positions.push_back(iterator.position());
  }
  return run;
}

std::vector<WorkerRun> run_workers(const Case& c, const InputPosition& position = {}) {
  Sum sum{c.workers};
  std::vector<std::future<WorkerRun>> futures(c.workers);
  for (int worker = 0; worker < c.workers; ++worker)
    futures[worker] = std::async(std::launch::async,
                                 [&, worker] { return run_worker(c, worker, position, sum); });
  std::vector<WorkerRun> runs(c.workers);
  for (int worker = 0; worker < c.workers; ++worker) runs[worker] = futures[worker].get();
  return runs;
}

void check_steps(const Case& c, const std::vector<WorkerRun>& runs) {
  for (const WorkerRun& run : runs) REQUIRE(run.steps.size() == runs[0].steps.size());
  std::array<Numbers, epochs> seen;
  for (size_t step = 0; step < runs[0].steps.size(); ++step) {
    const int64_t epoch = runs[0].steps[step].epoch;
    Numbers batch;
    double weighted_mean = 0;
    for (const WorkerRun& run : runs) {
      const auto& [own_epoch, numbers, weights] = run.steps[step];
      REQUIRE((own_epoch == epoch && std::ssize(numbers) == c.devices));
      for (int device = 0; device < c.devices; ++device) {
        for (const int64_t number : numbers[device]) {
          batch.push_back(number);
          weighted_mean += weights[device] * static_cast<double>(number) /
                           static_cast<double>(numbers[device].size());
        }
      }
    }
    REQUIRE((!batch.empty() && std::ssize(batch) <= c.batch));
    const double mean =
        std::accumulate(batch.begin(), batch.end(), 0.0) / static_cast<double>(batch.size());
    REQUIRE(weighted_mean == Approx(mean));
    seen.at(epoch).insert(seen[epoch].end(), batch.begin(), batch.end());
  }
  for (const Numbers& numbers : seen) REQUIRE(sorted(numbers) == numbers_below(c.records));
}

void check_restore(const Case& c, const std::vector<WorkerRun>& runs, size_t step) {
  INFO("restored at step " << step);
  InputPosition position;
  for (const WorkerRun& run : runs)
    position.insert(position.begin(), run.positions[step].begin(), run.positions[step].end());
  const std::vector<WorkerRun> restored = run_workers(c, position);
  for (int worker = 0; worker < c.workers; ++worker) {
    const std::vector<StepSeen>& steps = runs[worker].steps;
    REQUIRE(restored[worker].steps == std::vector(steps.begin() + step, steps.end()));
  }
}

TEST_CASE("every record comes once an epoch, and any step can be restored", "[sharding]") {
  std::map<ShardPolicy, int> possible;
  for (unsigned seed = 0; seed < 120; ++seed) {
    INFO("seed " << seed);
    Case c{seed};
    c.write_files();
    if (!c.is_possible()) {
      CHECK_THAT(error_of([&] { run_workers(c); }).what(), Contains("sharding"));
      continue;
    }
    ++possible[c.policy];
    const std::vector<WorkerRun> runs = run_workers(c);
    check_steps(c, runs);
    const size_t steps = runs[0].steps.size();
    // Every step of a short run, and some of a long one.
    const size_t stride = steps <= 12 ? 1 : steps / 4;
    for (size_t step = c.random() % stride; step <= steps; step += stride)
      check_restore(c, runs, step);
  }
  REQUIRE(possible.size() == 4);
  for (const auto& counted : possible) CHECK(counted.second >= 10);
}

}  // namespace
}  // namespace actorflow::test
