#include <actorflow/tables.hpp>

#include "tests/support/tfrecords.hpp"

namespace actorflow::test {
namespace {

struct JsonFile {
  WholePass read(const std::string& text, const std::vector<TableColumn>& columns,
                 const TableOptions& options = {}) const {
    put_file(path, text);
    return WholePass{read_table(path, columns, options)};
  }
  Strings strings_of(const std::string& text, const std::string& name) const {
    return read(text, {{name, DType::string}}).values();
  }

  Scratch scratch;
  std::filesystem::path path = scratch / "a.jsonl";
};

TEST_CASE_METHOD(JsonFile, "JSON Lines are a table", "[records]") {
  const std::string text =
      R"({"id": 9007199254740993, "x": 1.5, "zip": "123", "ok": true, "at": {"x": 1, "y": {"z": 2}}, "grid": [[1, 2], [3, null]]}

{"ok": false, "x": null, "id": -2, "grid": [], "parts": [{"a": 1}], "zip": "\u00e9\n"})";
  put_file(path, text);
  const TableSurvey survey = survey_table(path);
  CHECK(survey.rows == 2);
  std::string found;
  for (const ColumnSurvey& column : survey.columns) {
    const TableColumn inferred = infer_column(column);
    found += column.name + " " + std::string{to_string(inferred.dtype)} + " " +
             std::to_string(inferred.width) + ", ";
  }
  CHECK(found ==
        "id int64 1, x float64 1, zip string 1, ok string 1, at.x float64 1, at.y.z float64 1, "
        "grid float64 4, parts string 1, ");

  const WholePass pass =
      read(text, {{"id", DType::int64}, {"ok", DType::int64}, {"grid", DType::float32, 4}, {"x"}});
  CHECK(pass.values<int64_t>(0) == std::vector<int64_t>{9007199254740993, -2});
  CHECK(pass.values<int64_t>(1) == std::vector<int64_t>{1, 0});
  CHECK(pass.values<float>(2)[2] == 3);
  CHECK(std::ranges::count_if(pass.values<float>(2),
                              [](float value) { return std::isnan(value); }) == 5);
  CHECK(std::isnan(pass.values<double>(3)[1]));
  CHECK(strings_of(text, "ok") == Strings{"true", "false"});
  CHECK(strings_of(text, "at.y.z") == Strings{"2", ""});
  CHECK(strings_of(text, "parts") == Strings{"", R"([{"a":1}])"});
  CHECK(strings_of(text, "zip") == Strings{"123", "\xc3\xa9\n"});
}

TEST_CASE_METHOD(JsonFile, "JSON Lines are read as people and Python save them", "[records]") {
  CHECK(strings_of("\xef\xbb\xbf{\"a\": \"x\"}\r\n \r\n{\"a\": \"y\"}\r\n", "a") ==
        Strings{"x", "y"});
  CHECK(strings_of("{\"a\": \"caf\xe9\"}", "a") == Strings{"caf\xc3\xa9"});
  std::string utf16 = "\xff\xfe";
  for (const char c : std::string{"{\"a\":1}\n{\"a\":2}"}) utf16 += {c, '\0'};
  CHECK(strings_of(utf16, "a") == Strings{"1", "2"});

  const std::string python =
      R"({"a": NaN, "b": "\" NaN ", "c": -Infinity, "d": 123456789012345678901234567890})";
  const WholePass pass = read(python, {{"a"}, {"b", DType::string}, {"c"}, {"d", DType::string}});
  CHECK(std::isnan(pass.values<double>(0)[0]));
  CHECK(pass.values(1) == Strings{"\" NaN "});
  CHECK(pass.values<double>(2)[0] == -INFINITY);
  CHECK(pass.values(3) == Strings{"123456789012345678901234567890"});
}

