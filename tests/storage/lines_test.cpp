#include "tests/storage/table_support.hpp"

namespace actorflow::test {
namespace {

using namespace std::string_literals;

Texts lines_of(std::string_view bytes, const ReadOptions& options = {}) {
  return rows_of(read_lines(TableText{bytes}.path(), options));
}

TEST_CASE("lines are read as UTF-8, whatever ends and encodes them", "[lines]") {
  const std::string text = "één\r\n\n \"two\"\rthree €";
  const Texts lines{"één", "", " \"two\"", "three €"};
  CHECK(lines_of(text) == lines);
  CHECK(lines_of("\xEF\xBB\xBF" + text + "\n") == lines);
  for (const char* encoding : {"UTF-16", "UTF-16LE", "UTF-16BE", "UTF-32", "UTF-32BE", "CP1252"}) {
    INFO(encoding);
    CHECK(lines_of(encoded(text, encoding)) == lines);
  }
  CHECK(lines_of(encoded("日本語の文\n中文句子\n", "UTF-16LE")) == Texts{"日本語の文", "中文句子"});
  CHECK(lines_of("\x81\n") == Texts{"\u0081"});
  CHECK(lines_of("").empty());
}

TEST_CASE("UTF-16 is read across its buffers, and from a saved position", "[lines]") {
  std::string text;
  Texts lines;
  for (int i = 0; i < 40'000; ++i) text += lines.emplace_back("😀😀" + std::to_string(i)) + "\n";
  const TableText file{encoded(text, "UTF-16")};
  const Dataset dataset = read_lines(file.path());
  CHECK(rows_of(dataset) == lines);
  DatasetIterator first = dataset.iterator();
  for (int i = 0; i < 39'000; ++i) first.next();
  DatasetIterator second = dataset.iterator({.position = first.position()});
  CHECK(rows_of(second) == Texts(lines.begin() + 39'000, lines.end()));
}

TEST_CASE("a damaged line is named, or skipped alone", "[lines]") {
  const std::string wide = encoded("a\nb", "UTF-16");
  const std::vector<std::pair<std::string, Texts>> cases{
      {"a\nb\0c\nd\n"s, {"a", "d"}},
      {"a\n" + std::string(1 << 20, 'b') + "\nd\n", {"a", "d"}},
      {wide + "\x00\xD8"s + encoded("c\nd\n", "UTF-16LE"), {"a", "d"}},
      {wide + "c", {"a"}},
      // A few NULs do not make it UTF-16.
      {"{\"a\": 12}\n\0\0{\"n\": -130\0x"s, {"{\"a\": 12}"}},
      {"\xEF\xBB\xBF"
       "ab\nc\0d\0e\0f\0g\0h\0"s,
       {"ab"}},
  };
  for (const auto& [bytes, lines] : cases) {
    CHECK_THROWS_WITH(lines_of(bytes, {.max_record_bytes = 100}), Contains("t.csv, line 2: "));
    CHECK(lines_of(bytes, {.skip_damaged = true, .max_record_bytes = 100}) == lines);
  }
}

}  // namespace
}  // namespace actorflow::test
