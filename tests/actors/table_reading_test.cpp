// Files that could be read otherwise than they were meant.
#include "tests/support/small_table.hpp"

namespace actorflow::test {
namespace {

using Texts = std::vector<std::string>;

std::string repeated(std::string_view rows) {
  std::string text;
  for (int i = 0; i < 15; ++i) text += rows;
  return text;
}

TEST_CASE_METHOD(SmallTable, "a model remembers that its numbers had decimal commas", "[tabular]") {
  infer("x\ty\n" + repeated("8.141,62\ta\n682,7\tb\n"), "y");
  CHECK(predict("x\tid\n5.000\ta\n") == predict("x\n5000\n"));
  CHECK(predict("x,id\n812.5,a\n") == predict("x;id\n812,5;a\n"));
  CHECK_THROWS_WITH(predict("x,id\n5.000,a\n"), Contains("ambiguous"));

  job.reading.csv.decimal = ',';
  job.test = {scratch / "test.csv"};
  put_file(job.test[0], "x,y\n812.125,a\n");
  run({.steps = 0});
  CHECK_THAT(warnings, Contains("\"812.125\" on line 2 is read as 812125"));
}

TEST_CASE_METHOD(SmallTable, "no classes are merged or dropped unsaid", "[tabular]") {
  const std::string decimals = "x,y\n" + repeated("1,250.0\n2,250.00\n3,7\n");
  CHECK(infer(decimals, "y").classes == 2);
  CHECK_THAT(inferred.notes.at(0), Contains("one class") && Contains("--categorical"));
  CHECK(infer("x,y\n" + repeated("1,01\n2,1\n3,001\n"), "y").classes == 3);
  job.categorical = {GENERATE("y", "2")};
  infer(decimals, "y");
  CHECK(Model::load(folder).classes() == Texts{"7", "250.0", "250.00"});
  infer("x,y\n" + repeated("1,None\n2,1\n3,\"1,000\"\n"), "y");
  CHECK(Model::load(folder).classes() == Texts{"1", "1,000", "None"});
  infer("x,y\n" + repeated("1,None\n2,1\n3,2\n"), "y");
  CHECK(Model::load(folder).classes() == Texts{"1", "2", "None"});
  CHECK(column("y").missing == 0);
}

TEST_CASE_METHOD(SmallTable, "a value matches in another letter case, if only one can be meant",
                 "[tabular]") {
  infer("c,y\n" + repeated("1.1,yes\nv2,no\nab,no\nAB,yes\n"), "y");
  CHECK(predict("c\nV2\n") == predict("c\nv2\n"));
  predict("c\n1.10\nAb\nV2\n");
  CHECK_THAT(warnings, Contains("2 values of unseen"));
  job.test = {scratch / "test.csv"};
  put_file(job.test[0], "c,y\nv2,no\nAB,yes\n");
  const auto metrics = run({.steps = 0}).metrics;
  put_file(job.test[0], "C,Y\nV2,NO\nAB,YES\n");
  CHECK(run({.steps = 0}).metrics == metrics);

  infer("x,y\n" + repeated("1,1\n2,2\n3,3\n"), "y");
  job.test = {scratch / "test.csv"};
  put_file(job.test[0], "x,y\n1,4\n");
  CHECK_THROWS_WITH(run(), Contains("--task regression"));
}

TEST_CASE_METHOD(SmallTable, "the label's name tells which row is the header", "[tabular]") {
  CHECK(infer("smoker,y\n" + repeated("smoker,a\nno,b\n"), "y").rows == 30);
  CHECK(infer("Customers,Berlin\nx,y\n" + repeated("1,2.5\n3,4\n"), "y").rows == 30);
  CHECK(infer("Customers,Berlin\nx,y\n" + repeated("p,a\nq,b\n"), "y").rows == 30);
  CHECK_THROWS_WITH(infer(repeated("p,a\nq,b\n"), "b"), Contains("--header or --title-lines"));
}

TEST_CASE_METHOD(SmallTable, "columns that are matched by position are checked", "[tabular]") {
  infer(repeated("0.5,50,a\n2.5,70,b\n"), "3");
  predict("1.5,60\n");
  CHECK(warnings.empty());
  job.test = {scratch / "test.csv"};
  put_file(job.test[0], "age,x,y\n60,1.5,a\n");
  run({.steps = 0});
  CHECK_THAT(inferred.notes.back(), Contains("the test data is CSV") && Contains("with a header"));
  CHECK_THAT(warnings, Contains("by position") && Contains("far outside the 0.5 to 2.5"));
  predict("age,x\n60,1.5\n");
  CHECK_THAT(warnings, Contains("by position") && Contains("far outside the 0.5 to 2.5"));

  infer(repeated("red,l,a\nblue,m,b\n"), "3");
  job.test = {scratch / "test.csv"};
  put_file(job.test[0], "colour,size,y\nred,l,a\n");
  CHECK_THROWS_WITH(run(), Contains("may be a header"));
}

TEST_CASE_METHOD(SmallTable, "a row with no values is predicted or counted", "[tabular]") {
  CHECK(infer("x,z,y\n-,-,-\n,,\n" + repeated("1,2,0\n3,4,1\n"), "y").rows == 30);
  CHECK_THAT(inferred.format, Contains("units"));
  CHECK(split_csv(predict("x,z\n-,-\n1,2\n,\n\n3,4\n,\n")).size() == 4);
  CHECK_THAT(warnings, Contains("only separators") && Contains("passed over: 2"));
}

TEST_CASE_METHOD(SmallTable, "JSON may lack a column that training rows lacked", "[tabular]") {
  infer(repeated("{\"x\": 1, \"y\": 0}\n{\"x\": 2, \"late\": 5, \"y\": 1}\n"), "y");
  const std::string wanted = predict("{\"x\": 1, \"late\": null}\n");
  CHECK(predict("{\"x\": 1}\n") == wanted);
  CHECK_THAT(warnings, Contains("has the column \"late\""));
  CHECK_THROWS_WITH(predict("{\"late\": 1}\n"), Contains("no column \"x\""));
}

}  // namespace
}  // namespace actorflow::test
