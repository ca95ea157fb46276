#include <list>
#include <random>
#include <set>

#include "ops/families/updates.hpp"
#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

using Texts = std::vector<std::string>;

/// Counts how often it is given each string.
struct Tally {
  explicit Tally(GrowingTableOptions options, const SessionOptions& session_options = {})
      : table{graph, "tally", completed(options)}, session{graph, session_options} {}

  static GrowingTableOptions completed(GrowingTableOptions options) {
    options.key_dtype = DType::string;
    options.units = std::max<int64_t>(options.units, 1);
    options.trainable = false;
    return options;
  }

  void count(const Texts& texts) {
    Tensor ones{DType::float32, {std::ssize(texts), values.shape()[1]}};
    std::ranges::fill(ones.mutable_values<float>(), 1.0F);
    session.run({{keys, Tensor::of(texts)}, {values, ones}}, {}, {add});
  }
  std::vector<float> counts(const Texts& texts) {
    return session.run({{keys, Tensor::of(texts)}}, {found})[0].to_vector<float>();
  }
  Texts held() { return session.run({}, {all})[0].to_vector<std::string>(); }
  size_t bytes() {
    size_t total = 0;
    for (const auto& named : session.snapshot().variables) total += named.second.byte_size();
    return total;
  }

  Graph graph;
  GrowingTable table;
  Output keys = graph.placeholder<std::string>("keys", {any});
  Output found = table.lookup(keys);
  Output values = graph.placeholder<float>("values", found.shape());
  Operation add = table.add(keys, values);
  Output all = table.keys();
  Session session;
};

Texts numbered(int first, int count) {
  Texts texts;
  for (int i = first; i < first + count; ++i) texts.push_back("key " + std::to_string(i));
  return texts;
}

/// The same rules, on standard containers.
struct ReferenceTable {
  struct Row {
    std::string key;
    float count;
    int64_t updated;
  };

  void count(const Texts& texts) {
    ++now;
    Texts distinct;
    for (const std::string& text : texts) {
      if (std::ranges::count(distinct, text) == 0) distinct.push_back(text);
    }
    const auto times = [&](const auto& key) {
      return static_cast<float>(std::ranges::count(texts, key));
    };
    Texts unknown;
    for (const std::string& key : distinct) {
      const auto row = std::ranges::find(rows, key, &Row::key);
      if (row == rows.end()) unknown.push_back(key);
      if (row == rows.end()) continue;
      rows.push_back({key, row->count + times(key), now});
      rows.erase(row);
    }
    while (options.max_age > 0 && !rows.empty() && now - rows.front().updated >= options.max_age)
      rows.pop_front();
    for (const std::string& key : unknown) {
      if (++seen[key] < options.admit_after) continue;
      seen.erase(key);
      if (options.max_keys > 0 && std::ssize(rows) == options.max_keys) {
        if (rows.front().updated == now) continue;
        rows.pop_front();
      }
      rows.push_back({key, times(key), now});
    }
  }

  GrowingTableOptions options;
  std::list<Row> rows{};
  std::map<std::string, int64_t> seen{};
  int64_t now = 0;
};

TEST_CASE("a growing table admits, counts and drops keys as a simple model of it does") {
  const GrowingTableOptions options{
      .admit_after = GENERATE(1, 3), .max_keys = GENERATE(0, 5, 100), .max_age = GENERATE(0, 4)};
  Tally tally{options};
  ReferenceTable reference{options};
  std::mt19937 random{7};
  for (int step = 0; step < 150; ++step) {
    Texts batch(random() % 30);
    for (std::string& key : batch) {
      const unsigned number = random() % (1 + random() % 300);
      key = std::string(number % 7 * 11, '\0') + (number == 0 ? "" : std::to_string(number));
    }
    tally.count(batch);
    reference.count(batch);
    Texts keys;
    std::vector<float> counts;
    for (const ReferenceTable::Row& row : reference.rows) {
      keys.push_back(row.key);
      counts.push_back(row.count);
    }
    REQUIRE(tally.held() == keys);
    REQUIRE(tally.counts(keys) == counts);
  }
  CHECK(tally.counts({"never seen"}) == std::vector<float>{0});
}

