// What a checkpoint of a large embedding table costs while training goes on.
//
//   actorflow-bench-checkpoint NEW_FOLDER [MEGABYTES]
#include <fmt/format.h>

#include <fstream>
#include <random>

#include <actorflow/actorflow.hpp>

namespace {

using namespace actorflow;
using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr int64_t units = 16;
constexpr int64_t batch = 1024;

/// The number after `name` in a file of /proc.
double figure(const char* file, const std::string& name) {
  std::ifstream words{file};
  std::string word;
  while (words >> word && word != name) continue;
  double number = 0;
  words >> number;
  return number;
}

double peak_megabytes() { return figure("/proc/self/status", "VmHWM:") / 1024; }
double megabytes_written() { return figure("/proc/self/io", "wchar:") / (1 << 20); }

class Training {
 public:
  Training(const std::filesystem::path& folder, int64_t rows)
      : embedding_{.vocabulary = rows, .units = units},
        train_{Sgd{.learning_rate = 0.01}.minimize(l2_loss(embedding_(ids_)))},
        session_{graph_, {.checkpoints = folder, .runtime = Runtime{1}}},
        any_row_{0, rows - 1} {}

  /// Returns the longest of them.
  Milliseconds steps(int64_t count) {
    Milliseconds longest{};
    for (int64_t i = 0; i < count; ++i) {
      const auto start = Clock::now();
      Tensor ids = Tensor::uninitialized(DType::int64, {batch});
      for (int64_t& id : ids.mutable_values<int64_t>()) id = any_row_(random_);
      session_.run({{ids_, ids}}, {}, {train_});
      longest = std::max<Milliseconds>(longest, Clock::now() - start);
    }
    return longest;
  }

  /// Returns the megabytes that it wrote.
  double save_while_training(const char* name, double full_megabytes, double usual_peak) {
    const double written_before = megabytes_written();
    const auto start = Clock::now();
    session_.save({.require_finite = true});
    const Milliseconds cut = Clock::now() - start;
    auto saved = std::async(std::launch::async, [this] { session_.wait_for_save(); });
    Milliseconds longest{};
    int64_t count = 0;
    for (; saved.wait_for(std::chrono::seconds{0}) != std::future_status::ready; ++count)
      longest = std::max(longest, steps(1));
    saved.get();
    const double written = megabytes_written() - written_before;
    fmt::print("{:<12} {:>10.1f} {:>8.2f} {:>8.2f} {:>8} {:>8.1f} {:>16.1f} {:>14.2f}\n", name,
               written, 100 * written / (full_megabytes > 0 ? full_megabytes : written),
               Milliseconds{Clock::now() - start}.count() / 1000, count, cut.count(),
               longest.count(), 100 * (peak_megabytes() / usual_peak - 1));
    return written;
  }

  /// So that the next save has only what changes from now on.
  void save_at_rest() {
    session_.save();
    session_.wait_for_save();
  }

 private:
  Graph graph_;
  Output ids_ = graph_.placeholder<int64_t>("ids", {batch});
  nn::Embedding embedding_;
  Operation train_;
  Session session_;
  std::mt19937_64 random_{1};
  std::uniform_int_distribution<int64_t> any_row_;
};

void measure(const std::filesystem::path& folder, int64_t megabytes) {
  const int64_t rows = (megabytes << 20) / (units * 4);
  Training training{folder, rows};
  training.steps(100);
  const Milliseconds usual_longest = training.steps(10'000);
  // Initialising the table may have needed more than training does.
  std::ofstream{"/proc/self/clear_refs"} << "5";
  const double usual_peak = peak_megabytes();
  fmt::print("{} rows; with no save, {:.0f} MB of memory and a longest step of {:.1f} ms\n", rows,
             usual_peak, usual_longest.count());
  fmt::print("{:<12} {:>10} {:>8} {:>8} {:>8} {:>8} {:>16} {:>14}\n", "save", "MB written",
             "% full", "seconds", "steps", "cut ms", "longest step ms", "% more memory");
  const double full = training.save_while_training("first", 0, usual_peak);
  for (int round = 0; round < 3; ++round) {
    training.save_at_rest();
    training.steps(rows / 100 / batch + 1);
    std::ofstream{"/proc/self/clear_refs"} << "5";
    training.save_while_training("1% changed", full, usual_peak);
  }
}

}  // namespace

int main(int count, char** arguments) try {
  const int64_t megabytes = count > 2 ? std::stoll(arguments[2]) : 2048;
  if (count < 2 || count > 3 || megabytes < 1 || std::filesystem::exists(arguments[1])) {
    fmt::print(stderr, "usage: actorflow-bench-checkpoint NEW_FOLDER [MEGABYTES]\n");
    return 2;
  }
  measure(arguments[1], megabytes);
  std::filesystem::remove_all(arguments[1]);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
