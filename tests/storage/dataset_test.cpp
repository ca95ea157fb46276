// The stages of a pipeline, and its position.
#include <random>
#include <set>
#include <thread>

#include "tests/support/datasets.hpp"

namespace actorflow::test {
namespace {

const Components one_number{{"", {DType::int64, {}}}};

int64_t number_of(const Tensors& element) { return element[0].item<int64_t>(); }
Tensors element_of(int64_t number) { return {Tensor::scalar(number)}; }

/// Counts its calls in `calls`.
Dataset generated(int64_t count, const std::shared_ptr<std::atomic<int64_t>>& calls = {}) {
  return Dataset::from_generator(one_number, [=] {
    return [=, next = int64_t{0}]() mutable -> std::optional<Tensors> {
      if (next == count) return std::nullopt;
      if (calls) ++*calls;
      return element_of(next++);
    };
  });
}

/// Element n is n copies of n.
Dataset ragged(int64_t count) {
  return Dataset::range(count).map(
      [](const Tensors& e) { return Tensors{Tensor::of(Numbers(number_of(e), number_of(e)))}; },
      {{"list", {DType::int64, {any}}}});
}

TEST_CASE("each stage gives the elements that it should", "[dataset]") {
  const Dataset ten = Dataset::range(10);
  CHECK(drain(ten.take(3)) == Numbers{0, 1, 2});
  CHECK(drain(ten.skip(8)) == Numbers{8, 9});
  CHECK(drain(ten.skip(20)).empty());
  CHECK(drain(ten.shard(4, 1).batch(2)) == Numbers{1, 5, 9});
  CHECK(drain(ten.take(2).repeat(3)) == Numbers{0, 1, 0, 1, 0, 1});
  CHECK(drain(ten.repeat(0)).empty());
  CHECK(drain(ten.take(0).repeat()).empty());
  CHECK(drain(ten.batch(4, {.drop_remainder = true})) == numbers_below(8));
  CHECK(drain(generated(3).prefetch(1)) == Numbers{0, 1, 2});
  CHECK(drain(ten.filter([](const Tensors& e) { return number_of(e) % 3 == 0; })) ==
        Numbers{0, 3, 6, 9});

  const auto copies = [](const Tensors& e) {
    return Dataset::from_tensors({Tensor::of(Numbers(number_of(e), number_of(e)))});
  };
  CHECK(drain(Dataset::range(5).skip(1).interleave(copies, 2, 2)) ==
        Numbers{1, 2, 2, 3, 3, 3, 4, 4, 4, 4});
  CHECK(drain(Dataset::range(5).skip(2).interleave(copies, 2)) ==
        Numbers{2, 3, 2, 3, 3, 4, 4, 4, 4});

  const Dataset named = Dataset::from_tensors({Tensor::of<std::string>({"a", "b"})}, {"name"});
  const Dataset pairs = Dataset::zip({Dataset::range(2), named}).batch(5);
  CHECK(pairs.iterator().next()->at(pairs.index_of("name")) == Tensor::of<std::string>({"a", "b"}));
  CHECK(pairs.components()[1].type == TensorType{DType::string, {any}});
}

TEST_CASE("padded_batch fills elements up, and batch refuses to", "[dataset]") {
  CHECK(drain(ragged(3).padded_batch(3)) == Numbers{0, 0, 1, 0, 2, 2});
  CHECK(drain(ragged(3).padded_batch(3, element_of(-1))) == Numbers{-1, -1, 1, -1, 2, 2});
  CHECK_THAT(error_of([] { drain(ragged(3).batch(3)); }).what(),
             Contains("\"list\"") && Contains("use padded_batch"));
}

TEST_CASE("a shuffle mixes each window, by the seed and the epoch", "[dataset]") {
  const Dataset shuffled = Dataset::range(100).shuffle(40);
  const Numbers order = drain(shuffled, {.seed = 1});
  CHECK(sorted(order) == numbers_below(100));
  CHECK(sorted({order.begin(), order.begin() + 40}) == numbers_below(40));
  CHECK(order != numbers_below(100));
  CHECK(drain(shuffled.batch(7), {.seed = 1}) == order);
  CHECK(drain(shuffled, {.seed = 2}) != order);

  const auto repeats_itself = [](const Dataset& epoch) {
    const Numbers two = drain(epoch.repeat(2));
    return std::equal(two.begin(), two.begin() + 100, two.begin() + 100);
  };
  CHECK(!repeats_itself(shuffled));
  CHECK(repeats_itself(Dataset::range(100).shuffle(40, {.each_epoch = false})));
  const Dataset hundred = Dataset::range(100);
  CHECK(drain(hundred.shuffle(40, {.seed = 1}), {.seed = 9}) ==
        drain(hundred.prefetch().shuffle(40, {.seed = 1})));
  const Tensors both = Dataset::zip({shuffled, shuffled}).batch(100).iterator().next().value();
  CHECK(both[0] != both[1]);
}

TEST_CASE("map runs on several threads, and keeps the order", "[dataset]") {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  const Dataset doubled = Dataset::range(600).map([&](const Tensors& e) {
    std::this_thread::sleep_for(std::chrono::microseconds{number_of(e) * 37 % 200});
    const std::lock_guard lock{mutex};
    threads.insert(std::this_thread::get_id());
    return e;
  });
  CHECK(drain(doubled, {.threads = 1}) == numbers_below(600));
  CHECK(threads.size() == 1);
  CHECK(drain(doubled, {.threads = 4}) == numbers_below(600));
  CHECK(threads.size() > 1);
  CHECK(threads.size() <= 4);
}

TEST_CASE("an error comes in its turn, and the position stays before it", "[dataset]") {
  std::atomic<bool> is_broken{true};
  const Dataset dataset = Dataset::range(200)
                              .map([&](const Tensors& e) {
                                if (is_broken && number_of(e) == 70) throw std::runtime_error{"no"};
                                return e;
                              })
                              .batch(10)
                              .prefetch(8);
  DatasetIterator iterator = dataset.iterator({.threads = 3});
  for (int i = 0; i < 7; ++i) CHECK(numbers_in(*iterator.next())[0] == 10 * i);
  CHECK_THAT(error_of([&] { iterator.next(); }).what(), Contains("map: no"));
  CHECK_THAT(error_of([&] { iterator.next(); }).what(), Contains("map: no"));
  is_broken = false;
  CHECK(drain(dataset, {.position = iterator.position()}) == drain(Dataset::range(200).skip(70)));
}

TEST_CASE("zip gives what its datasets have in common before it fails", "[dataset]") {
  const Dataset hundred = Dataset::range(100);
  DatasetIterator iterator =
      Dataset::zip({hundred, hundred.take(90), hundred}).prefetch(999).iterator();
  for (int i = 0; i < 90; ++i) REQUIRE(iterator.next()->at(2).item<int64_t>() == i);
  CHECK_THAT(error_of([&] { iterator.next(); }).what(), Contains("dataset 1 has fewer"));
}

TEST_CASE("a position is refused where another size would lose or repeat elements", "[dataset]") {
  using Build = Dataset (*)(int64_t);
  const std::array<Build, 4> pipelines{
      [](int64_t n) { return Dataset::range(99).batch(n).cache(); },
      [](int64_t n) { return Dataset::range(99).batch(n).shuffle(9); },
      [](int64_t n) { return Dataset::range(99).batch(n).shard(2, 0); },
      [](int64_t n) { return Dataset::range(99).take(n).shuffle(99); }};
  for (const Build build : pipelines) {
    DatasetIterator iterator = build(4).iterator();
    iterator.next();
    CHECK(error_of([&] { build(8).iterator({.position = iterator.position()}); }).code() ==
          ErrorCode::failed_precondition);
  }
}

TEST_CASE("a cache reads its input once, also beyond its memory", "[dataset]") {
  const Scratch scratch;
  const size_t memory = GENERATE(0, 3000, 1 << 20);
  const auto calls = std::make_shared<std::atomic<int64_t>>(0);
  const auto describe = [](const Tensors& e) {
    return Tensors{Tensor::scalar(std::to_string(number_of(e))),
                   Tensor{DType::float32, {number_of(e) % 3}}};
  };
  const Dataset cached =
      generated(100, calls)
          .map(describe, {{"", {DType::string, {}}}, {"", {DType::float32, {any}}}})
          .cache({memory, scratch / ""});
  CHECK(drain(cached.take(5)) == numbers_below(5));
  *calls = 0;
  CHECK(drain(cached.repeat(3).padded_batch(7)) == drain(Dataset::range(100).repeat(3)));
  CHECK(*calls == 100);
  CHECK(drain(Dataset::range(9).cache({memory, scratch / ""}).repeat(2).batch(4)) ==
        drain(Dataset::range(9).repeat(2)));
  CHECK(std::filesystem::is_empty(scratch / ""));
}

Dataset with_random_stage(const Dataset& dataset, std::mt19937& random) {
  const auto up_to = [&](int most) { return static_cast<int64_t>(random() % most) + 1; };
  const int64_t n = up_to(5);
  switch (random() % 11) {
    case 0:
      return dataset.map([](const Tensors& e) { return element_of(number_of(e) + 1); });
    case 1:
      return dataset.filter([n](const Tensors& e) { return number_of(e) % (n + 1) != 1; });
    case 2:
      return dataset.shuffle(up_to(60));
    case 3:
      return dataset.repeat(up_to(2));
    case 4:
      return dataset.take(up_to(200));
    case 5:
      return dataset.skip(n);
    case 6:
      return dataset.shard(n, up_to(static_cast<int>(n)) - 1);
    case 7:
      return dataset.cache();
    case 8:
      return dataset.prefetch(up_to(20));
    case 9:
      return Dataset::zip({dataset, dataset})
          .map([](const Tensors& e) { return Tensors{e[1]}; }, one_number);
    default:
      if (drain(dataset).empty()) return dataset;
      return dataset.interleave(
          [](const Tensors& e) { return Dataset::range(number_of(e) % 4).shuffle(3); }, n,
          up_to(3));
  }
}

TEST_CASE("any pipeline goes on from any position as it would have", "[dataset]") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    INFO("seed " << seed);
    // Built anew for each restore, as in a new process.
    const auto build = [seed] {
      std::mt19937 random{seed};
      Dataset dataset = seed % 3 == 0 ? generated(90) : Dataset::range(90);
      for (unsigned stage = 0; stage < 2 + seed % 4; ++stage)
        dataset = with_random_stage(dataset, random);
      return seed % 2 == 0 ? dataset : dataset.batch(1 + seed % 7).prefetch(2);
    };
    const Numbers whole = drain(build(), {.seed = seed, .threads = 1});
    // Each element is read by an iterator that was restored from the one before.
    const Dataset dataset = build();
    Numbers pieced;
    InputPosition position;
    for (size_t turn = 0; pieced.size() <= whole.size(); ++turn) {
      DatasetIterator iterator = (turn % 16 == 0 ? build() : dataset)
                                     .iterator({seed, 1 + static_cast<int>(turn % 2), position});
      std::optional<Tensors> element;
      for (size_t i = 0; i <= turn % 5 && (element = iterator.next()); ++i) {
        for (const int64_t number : numbers_in(*element)) pieced.push_back(number);
      }
      if (!element) break;
      position = iterator.position();
    }
    REQUIRE(pieced == whole);
  }
}