TEST_CASE("with eviction, an endless stream of new keys leaves a table's size flat") {
  Tally tally{GENERATE(GrowingTableOptions{.max_keys = 1000, .parts = 3},
                       GrowingTableOptions{.max_age = 10}, GrowingTableOptions{.admit_after = 2})};
  size_t warm = 0;
  for (int step = 0; step < 500; ++step) {
    tally.count(numbered(100 * step, 100));
    if (step == 50) warm = tally.bytes();
  }
  CHECK(tally.bytes() == warm);
  CHECK(tally.session.run({}, {tally.table.size()})[0].item<int64_t>() <= 1000);
}

TEST_CASE("a growing table trains as a fixed one does") {
  using Minimize = std::function<Operation(const Output&)>;
  const Minimize minimize = GENERATE(
      as<Minimize>{}, [](const Output& loss) { return Sgd{0.1}.minimize(loss); },
      [](const Output& loss) { return Adagrad{0.1}.minimize(loss); },
      [](const Output& loss) { return Ftrl{0.1}.minimize(loss); },
      [](const Output& loss) {
        return Adam{.learning_rate = 0.1, .clipping = {.global_norm = 0.5}}.minimize(loss);
      });
  const DType key_dtype = GENERATE(DType::int64, DType::string);
  const int64_t parts = GENERATE(1, 3);
  const auto trained = [&](bool grows) {
    Graph graph;
    const Output ids = graph.placeholder<int64_t>("ids", {any, 2});
    std::function<Output(const Output&)> look_up;
    if (grows) {
      look_up =
          [&,
           table = GrowingTable{graph, "t", {.key_dtype = key_dtype, .units = 3, .parts = parts}}](
              const Output& x) {
            return table.lookup(key_dtype == DType::string ? as_string(x) : x);
          };
    } else {
      look_up = [table = graph.variable("t", Tensor{DType::float32, {200, 3}})](const Output& x) {
        return gather_rows(table, x);
      };
    }
    const Output rows = look_up(ids);
    const Output targets = expand_dims(sin(cast(ids, DType::float32)), -1);
    const Operation train = minimize(mean(square(rows - targets)) + mean(look_up(ids + 1)));
    Session session{graph};
    for (unsigned step = 0; step < 30; ++step)
      session.run({{ids, random_tensor({16, 2}, step, 0, 198).cast(DType::int64)}}, {}, {train});
    return session.run({{ids, random_tensor({300, 2}, 99, 0, 198).cast(DType::int64)}}, {rows})[0];
  };
  const Tensor fixed = trained(false);
  CHECK(distance(trained(true), fixed) < 1e-5);
  CHECK(distance(fixed, Tensor{DType::float32, fixed.shape()}) > 1e-3);
}

TEST_CASE("a key that takes another's row starts afresh, optimizer slots included") {
  Graph graph;
  const GrowingTable table{graph, "t", {.units = 2, .initial_spread = 0.5, .max_keys = 1}};
  const Output key = graph.placeholder<int64_t>("key", {});
  const Output row = table.lookup(key);
  const Operation train = Adagrad{1.0}.minimize(sum(row));
  const auto after_training = [&](const std::vector<int64_t>& keys) {
    Session session{graph};
    for (const int64_t each : keys) session.run({{key, Tensor::scalar(each)}}, {}, {train});
    return session.run({{key, Tensor::scalar<int64_t>(INT64_MIN)}}, {row})[0];
  };
  CHECK(after_training({1, 1, 1, INT64_MIN}) == after_training({INT64_MIN}));
  CHECK(after_training({INT64_MIN, 1}) == after_training({}));
  CHECK(after_training({INT64_MIN}) != after_training({}));
  CHECK(after_training({}) != Tensor{DType::float32, {2}});
  CHECK_THROWS_WITH(Sgd{}.minimize(sum(row)), Contains("already has an optimizer"));
  CHECK_THROWS_WITH(table.lookup(graph.constant(1.5F)), Contains("keys are int64"));
}

