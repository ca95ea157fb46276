// The plain classes inside the actors, with no actor system.
#include <rapidcheck.h>

#include "actors/state/lane_scheduler.hpp"
#include "actors/state/lease_table.hpp"
#include "actors/state/shuffle_buffer.hpp"
#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

/// Writes its letter to a log when it is granted, and its capital when it is withdrawn.
struct Logger final : Applicant {
  Logger(char letter, std::string& log) : letter{letter}, log{log} {}
  bool is_cancelled() const override { return cancelled; }
  void granted() override { log += letter; }
  void withdrawn() override { log += static_cast<char>(std::toupper(letter)); }

  char letter;
  std::string& log;
  bool cancelled = false;
};

struct Applicants {
  std::string log;
  Logger a{'a', log};
  Logger b{'b', log};
  Logger c{'c', log};
  Logger d{'d', log};
};

TEST_CASE_METHOD(Applicants, "readers join a standing lease until a writer asks") {
  LeaseTable table;
  StandingLease& standing = *table.standing();
  CHECK_FALSE(standing.join());
  table.handle({&a, false});
  table.handle(LeaseTable::Release{});
  REQUIRE(standing.join());
  CHECK_FALSE(standing.leave());
  REQUIRE(standing.join());
  REQUIRE(standing.join());

  table.handle({&b, true});
  table.handle({&c, false});
  CHECK_FALSE(standing.join());
  CHECK_FALSE(standing.leave());
  CHECK(log == "a");
  CHECK(standing.leave());
  table.handle(LeaseTable::Release{});
  CHECK(log == "ab");
  CHECK_FALSE(standing.join());
  table.handle(LeaseTable::Release{});
  table.handle({&d, false});
  CHECK(log == "abcd");
  CHECK(standing.join());
}

TEST_CASE_METHOD(Applicants, "readers share a lease, and none passes a waiting writer") {
  LeaseTable table;
  table.handle({&a, false});
  table.handle({&b, false});
  table.handle({&c, true});
  table.handle({&d, false});
  CHECK(log == "ab");
  SECTION("the writer has its turn") {
    table.handle(LeaseTable::Release{});
    table.handle(LeaseTable::Release{});
    CHECK(log == "abc");
    table.handle(LeaseTable::Release{});
    CHECK(log == "abcd");
  }
  SECTION("the writer is cancelled") {
    c.cancelled = true;
    table.handle(Sweep{});
    CHECK(log == "abCd");
  }
}

TEST_CASE_METHOD(Applicants, "predictions go before training, but do not starve it") {
  LaneScheduler lanes{2};
  lanes.handle({&a, 2, false});
  lanes.handle({&b, 2, false});
  for (int i = 0; i < 100; ++i) lanes.handle({&c, 2, true});
  lanes.handle({&d, 0, false});
  CHECK(log == "ad");
  for (int i = 0; i <= LaneScheduler::most_overtakes; ++i) lanes.handle(LaneScheduler::Finished{2});
  CHECK(log == "ad" + std::string(LaneScheduler::most_overtakes, 'c') + "b");
}

TEST_CASE("a shuffle's order depends on neither timing nor undone draws") {
  CHECK(rc::check([](const std::vector<uint8_t>& actions, uint64_t key) {
    const ShuffleRule rule{*rc::gen::inRange(0, 9), *rc::gen::inRange(1, 20), {key}};
    const int64_t total = 3 * rule.window;
    ShuffleBuffer<int64_t> filled_first{rule};
    std::vector<int64_t> expected;
    for (int64_t i = 0; i < total; ++i) filled_first.push(i);
    while (filled_first.size() > 0) expected.push_back(filled_first.draw().element);
    for (int64_t i = 0; i < total; ++i) RC_ASSERT(expected[i] / rule.window == i / rule.window);

    ShuffleBuffer<int64_t> buffer{rule};
    std::vector<ShuffleBuffer<int64_t>::Draw> draws;
    int64_t pushed = 0;
    for (const uint8_t action : actions) {
      if (action % 5 < 2 && pushed < total) buffer.push(pushed++);
      if (action % 5 >= 3 && buffer.can_draw()) draws.push_back(buffer.draw());
      if (action % 5 != 2 || draws.empty()) continue;
      buffer.undo(draws.back());
      draws.pop_back();
    }
    while (pushed < total) buffer.push(pushed++);
    while (buffer.size() > 0) draws.push_back(buffer.draw());
    for (int64_t i = 0; i < total; ++i) RC_ASSERT(draws[i].element == expected[i]);
  }));
}

TEST_CASE_METHOD(Applicants, "a prediction passes waiting training steps, but no assignment") {
  const bool trains = GENERATE(true, false);
  LeaseTable table;
  table.handle({&a, true, true});
  table.handle({&b, true, trains});
  table.handle({&c, false});
  table.handle(LeaseTable::Release{});
  table.handle({&d, false});
  table.handle(LeaseTable::Release{});
  CHECK(log == (trains ? "acb" : "abcd"));
}

}  // namespace
}  // namespace actorflow::test