TEST_CASE("a position is small, seeks, and is refused by another pipeline", "[dataset]") {
  const auto build = [](int64_t window, int64_t batch) {
    return Dataset::range(1'000'000).shuffle(window).batch(batch).repeat().prefetch(2);
  };
  DatasetIterator iterator = build(1000, 50'100).iterator({.seed = 4});
  for (int i = 0; i < 25; ++i) iterator.next();
  const InputPosition position = iterator.position();
  CHECK(position.size() <= 10);

  DatasetIterator smaller = build(1000, 10).iterator({.seed = 4, .position = position});
  const Numbers next = numbers_in(*iterator.next());
  CHECK(numbers_in(*smaller.next()) == Numbers(next.begin(), next.begin() + 10));
  CHECK(smaller.stats().records == 1000);

  InputPosition damaged = position;
  ++damaged.back();
  for (const IteratorOptions& options :
       {IteratorOptions{5, 0, position}, IteratorOptions{4, 0, damaged},
        IteratorOptions{4, 0, {7}}}) {
    CHECK(error_of([&] { build(1000, 10).iterator(options); }).code() ==
          ErrorCode::failed_precondition);
  }
  CHECK_THAT(error_of([&] {
               build(999, 10).iterator({4, 0, position});
             }).what(),
             Contains("another pipeline"));
}

TEST_CASE("a pipeline that never gives an element can be stopped, and leaves no thread",
          "[dataset]") {
  std::thread{[] {}}.join();  // A sanitizer starts a thread of its own with the first.
  const size_t threads = thread_count();
  const Dataset endless =
      Dataset::range(5).repeat().filter([](const Tensors&) { return false; }).prefetch();
  { const DatasetIterator dropped = endless.iterator({.threads = 3}); }
  std::stop_source stop;
  {
    DatasetIterator iterator = endless.iterator({.threads = 3, .stop = stop.get_token()});
    const std::jthread stopper{[&] { stop.request_stop(); }};
    CHECK(error_of([&] { iterator.next(); }).code() == ErrorCode::cancelled);
  }
  CHECK(eventually([&] { return thread_count() <= threads; }));

  const std::stop_source later;
  DatasetIterator buffered = Dataset::range(9).shuffle(9).iterator({.stop = later.get_token()});
  buffered.next();
  later.request_stop();
  CHECK(error_of([&] { buffered.next(); }).code() == ErrorCode::cancelled);
}

TEST_CASE("a wrong use of a dataset gets a message", "[dataset]") {
  const Dataset ten = Dataset::range(10);
  const auto message = [](const std::function<Dataset()>& make) {
    return std::string{error_of([&] { drain(make()); }).what()};
  };
  CHECK_THAT(message([&] { return ten.batch(0); }), Contains("at least 1"));
  CHECK_THAT(message([&] { return ten.shard(2, 2); }), Contains("no shard 2 of 2"));
  CHECK_THAT(message([&] { return ten.repeat(-2); }), Contains("cannot repeat"));
  CHECK_THAT(message([&] { return Dataset::zip({ten, ten.take(4)}); }), Contains("fewer"));
  CHECK_THAT(message([&] { return Dataset::zip({ten.take(4), ten}); }), Contains("more"));
  CHECK_THAT(message([&] { return ten.padded_batch(2, {Tensor::scalar(1.0F)}); }),
             Contains("must be a int64 scalar"));
  CHECK_THAT(message([] { return Dataset::from_tensors({Tensor::scalar(1)}); }),
             Contains("no rows"));
  CHECK_THAT(
      message([&] { return ten.map([](const Tensors&) { return Tensors{Tensor::scalar(1.5)}; }); }),
      Contains("gave float64 [] for component 0, which was declared as int64 []"));
  CHECK(error_of([&] { ten.index_of("age"); }).code() == ErrorCode::not_found);
}

}  // namespace
}  // namespace actorflow::test