TEST_CASE("a growing table is saved by its changed rows, and restored whole") {
  const Scratch scratch;
  const SessionOptions saving{.checkpoints = scratch / "run"};
  const GrowingTableOptions options{.units = 16, .max_keys = 50'000};
  Texts held;
  {
    Tally tally{options, saving};
    tally.count(numbered(0, 50'000));
    tally.session.save();
    tally.count(numbered(49'900, 200));
    tally.session.save();
    tally.count(numbered(0, 10));  // While that save runs.
    tally.session.wait_for_save();
    const auto files = table_files(saving.checkpoints);
    CHECK(std::filesystem::file_size(files.at(1)) < std::filesystem::file_size(files.at(0)) / 20);
    tally.session.save();
    held = tally.held();
  }
  Tally restored{options, saving};
  CHECK(restored.held() == held);
  CHECK(restored.counts({"key 49999"})[15] == 2);
  Tally warm{options, {.warm_start = WarmStart{saving.checkpoints}}};
  CHECK(warm.held() == held);
}

TEST_CASE("short of memory, a growing table takes its oldest rows") {
  Tally tally{{.units = 64}, {.runtime = Runtime{1, size_t{2} << 20}}};
  for (int step = 0; step < 400; ++step) tally.count(numbered(50 * step, 50));
  CHECK(tally.held().size() < 10'000);
  CHECK(tally.counts({"key 19999"})[0] == 1);
}

TEST_CASE("a growing table whose index was overwritten gives errors") {
  std::mt19937 random{3};
  int failures = 0;
  for (int round = 0; round < 60; ++round) {
    Tally tally{{.max_keys = 20}};
    tally.count(numbered(0, 20));
    const Variable index = tally.graph.variables().at(1 + round % 3);
    Tensor garbage = tally.session.run({}, {index})[0];
    for (int64_t& cell : garbage.mutable_values<int64_t>()) {
      if (random() % 4 == 0)
        cell = random() % 9 == 0 ? INT64_MAX : static_cast<int64_t>(random() % 24) - 2;
    }
    tally.session.run({}, {}, {assign(index, tally.graph.constant(garbage))});
    try {
      tally.count(numbered(10, 20));
      tally.held();
    } catch (const Error& error) {
      CHECK(error.code() == ErrorCode::data_loss);
      ++failures;
    }
  }
  CHECK(failures > 0);
}

TEST_CASE("a checked update that would overflow a weight or a slot changes nothing") {
  const int kind = GENERATE(0, 1, 2);
  Graph graph;
  const Output slope = graph.placeholder<float>("slope", {});
  const Output ids = graph.constant(Tensor::of<int64_t>({1, 1}));
  const auto fixed = [&] { return graph.variable("w", Tensor{DType::float32, {3000, 2}}); };
  const Output used = kind == 0   ? Output{fixed()}
                      : kind == 1 ? gather_rows(fixed(), ids)
                                  : GrowingTable{graph, "w", {.units = 2}}.lookup(ids);
  Targets step{Adam{}.minimize(sum(used * slope))};
  for (const Operation& check : finite_update_checks(step[0])) step.push_back(check);
  Session session{graph};
  session.run({{slope, Tensor::scalar(1.0F)}}, {}, step);
  const std::string before = digest(session.snapshot().variables);
  // The first is finite, but its square is not.
  for (const float bad : {1e30F, INFINITY, NAN}) {
    CHECK_THROWS_WITH(session.run({{slope, Tensor::scalar(bad)}}, {}, step),
                      Contains("would leave a NaN or an infinity"));
    CHECK(digest(session.snapshot().variables) == before);
  }
}

}  // namespace
}  // namespace actorflow::test
