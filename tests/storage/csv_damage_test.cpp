#include <random>

#include "storage/tables/csv_syntax.hpp"
#include "storage/text/text_file.hpp"
#include "tests/storage/table_support.hpp"

namespace actorflow::test {
namespace {

using namespace std::string_literals;

const TableOptions skipping{.read = {.skip_damaged = true}};

TEST_CASE("a damaged row is named by line and column, or skipped", "[tables]") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"3,c", "line 5, column 3 \"z\": the row has 2 fields, but the table has 3"},
      {"3,c,d,4", "line 5, column 4: the row has 4 fields"},
      {"3,\"c,4", "line 5, column 2 \"y\": the quote"},
      {"3,\"c,\"d\"", "line 5, column 2 \"y\": the quote"},
      {"3,c\0,4"s, "line 5, column 2 \"y\": it holds a NUL"},
      {"x,y,z", "line 5: it repeats the header"},
      {"3," + std::string(300, 'c') + ",4", "line 5: the record is longer than the limit"},
  };
  for (const auto& [row, message] : cases) {
    const std::string text = "x,y,z\n1,\"a\nb\",2\n\n" + row + "\n5,\"e\",6\n7,f,8\n";
    const TableText strict{text, {.read = {.max_record_bytes = 100}}};
    CHECK_THROWS_WITH(strict.survey(), Contains("t.csv, " + message));
    CHECK_THROWS_WITH(strict.rows({{"x"}}), Contains("t.csv, " + message));
    const TableText lenient{text, {.read = {.skip_damaged = true, .max_record_bytes = 100}}};
    CHECK(lenient.survey().skipped == 1);
    CHECK(lenient.rows() == Texts{"1|a\nb|2", "5|e|6", "7|f|8"});
  }
}

TEST_CASE("a header is not taken for a title because the rows disagree with it", "[tables]") {
  CHECK_THROWS_WITH(TableText{"a,b\n1,5,2,5\n3,5,4,5\n"}.survey(),
                    Contains("line 2, column 3: the row has 4 fields"));
  CHECK_THROWS_WITH(TableText{"a,b,c\n1,2\n3,4\n"}.survey(), Contains("line 2, column 3"));
  CHECK_THROWS_WITH(TableText{"a,\"b\n1,2\n3,4\n"}.survey(), Contains("line 1, column 2"));
}

TEST_CASE("a last row of totals is not data", "[tables]") {
  const std::string text = "firm,sales\nShell,1\nBP,2\n";
  CHECK_THROWS_WITH(TableText{text + "TOTAL,3\r\n"}.survey(),
                    Contains("line 4") && Contains("totals"));
  CHECK(TableText{text + "Total,3\nEni,4\nTotal,5\n"}.survey().rows == 5);
}

TEST_CASE("a file that is no table is refused by name", "[tables]") {
  std::string noise;
  std::mt19937 random{1};
  while (noise.size() < 2000) noise += static_cast<char>(random());
  CHECK_THROWS_WITH(TableText{noise}.survey(), Contains("t.csv is not text"));
  CHECK_THROWS_WITH(TableText{std::string(64, '\0')}.survey(), Contains("t.csv is not text"));
  CHECK_THROWS_WITH(TableText{"<!DOCTYPE html>\n<html>"}.survey(), Contains("web page"));
  for (const std::string empty : {"", "\xEF\xBB\xBF", " \r\n,,\n"}) {
    CHECK_THROWS_WITH(TableText{empty}.survey(), Contains("t.csv is empty"));
    CHECK_THROWS_WITH(TableText{empty}.rows({{"a"}}), Contains("t.csv is empty"));
  }
  CHECK(TableText{"a,b\n"}.rows({{"a"}}).empty());
  CHECK_THROWS_WITH(
      TableText(std::string(3 << 20, 'x'), {.read = {.max_record_bytes = 9}}).survey(),
      Contains("longer than the limit"));
}