TEST_CASE_METHOD(JsonFile, "a name in JSON Lines may come late, or in another spelling",
                 "[records]") {
  std::string text;
  for (int i = 0; i < 300; ++i) text += "{\"Age\": 1}\n";
  text += R"({"age": 2, "rare": "r"})";
  CHECK(strings_of(text, "rare").back() == "r");
  CHECK(strings_of(text, "AGE").front() == "1");
  CHECK(strings_of(text, "AGE").back() == "2");
  CHECK_THROWS_WITH(strings_of(text, "never"),
                    Contains("no column \"never\"") && Contains("\"rare\""));
  CHECK(strings_of("{\"a\": 1}\n{\"A\": 2}", "a") == Strings{"1", ""});

  const std::filesystem::path other = scratch / "b.jsonl";
  put_file(other, R"({"only": 5})");
  CHECK(WholePass{read_table({path, other}, {{"only", DType::string}})}.values() ==
        Strings{"", "", "5"});
}

TEST_CASE_METHOD(JsonFile, "a damaged JSON line names its place and its cause", "[records]") {
  const auto [line, why] = GENERATE(table<std::string, std::string>(
      {{R"({"a": 1)", "not valid JSON"},
       {R"({"a": 1} {"a": 2})", "not valid JSON"},
       {"[1]", "not a JSON object"},
       {R"({"a": 1, "a": 2})", "\"a\" twice"},
       {R"({"a": "n/k"})", "\"n/k\" is not a number"},
       {R"({"a": [1, 2]})", "more values"},
       {"{\"" + std::string(2000, 'k') + "\": 1}", "longer than 1024"},
       {"{\"a\":" + std::string(5000, '[') + std::string(5000, ']') + "}", "not valid JSON"}}));
  const std::string text = "{\"a\": 1}\n\n" + line + "\n{\"a\": 3}\n";
  CHECK_THROWS_WITH(read(text, {{"a"}}), Contains("a.jsonl, line 3") && Contains(why));
  const WholePass pass = read(text, {{"a"}}, {.read = {.skip_damaged = true}});
  CHECK(pass.values<double>() == std::vector<double>{1, 3});
  CHECK(pass.skipped == 1);
}

TEST_CASE_METHOD(JsonFile, "JSON Lines with a stray first line are not taken for CSV",
                 "[records]") {
  const std::string text = "# exported today\n{\"a\": 1, \"b\": 2}\n{\"a\": 3, \"b\": 4}\n";
  CHECK_THROWS_WITH(strings_of(text, "a"), Contains("line 1") && Contains("not valid JSON"));
  CHECK(read(text, {{"a"}}, {.read = {.skip_damaged = true}}).values<double>() ==
        std::vector<double>{1, 3});
}

TEST_CASE_METHOD(JsonFile, "a whole JSON document gets advice", "[records]") {
  CHECK_THROWS_WITH(strings_of("[\n  {\"a\": 1},\n  {\"a\": 2}\n]\n", "a"),
                    Contains("JSON array") && Contains("jq"));
  CHECK_THROWS_WITH(strings_of("{\n  \"a\": 1\n}\n", "a"), Contains("several lines"));
}

TEST_CASE_METHOD(JsonFile, "a mutated JSON line is read or counted", "[records]") {
  std::mt19937 random{4};
  const std::string line =
      R"({"n": -1.5e3, "s": "a\"\u00e9", "list": [1, NaN], "o": {"t": true, "l": [{}]}})";
  std::string text = line + "\n";
  int64_t lines = 1;
  for (; lines < 5000; ++lines) {
    std::string changed = "{" + mutated(line.substr(1), random);
    std::erase_if(changed, [](char c) { return c == '\n' || c == '\r'; });
    text += changed + "\n";
  }
  const TableOptions skipping{.read = {.skip_damaged = true}};
  put_file(path, text);
  const WholePass pass{
      read_table(path, {{"n"}, {"s", DType::string}, {"list", DType::float32, 2}}, skipping)};
  CHECK(std::ssize(pass.elements) + pass.skipped == lines);
  CHECK(pass.elements.size() > 100);
  CHECK(pass.skipped > 100);
}

}  // namespace
}  // namespace actorflow::test
