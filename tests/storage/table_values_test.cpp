#include "tests/storage/table_support.hpp"

namespace actorflow::test {
namespace {

/// A table whose column "x" has these values.
std::string column_of(const Texts& values, char delimiter = '\t') {
  std::string text = std::string{"n"} + delimiter + "x\n";
  for (const std::string& value : values) text += std::string{"1"} + delimiter + value + "\n";
  return text;
}

Texts read_as(DType dtype, const Texts& values, const TableOptions& options = {}) {
  return TableText{column_of(values), options}.rows({{"x", dtype}});
}

ColumnSurvey survey_of(const Texts& values) {
  return TableText{column_of(values)}.survey().columns.at(1);
}

DType inferred(const Texts& values) { return infer_column(survey_of(values)).dtype; }

TEST_CASE("numbers are read in the ways that people write them", "[tables]") {
  CHECK(read_as(DType::float64, {"+1.5\u00A0", "−2", "1E3", ".5", "\" 7 \"", "-inf", "1,234.5",
                                 "1 234 567", "1'000", "1,234"}) ==
        Texts{"1.5", "-2", "1000", "0.5", "7", "-inf", "1234.5", "1234567", "1000", "1234"});
  CHECK(read_as(DType::float64, {"1.234,5", "1\u00A0234,5", "1,234", "1.234", "1,5e2"}) ==
        Texts{"1234.5", "1234.5", "1.234", "1234", "150"});
  CHECK(read_as(DType::int64, {"9007199254740993", "9007199254740993.0", "1e3", "+7", "007"}) ==
        Texts{"9007199254740993", "9007199254740993", "1000", "7", "7"});
  CHECK(TableText{"a;b\n1,5;48.1371\n2,25;11.575\n"}.rows() == Texts{"1.5|48.1371", "2.25|11.575"});
}

TEST_CASE("a value that its dtype cannot hold is refused", "[tables]") {
  const std::vector<std::tuple<DType, std::string, std::string>> cases{
      {DType::float64, "1e999", "too large for float64"},
      {DType::float32, "1e39", "too large for float32"},
      {DType::int64, "9223372036854775808", "too large for int64"},
      {DType::int64, "1.5", "not a whole number"},
      {DType::int64, "NA", "missing"},
      {DType::float64, "$12", "not a plain number"},
      {DType::float64, "12 %", "not a plain number"},
      {DType::float64, "(12)", "not a plain number"},
      {DType::float64, "2024-01-31", "not a number"},
      {DType::float64, "31.01.2024", "not a number"},
      {DType::float64, "0x1F", "not a number"},
      {DType::float64, "1e", "not a number"},
      {DType::float64, "1,234", "--decimal"},
  };
  for (const auto& [dtype, value, message] : cases) {
    CHECK_THROWS_WITH(read_as(dtype, {"1", value}), Contains("t.csv, line 3, column 2 \"x\"") &&
                                                        Contains(value) && Contains(message));
  }
  CHECK_THROWS_WITH(read_as(DType::float64, {"0.5", "2.5", "1,5"}), Contains("decimal mark"));
  CHECK_THROWS_WITH(read_as(DType::boolean, {"1"}), Contains("cannot be read as bool"));
}

TEST_CASE("an ambiguous mark needs the option", "[tables]") {
  const std::string text = column_of({"1.234", "999"}, ';');
  CHECK_THROWS_WITH(TableText{text}.rows(),
                    Contains("\"1.234\"") && Contains("line 2") && Contains("--decimal"));
  CHECK(TableText{text, {.csv = {.decimal = ','}}}.rows() == Texts{"1|1234", "1|999"});
  CHECK(TableText{text, {.csv = {.decimal = '.'}}}.rows() == Texts{"1|1.234", "1|999"});
  CHECK(TableText{column_of({"1.234", "999"}, ',')}.rows() == Texts{"1|1.234", "1|999"});
}

TEST_CASE("a column is never read with two decimal marks", "[tables]") {
  CHECK_THROWS_WITH(TableText{"x;z\n1,125;28.12\n2,125;3.5\n"}.rows(), Contains("--decimal"));
  Texts values(300, "2.001");
  values.emplace_back(GENERATE("1.234.567", "1,5"));
  CHECK_THROWS_WITH(TableText{column_of(values, '\t')}.rows({{"x"}}),
                    Contains("line 302") && Contains("--decimal"));
}

TEST_CASE("a number that stands for no value does so however it is written", "[tables]") {
  const TableOptions own{.missing = Texts{"-999"}};
  CHECK(read_as(DType::float64, {"-999.0", "-9.99e2", "999"}, own) == Texts{"nan", "nan", "999"});
  CHECK(TableText{"a;b\n-999,00;1\n2,5;1\n", own}.survey().columns[0].missing == 1);
  CHECK(TableText{"{\"x\": -999}\n{\"x\": -999.0}\n{\"x\": 1}\n", own}.rows() ==
        Texts{"nan", "nan", "1"});
}

TEST_CASE("words such as NA are missing among numbers, and kept among strings", "[tables]") {
  const Texts values{"", "?", "N/A", "null", "NaN", "NA", "None", "-"};
  CHECK(read_as(DType::float32, values) == Texts(values.size(), "nan"));
  CHECK(read_as(DType::string, values) == Texts{"", "", "", "", "", "NA", "None", "-"});
  CHECK(survey_of({"1", "NA", "?"}).missing == 2);
  CHECK(survey_of({"EU", "NA", "?"}).missing == 1);

  const TableOptions own{.missing = Texts{"-999", "NA"}};
  CHECK(read_as(DType::float64, {"-999", "5"}, own) == Texts{"nan", "5"});
  CHECK(read_as(DType::string, {"NA", "?"}, own) == Texts{"", "?"});
  CHECK_THROWS_WITH(read_as(DType::float64, {"?"}, own), Contains("not a number"));
}

TEST_CASE("a required value or an objection makes a row damaged", "[tables]") {
  const TableText table{column_of({"yes", "?", "no.", "no"}), {.read = {.skip_damaged = true}}};
  const auto objection = [](std::string_view text) { return text.ends_with('.') ? "a stop" : ""; };
  const TableColumn column{"x", DType::string, 1, true, objection};
  CHECK(table.rows({{"n"}, column}) == Texts{"1|yes", "1|no"});
  CHECK_THROWS_WITH(rows_of(read_table(table.path(), {column})),
                    Contains("line 3, column 2 \"x\": the value is missing"));
}

TEST_CASE("a column is inferred so that no value changes", "[tables]") {
  CHECK(inferred({"1", "9007199254740993"}) == DType::int64);
  CHECK(inferred({"1", "?"}) == DType::float64);
  CHECK(inferred({"1", "2.0"}) == DType::float64);
  CHECK(inferred({"?", "9007199254740993"}) == DType::string);
  CHECK(inferred({"1", "123456789012345678901"}) == DType::string);
  CHECK(inferred({"01234", "90210"}) == DType::string);
  CHECK(inferred({"2024-01-31", "2024-02-01"}) == DType::string);
  CHECK(inferred({"A1", "B2", "33", "$4"}) == DType::string);
  CHECK_THROWS_WITH(inferred({"1", "2", "n/k"}), Contains("\"n/k\" at ") &&
                                                     Contains("line 4, column 2") &&
                                                     Contains("--categorical"));
  CHECK_THROWS_WITH(inferred({"$1", "$2.50"}), Contains("not plain") && Contains("\"$1\""));
  Texts ages(200, "42");
  ages.emplace_back("07");
  CHECK_THROWS_WITH(inferred(ages), Contains("\"07\"") && Contains("--numeric"));
}

TEST_CASE("a survey does not depend on the threads", "[tables]") {
  std::string text = "n,x\n";
  for (int i = 0; i < 100'000; ++i) text += i % 30'000 == 29'999 ? "1,oops\n1\n" : "123,4.5\n";
  const TableText table{text};
  for (const int threads : {1, 3}) {
    Texts warnings;
    const TableSurvey survey = survey_table(
        table.path(), {.read = {.skip_damaged = true}},
        {.threads = threads, .on_warning = [&](auto message) { warnings.emplace_back(message); }});
    CHECK(survey.rows == 100'000);
    CHECK(survey.skipped == 3);
    CHECK(survey.columns[0].integers == 100'000);
    CHECK(survey.columns[1].texts == 3);
    CHECK_THAT(survey.columns[1].first_text, Contains("line 30001,"));
    REQUIRE(warnings.size() == 3);
    CHECK_THAT(warnings[0], Contains("line 30002,"));
  }
  std::stop_source stop;
  stop.request_stop();
  CHECK(error_of([&] { survey_table(table.path(), {}, {.stop = stop.get_token()}); }).code() ==
        ErrorCode::cancelled);
}

TEST_CASE("the files of a table may each be written in their own way", "[tables]") {
  const Scratch scratch;
  put_file(scratch / "0.csv", "");
  put_file(scratch / "1.csv", "a,b\n1,2.5\n");
  put_file(scratch / "2.csv", "B;A\n4,5;3\n");
  put_file(scratch / "3.csv", "5\t6.5\n");
  put_file(scratch / "4.csv", "a,b\n");
  const Files files{scratch / "*.csv"};
  CHECK(rows_of(read_table(files, {{"a"}, {"b"}})) == Texts{"1|2.5", "3|4.5", "5|6.5"});
  const TableSurvey survey = survey_table(files);
  REQUIRE(survey.columns.size() == 2);
  CHECK(survey.columns[0].integers == 3);

  put_file(scratch / "5.csv", "a,c\n1,2\n");
  CHECK_THROWS_WITH(survey_table(scratch / "*.csv"),
                    Contains("different columns") && Contains("5.csv"));
}

TEST_CASE("text that is written as CSV comes back, and is no formula", "[tables]") {
  const auto field = [](std::string_view text, bool raw = false) {
    std::string row;
    append_csv_text(row, text, raw);
    return row;
  };
  CHECK(field("plain") == "plain");
  CHECK(field("=1+1") == "'=1+1");
  CHECK(field("@a,b") == "\"'@a,b\"");
  CHECK(field(" +1") == "\"' +1\"");
  CHECK(field("\tx") == "\"'\tx\"");
  CHECK(field("a;=1") == "\"a;=1\"");
  const Texts texts{"-a", "a,b", "\"q\"", " padded ", "two\nlines"};
  Texts fields;
  for (const std::string& text : texts) fields.push_back(field(text, true));
  CHECK(TableText{column_of(fields, ',')}.rows({{"x", DType::string}}) == texts);
}

}  // namespace
}  // namespace actorflow::test