TEST_CASE("skipping ends, however many quotes are left open", "[tables]") {
  std::string text = "a,b\n1,2\n3,4\n";
  for (int i = 0; i < 100'000; ++i) text += "1,\"x\n";
  const TableSurvey survey = TableText{text + "5,6\n", skipping}.survey();
  CHECK(survey.skipped == 100'000);
  CHECK(survey.rows == 3);
}

using Found = std::tuple<uint64_t, int64_t, std::string, bool>;

/// Gives a framer the text from `at`, up to `step` more bytes each time.
std::vector<Found> frame(Framer& framer, std::string_view text, Mark at, size_t step,
                         size_t limit) {
  std::vector<Found> found;
  for (size_t end = at.offset; end < text.size();) {
    end = std::min(end + step, text.size());
    std::vector<RawRecord> records;
    const std::string bytes{text.substr(at.offset, end - at.offset)};
    framer.cut(bytes, end == text.size(), at, records);
    if (end - at.offset >= limit + 64) FAIL("the framer holds back too much");
    for (const RawRecord& record : records) {
      found.emplace_back(record.offset, record.line, record.bytes, record.damage != nullptr);
    }
  }
  if (at.offset != text.size()) FAIL("the framer left bytes unused");
  return found;
}

TEST_CASE("framing is the same however the bytes come, and between any records", "[tables]") {
  const Texts pieces{"\"", "\"", "\"\"", ",", ",\"", "\",",      "\n",
                     "\n", "\r", "\r\n", " ", "a",   "bcdefghij"};
  std::mt19937 random{7};
  for (int round = 0; round < 1500; ++round) {
    std::string text;
    for (auto count = random() % 80; count > 0; --count) text += pieces[random() % pieces.size()];
    const size_t limit = round % 2 == 0 ? 1000 : 1 + random() % 24;
    const auto run = [&](size_t end, Mark at, size_t step) {
      const auto framer =
          round % 5 == 0 ? line_framer(limit, BlankLines::keep) : csv_framer(limit, ',');
      return frame(*framer, std::string_view{text}.substr(0, end), at, step, limit);
    };
    INFO("limit " << limit << ": " << text);
    const std::vector<Found> whole = run(text.size(), {}, text.size());
    REQUIRE(run(text.size(), {}, 1) == whole);
    REQUIRE(run(text.size(), {}, 2 + random() % 40) == whole);
    for (auto record = whole.begin(); record != whole.end(); ++record) {
      const Mark mark{.offset = std::get<0>(*record), .line = std::get<1>(*record)};
      REQUIRE(run(text.size(), mark, text.size()) == std::vector(record, whole.end()));
      REQUIRE(run(mark.offset, {}, text.size()) == std::vector(whole.begin(), record));
    }
  }
}

TEST_CASE("any fields come back from the rows that quote them", "[tables]") {
  std::mt19937 random{3};
  std::string text = "n,a,b\n";
  Texts rows;
  for (int i = 0; i < 3000; ++i) {
    std::string& row = rows.emplace_back(std::to_string(i));
    text += row;
    for (int column = 0; column < 2; ++column) {
      std::string value;
      for (auto size = random() % 200; size > 0; --size) value += "\",\n ;ab"[random() % 7];
      append_csv_text(text += ',', value, true);
      row += "|" + value;
    }
    text += i % 2 == 0 ? "\n" : "\r\n";
  }
  CHECK(TableText{text}.rows() == rows);
}

TEST_CASE("a mutated file is refused, or read as it was surveyed", "[tables]") {
  const std::string plain = "Title\nid;\"na\nme\";x\n1;\"a\"\"b\";1,5\r\n2;Köln;?\n3;c;1.234,5\n";
  const Texts seeds{plain, encoded(plain, "UTF-16LE"), "0,1,2\n1.5,2,3\n4,5,6\n7,8,1e9\n",
                    "a\n1,5\n"};
  const TableText table{"", skipping};
  std::mt19937 random{5};
  int read = 0;
  for (int round = 0; round < 1500; ++round) {
    std::string text = seeds[round % seeds.size()];
    for (auto edits = 1 + random() % 4; edits > 0 && !text.empty(); --edits) {
      const char byte = "\",;\t\n\r\0 .#1x\xFF\xD8"[random() % 14];
      const size_t at = random() % text.size();
      text.replace(at, random() % 3, random() % 3, byte);
    }
    INFO(text);
    std::filesystem::remove(table.path());
    put_file(table.path(), text);
    TableSurvey survey;
    try {
      survey = table.survey();
    } catch (const Error& error) {
      REQUIRE_THAT(error.what(), Contains("t.csv"));
      continue;
    }
    const TableColumn column{survey.columns.at(0).name, DType::string};
    const Texts rows = table.rows({column});
    REQUIRE(std::ssize(rows) == survey.rows);
    ++read;
  }
  CHECK(read > 750);
}

}  // namespace
}  // namespace actorflow::test
