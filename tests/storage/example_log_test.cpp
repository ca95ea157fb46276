#include "storage/example_log.hpp"

#include <numeric>

#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

using Outcome = ExampleLog::Outcome;
using Ids = std::vector<int64_t>;

Outcome append(ExampleLog& log, const Ids& ids, const std::string& key = {},
               std::chrono::hours time = 1000h) {
  const Tensor texts{DType::string, {std::ssize(ids), 2}};
  const std::array entries{ExampleLog::Entry::of({{"id", Tensor::of(ids)}, {"", texts}}, key,
                                                 ids.size() + (ids.empty() ? 0 : ids[0]))};
  return log.append(entries, ExampleLog::Time{time}).at(0);
}

Ids ids_in(const ExampleLog& log, int64_t first, int64_t most) {
  Ids ids;
  for (const NamedTensors& piece : log.read(first, most)) {
    for (const int64_t id : piece.at("id").values<int64_t>()) ids.push_back(id);
  }
  return ids;
}

TEST_CASE("a log of examples reads from any place, and keeps its numbers when trimmed") {
  const Scratch scratch;
  {
    ExampleLog log{scratch / "log"};
    for (const Ids& ids : {Ids{0, 1, 2}, Ids{}, Ids{3}, Ids{4, 5, 6}}) append(log, ids);
    CHECK(ids_in(log, 1, 4) == Ids{1, 2, 3, 4});
    CHECK(ids_in(log, 5, 9) == Ids{5, 6});
    CHECK_THROWS_WITH(ExampleLog{scratch / "log"}, Contains("in use"));
    log.trim(5);
    CHECK(log.begin() == 4);
    CHECK_THROWS_WITH(log.read(3, 1), Contains("lacks example 3"));
  }
  ExampleLog log{scratch / "log"};
  CHECK(ids_in(log, log.begin(), 9) == Ids{4, 5, 6});
  log.trim(7);
  append(log, {7});
  CHECK(ids_in(log, 7, 9) == Ids{7});
}

TEST_CASE("a large entry is read and trimmed in pieces") {
  const Scratch scratch;
  ExampleLog log{scratch / "log"};
  Ids ids(1000);
  std::iota(ids.begin(), ids.end(), 0);
  append(log, ids);
  log.trim(600);
  CHECK(log.begin() == 2 * ExampleLog::rows_in_piece);
  CHECK(ids_in(log, 600, 1000) == Ids(ids.begin() + 600, ids.end()));
}

TEST_CASE("a log knows a key for at least a day, and not for three") {
  const Scratch scratch;
  ExampleLog log{scratch / "log"};
  CHECK(append(log, {1}, "k", 47h) == Outcome::appended);
  log.trim(1);
  CHECK(append(log, {1}, "k", 47h + idempotency_window) == Outcome::repeated);
  CHECK(append(log, {2}, "k", 47h + idempotency_window) == Outcome::conflicting);
  CHECK(log.end() == 1);
  CHECK(append(log, {1}, "k", 47h + 3 * idempotency_window) == Outcome::appended);

  const auto twice = ExampleLog::Entry::of({{"id", Tensor::of<int64_t>({5})}}, "same sync");
  CHECK(log.append(std::array{twice, twice}, ExampleLog::Time{200h}) ==
        std::vector{Outcome::appended, Outcome::repeated});
}

TEST_CASE("damage in the middle of a log is an error, and a torn end is not") {
  const Scratch scratch;
  {
    ExampleLog log{scratch / "log"};
    for (int64_t id = 0; id < 50; ++id) append(log, {id});
  }
  std::filesystem::copy(scratch / "log", scratch / "torn");
  for (const auto& file : std::filesystem::directory_iterator{scratch / "log"}) {
    if (file.path().extension() != ".log") continue;
    flip_byte(file, file.file_size() / 2);
    std::filesystem::resize_file(scratch / "torn" / file.path().filename(), file.file_size() - 3);
  }
  CHECK(error_of([&] { ExampleLog{scratch / "log"}; }).code() == ErrorCode::data_loss);
  CHECK(ExampleLog{scratch / "torn"}.end() == 49);
}

}  // namespace
}  // namespace actorflow::test
