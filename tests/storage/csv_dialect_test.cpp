#include "tests/storage/table_support.hpp"

namespace actorflow::test {
namespace {

const std::string clean =
    "id,city,price,label\n1,Zürich,1.5,yes\n2,New York,,no\n3,Köln €,-20.25,yes\n";
const Texts clean_names{"id", "city", "price", "label"};
const Texts clean_rows{"1|Zürich|1.5|yes", "2|New York|nan|no", "3|Köln €|-20.25|yes"};
const std::vector<TableColumn> clean_columns{
    {"id", DType::int64}, {"city", DType::string}, {"price"}, {"label", DType::string}};
const std::string body = clean.substr(clean.find('\n') + 1);

std::string with(std::string_view from, std::string_view to) {
  return replace_all(clean, from, to);
}

TEST_CASE("a table reads the same however it was saved", "[tables]") {
  const std::string mark = "\xEF\xBB\xBF";
  const std::string quoted = '"' + replace_all(with(",", "\",\""), "\n", "\"\n\"") + "\"";
  const std::string european = replace_all(with(",", ";"), ".", ",");
  const std::vector<std::pair<std::string, std::string>> forms{
      {"clean", clean},
      {"BOM", mark + clean},
      {"CRLF", with("\n", "\r\n")},
      {"CR", with("\n", "\r")},
      {"CRCRLF", with("\n", "\r\r\n")},
      {"no last line break", clean.substr(0, clean.size() - 1)},
      {"DOS end mark", clean + "\x1A"},
      {"UTF-16LE", encoded(clean, "UTF-16LE")},
      {"UTF-16BE", encoded(clean, "UTF-16BE")},
      {"UTF-16LE with BOM and tabs", encoded(mark + with(",", "\t"), "UTF-16LE")},
      {"UTF-16BE with BOM", encoded(mark + clean, "UTF-16BE")},
      {"UTF-32 with BOM", encoded(mark + clean, "UTF-32LE")},
      {"Windows-1252", encoded(clean, "WINDOWS-1252")},
      {"semicolons", with(",", ";")},
      {"tabs", with(",", "\t")},
      {"pipes", with(",", " | ")},
      {"sep line", "sep=^\r\n" + with(",", "^")},
      {"decimal commas", european},
      {"decimal commas below a title", "Sales, 2024\n" + european},
      {"quoted decimal commas", replace_all(with("1.5", "\"1,5\""), "-20.25", "\"-20,25\"")},
      {"spaces", with(",", ", ")},
      {"quotes", quoted.substr(0, quoted.size() - 2)},
      {"spaces around quotes", replace_all(quoted.substr(0, quoted.size() - 2), ",", " , ")},
      {"blank rows", "\n\n" + with("\n", "\n \n,,,\n\"\",\"\",\"\",\"\"\n")},
      {"trailing separators", with("\n", ",,\n")},
      {"trailing separators below the header",
       "id,city,price,label\n" + replace_all(body, "\n", ",\n")},
      {"trailing separator in the header", with("label", "label,")},
      {"title", "Sales report\n" + clean},
      {"title with commas", "Sales, by city, 2024, final, v2\n\n" + clean},
      {"title with an open quote", "\"Sales\n" + clean},
      {"padded title", "Sales,,,\n,,,\n" + clean},
      {"metadata", "# Exported: 2024-05-20\nRows,3\nSource,shop,,\n" + clean},
      {"group names", "Place,,Result,\n" + clean},
      {"no-break spaces", with(",", ",\u00A0")},
      {"title with as many fields", "Sales, by city, May, final\n" + clean},
      {"NumPy header", "# " + clean},
  };
  for (const auto& [name, bytes] : forms) {
    INFO(name);
    const TableText table{bytes};
    CHECK(table.names() == clean_names);
    CHECK(table.rows() == clean_rows);
    CHECK(table.rows(clean_columns) == clean_rows);
    put_gzip_file(table.path(), bytes);
    CHECK(table.rows(clean_columns) == clean_rows);
  }
}

TEST_CASE("the survey says how a file was read", "[tables]") {
  const TableText table{""};
  put_gzip_file(table.path(), encoded("Title\n\na;b\n1,5;2\n", "UTF-16LE"));
  CHECK(table.survey().format ==
        "CSV, GZIP, UTF-16LE, separated by \";\", decimal commas, 2 title lines, with a header");
  CHECK(TableText{"1\t2\n3\t5\n"}.survey().format == "CSV, separated by \"\\t\", with no header");
}

TEST_CASE("columns are found in any order and letter case", "[tables]") {
  const TableText table{" LABEL ,Extra,Price,CITY,Id\nyes,x,1.5,Zürich,1\n"};
  CHECK(table.rows(clean_columns) == Texts{clean_rows[0]});
  CHECK(TableText{"ÂGE,b\n1,2\n"}.rows({{"âge"}}) == Texts{"1"});
  CHECK(TableText{"Ab,aB\n1,2\n"}.rows({{"aB"}}) == Texts{"2"});
  CHECK_THROWS_WITH(TableText{"Ab,aB\n1,2\n"}.rows({{"ab"}}), Contains(R"("Ab" or "aB")"));
  CHECK_THROWS_WITH(table.rows({{"cost"}}),
                    Contains("no column \"cost\"") && Contains("\"Price\""));
}

TEST_CASE("names that are empty or repeated get their positions", "[tables]") {
  CHECK(TableText{",x,y,x\n0,1,2,3\n1,5,7,9\n"}.names() ==
        Texts{"unnamed (1)", "x (2)", "y", "x (4)"});
  CHECK(TableText{",name\n0,Ann\n1,Bob\n"}.rows() == Texts{"0|Ann", "1|Bob"});
  CHECK_THROWS_WITH(TableText{"x,x\n1,2\n"}.rows({{"x"}}), Contains("\"x (1)\", \"x (2)\""));
}

TEST_CASE("a file without a header keeps its first row", "[tables]") {
  for (const std::string title : {"", "|1x3 Cross validator\n", "Sales,,,\n", "# a, b\n"}) {
    INFO(title);
    const TableText table{title + body};
    CHECK_FALSE(table.survey().has_names);
    CHECK(table.names() == Texts{"1", "2", "3", "4"});
    CHECK(table.rows() == clean_rows);
  }
  CHECK(TableText{"Census, 1994\n1,2,3,4,9\n5,3,7,8,1\n"}.survey().rows == 2);
  CHECK(TableText{"?,a\n1,b\n2,a\n"}.survey().rows == 3);
  CHECK(TableText{"Ann,,\nBob,1,2\nCy,3,5\n"}.survey().rows == 3);
  CHECK(TableText{"1,2,3\n4,5,6\n7,8,9\n3,3,3\n"}.survey().rows == 4);
  CHECK(TableText{"1,5;2,5\n3,5;4,5\n"}.rows() == Texts{"1.5|2.5", "3.5|4.5"});
  CHECK(TableText{"  1.5  2   a\n 30.5  4 \"b c\"\n"}.rows() == Texts{"1.5|2|a", "30.5|4|b c"});
  CHECK_THROWS_WITH(TableText{"1,2\n3,4,5\n6,7,9\n"}.survey(), Contains("line 1, column 3"));
}

TEST_CASE("a header of numerals is told from data", "[tables]") {
  const std::string rows = "1.5,2.5,7\n3.5,1.5,8\n0.5,4.5,3\n";
  CHECK(TableText{"0,1,2\n" + rows}.names() == Texts{"0", "1", "2"});
  CHECK(TableText{"land,2019,2020\na,5,9\nb,7,1\nc,2,2\n"}.survey().rows == 3);
  CHECK(TableText{"0,1,2\n4,5,6\n"}.rows({{"0"}, {"2"}}) == Texts{"4|6"});
}

TEST_CASE("a header that cannot be told from data is said to be so", "[tables]") {
  const std::string words = "name,city\nAnn,Rome\nBob,Oslo\n";
  CHECK_THAT(TableText{words}.survey().format, Contains("with a header (assumed"));
  CHECK(TableText{words, {.csv = {.header = false}}}.survey().rows == 3);
  CHECK(TableText{"Ann,Rome\nBob,Rome\n"}.survey().rows == 2);
  CHECK(TableText{"Title,\n" + words}.names() == Texts{"name", "city"});

  const std::string mixed = "id,2020\n1,7\n2,9\n";
  CHECK_THROWS_WITH(TableText{mixed}.survey(),
                    Contains("line 1") && Contains("id,2020") && Contains("--no-header"));
  CHECK(TableText{mixed, {.csv = {.header = true}}}.names() == Texts{"id", "2020"});
  CHECK(TableText{mixed}.rows({{"id"}}) == Texts{"1", "2"});
}

TEST_CASE("every column has a say in whether a row is the header", "[tables]") {
  std::string words;
  std::string mixed;
  for (int row = 0; row < 20; ++row) {
    words += "smoker,f,ill\nnon-smoker,m,well\n";
    mixed += "1.5,Oslo,a\n2.5,Rome,b\n";
  }
  const Texts names{"smoker", "sex", "status"};
  CHECK(TableText{"smoker,sex,status\n" + words}.names() == names);
  CHECK(TableText{words}.survey().rows == 40);
  CHECK(TableText{words, {.names = names}}.survey().rows == 40);
  CHECK(TableText{"unknown,Oslo,a\n" + mixed}.survey().rows == 41);
  CHECK(TableText{"x,Oslo,y\n" + mixed}.survey().rows == 40);
  CHECK_THROWS_WITH(TableText{"x,a\n1,a\n2,b\n"}.survey(), Contains("--no-header"));
  for (const std::string title :
       {"Customers,Berlin,May\n\na,b,y\n", "Customers, Berlin, May\na,b,y\n"})
    CHECK(TableText{title + words}.names() == Texts{"a", "b", "y"});
  CHECK(TableText{"a,b,y\n\n" + words}.survey().rows == 40);
  CHECK_THROWS_WITH(TableText{words}.rows({{"y"}}), Contains("--header or --title-lines"));
  CHECK_THROWS_WITH(TableText{"A,B\nx,y\n1,2\n3,4\n"}.rows(), Contains("--title-lines"));
  CHECK(TableText{"a,b\n-,-\n1,2\n3,4\n"}.survey().rows == 3);
}

TEST_CASE("the names of a training file are evidence", "[tables]") {
  const TableOptions named{.names = clean_names};
  CHECK(TableText{body, named}.rows(clean_columns) == clean_rows);
  CHECK(TableText{clean, named}.rows(clean_columns) == clean_rows);
  CHECK(TableText{"1,Bern,2,\n", named}.rows({{"label", DType::string}}) == Texts{""});
  CHECK(TableText{"Bern,2.5\n", named}.rows({{"price"}, {"city", DType::string}}) ==
        Texts{"2.5|Bern"});
  CHECK_THROWS_WITH(TableText("1,Bern,2.5\n", named).rows({{"price"}}),
                    Contains("has 3 where 4 are expected"));

  const std::vector<TableColumn> words{{"a", DType::string}, {"b", DType::string}};
  CHECK(TableText{"x,y\n", {.names = {"a", "b"}}}.rows(words) == Texts{"x|y"});
  CHECK(TableText{"one,two\nB,A\nx,y\n"}.rows(words) == Texts{"y|x"});

  const TableOptions positional{.names = {"1", "2", "3", "4"}};
  CHECK(TableText{clean}.rows({{"3"}}) == Texts{"1.5", "nan", "-20.25"});
  CHECK(TableText{clean, positional}.names() == positional.names);
  CHECK(TableText{"x,y\n5,7\n", positional}.rows({{"4"}, {"2"}}) == Texts{"7|5"});
}

TEST_CASE("a table may have one column", "[tables]") {
  CHECK(TableText{"name\nAnn Lee\n\"\"\na;b\nBob\n"}.rows() == Texts{"Ann Lee", "", "a;b", "Bob"});
  const std::string commas = "price\n1,5\n2,25\n";
  CHECK_THROWS_WITH(TableText{commas}.survey(),
                    Contains("line 2: \"1,5\"") && Contains("--decimal"));
  CHECK(TableText{commas}.rows({{"price"}}) == Texts{"1.5", "2.25"});
  CHECK(TableText{commas, {.csv = {.delimiter = ','}}}.rows() == Texts{"1|5", "2|25"});
}

TEST_CASE("the options overrule what would be detected", "[tables]") {
  CHECK(TableText{"1,2\n3,4\na,b\n5,6\n", {.csv = {.title_lines = 2}}}.rows() == Texts{"5|6"});
  CHECK(TableText{"a:b\n1:2\n", {.csv = {.delimiter = ':'}}}.rows() == Texts{"1|2"});
  CHECK_THROWS_WITH(TableText(clean, {.csv = {.title_lines = 9}}).survey(), Contains("9 title"));
  CHECK_THROWS_WITH(TableText(clean, {.csv = {.delimiter = '"'}}).survey(), Contains("delimiter"));
}

TEST_CASE("quotes may hold delimiters, line breaks and quotes", "[tables]") {
  const std::string text =
      "n,text\n1,\"a,b\"\n2,\"two\n\nlines\"\n3,\"say \"\"hi\"\"\"\n4,5\" disk\n"
      "5,\"Hi\" she said\n6,\" kept \"\n";
  const Texts rows{"1|a,b",      "2|two\n\nlines",    "3|say \"hi\"",
                   "4|5\" disk", "5|\"Hi\" she said", "6| kept "};
  CHECK(TableText{text}.rows() == rows);
  CHECK(TableText{replace_all(text, "\n", "\r\n")}.rows() == rows);
}

TEST_CASE("what comes long after the first rows is read rightly too", "[tables]") {
  std::string text = "n;name\n";
  for (int i = 0; i < 40'000; ++i) text += "12345;plain\n";
  const TableText table{text + "1,5;Z\xFCrich\n2.5;Köln\n"};
  const Dataset rows = read_table(table.path(), {{"n"}, {"name", DType::string}});
  CHECK(rows_of(rows.skip(40'000)) == Texts{"1.5|Zürich", "2.5|Köln"});
  const std::string wide(200'000, 'x');
  CHECK(
      TableText{"n,text\n1,\"" + replace_all(wide, "xxxx", "a;b\n") + "\"\n2,b\n"}.survey().rows ==
      2);
}

TEST_CASE("the Adult files are read as they are published", "[tables]") {
  const auto folder = source_folder / "../shared/tables";
  if (!exists(folder)) {
    WARN("test skipped: there is no " << folder);
    return;
  }
  const TableSurvey train = survey_table(folder / "adult.data.gz");
  CHECK(train.rows == 32'561);
  REQUIRE(train.columns.size() == 15);
  CHECK(train.columns[1].missing == 1'836);
  CHECK(infer_column(train.columns[0]).dtype == DType::int64);
  const TableSurvey test = survey_table(folder / "adult.test.gz");
  CHECK(test.rows == 16'281);
  CHECK(test.format == "CSV, GZIP, separated by \",\", 1 title line, with no header");
  CHECK(rows_of(read_table(folder / "adult.test.gz", {{"1"}, {"15", DType::string}}).take(1)) ==
        Texts{"25|<=50K."});
}

}  // namespace
}  // namespace actorflow::test
