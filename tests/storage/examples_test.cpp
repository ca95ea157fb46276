#include <actorflow/tables.hpp>
#include <actorflow/tfrecord_writer.hpp>

#include "tests/support/tfrecords.hpp"

namespace actorflow::test {
namespace {

using namespace std::string_literals;
using Integers = std::vector<int64_t>;
using Floats = std::vector<float>;

/// A length-delimited field of under 128 bytes.
std::string field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}
std::string entry(const std::string& key, const std::string& feature) {
  return field(1, field(1, key) + field(2, feature));
}
std::string packed_integers(const std::string& varints) { return field(3, field(1, varints)); }

struct ExampleFile {
  void put(const Strings& examples) const { put_file(path, as_tfrecords(examples)); }
  WholePass read(const Strings& examples, const std::vector<ExampleFeature>& features,
                 const ReadOptions& options = {}) const {
    put(examples);
    return WholePass{read_examples(path, features, options)};
  }
  Integers integers_of(const std::string& example) const {
    return read({example}, {{"n", DType::int64, {any}}}).values<int64_t>();
  }

  Scratch scratch;
  std::filesystem::path path = scratch / "a.tfrecord";
};

TEST_CASE("an Example is encoded as TensorFlow encodes it, and never with a loss", "[records]") {
  CHECK(encode_example({{"n", Tensor::of<int32_t>({3, 4})}}) ==
        "\x0a\x0d\x0a\x0b\x0a\x01n\x12\x06\x1a\x04\x0a\x02\x03\x04");
  CHECK(encode_example({{"e", Tensor{DType::float32, {0}}}, {"m", {}}}) ==
        field(1, entry("e", field(2, "")) + entry("m", "")));
  CHECK_THROWS_WITH(encode_example({{"x", Tensor::scalar(0.1)}}), Contains("\"x\" is float64"));
  CHECK_THROWS_WITH(encode_example({{"x", Tensor::scalar(~uint64_t{0})}}), Contains("too large"));
}

TEST_CASE_METHOD(ExampleFile, "Examples give scalars, arrays, lists and fallbacks", "[records]") {
  const std::string long_text(200, 't');
  const Tensor extremes = Tensor::of<int64_t>({INT64_MIN, -1, 0, 127, 128, INT64_MAX});
  const Strings examples{
      encode_example({{"box", Tensor::of<float>({1, 2, 3, 4})},
                      {"ids", extremes},
                      {"word", Tensor::scalar(long_text)}}),
      encode_example({{"extra", Tensor::scalar(1.F)},
                      {"tags", Tensor::of(Strings{"a", "", "c"})},
                      {"word", {}}}),
      encode_example({{"ids", Tensor::of<int64_t>({5, 6})}, {"word", Tensor::scalar(""s)}})};
  const std::vector<ExampleFeature> features{
      {"word", DType::string, {}, Tensor::scalar("none"s)},
      {"box", DType::float32, {2, 2}, Tensor::scalar(-1.F)},
      {"ids", DType::int64, {any, 2}},
      {"tags", DType::string, {any}, Tensor::of(Strings{"x", "y"})},
      {"ids", DType::int64, {any}}};
  const WholePass pass = read(examples, features);
  CHECK(pass.values(0) == Strings{long_text, "none", ""});
  CHECK(pass.elements[0][1] == Tensor::of<float>({1, 2, 3, 4}, {2, 2}));
  CHECK(pass.elements[1][1] == Tensor::of<float>({-1, -1, -1, -1}, {2, 2}));
  CHECK(pass.elements[0][2] == extremes.reshaped({3, 2}));
  CHECK(pass.elements[1][2].shape() == Shape{0, 2});
  CHECK(pass.values(3) == Strings{"x", "y", "a", "", "c", "x", "y"});
  CHECK(pass.values<int64_t>(4) == pass.values<int64_t>(2));
  CHECK(WholePass{read_examples(path, features).padded_batch(3)}.elements[0][2].shape() ==
        Shape{3, 3, 2});
}

TEST_CASE_METHOD(ExampleFile, "integers of every length are read", "[records]") {
  Integers values;
  Strings examples;
  for (int bits = 0; bits < 64; ++bits) {
    for (const uint64_t value :
         {uint64_t{1} << bits, ~uint64_t{0} >> bits, 0x9e3779b97f4a7c15U >> bits})
      examples.push_back(encode_example(
          {{"n", Tensor::scalar(values.emplace_back(static_cast<int64_t>(value)))}}));
  }
  CHECK(read(examples, {{"n", DType::int64}}).values<int64_t>() == values);
}

TEST_CASE_METHOD(ExampleFile, "every encoding of an Example that protobuf allows is read",
                 "[records]") {
  const std::string unknown = "\x78\x05"s + field(9, "skip") +
                              "\x7d"
                              "four";
  const std::string one = entry("n", packed_integers("\x01"));
  CHECK(integers_of(field(1, entry("n", field(3, "\x08\x01\x08\xac\x02")))) == Integers{1, 300});
  CHECK(integers_of(field(1, entry("n", field(3, "\x08\x01" + unknown + field(1, "\x02\x03"))))) ==
        Integers{1, 2, 3});
  CHECK(integers_of(field(1, field(1, field(2, packed_integers("\x07")) + field(1, "n")))) ==
        Integers{7});
  CHECK(integers_of(unknown + field(1, unknown + one + unknown) + unknown) == Integers{1});
  CHECK(integers_of(field(1, one) + field(1, entry("n", packed_integers("\x02")))) == Integers{2});
  CHECK(integers_of(field(1, one + entry("n", ""))).empty());
  CHECK(integers_of("").empty());
  // Lists of one kind are joined, and another kind replaces them.
  CHECK(integers_of(field(1, entry("n", packed_integers("\x01") + field(1, field(1, "s")) +
                                            packed_integers("\x02") + packed_integers("\x03")))) ==
        Integers{2, 3});
  const std::string unpacked = field(2, "\x0d\0\0\x80\x3f\x0d\0\0\0\x40"s);
  CHECK(read({field(1, entry("x", unpacked))}, {{"x", DType::float32, {2}}}).values<float>() ==
        Floats{1, 2});

  for (const std::string& feature :
       {packed_integers("\x80"), packed_integers("\x01\x80"),
        packed_integers(std::string(10, '\x80') + "\x01"), field(2, field(1, "abc")), "\x1a\x05"s})
    CHECK_THROWS_WITH(integers_of(field(1, entry("other", feature))),
                      Contains("not a serialized Example"));
}

TEST_CASE_METHOD(ExampleFile, "the keys of Examples may come in any order", "[records]") {
  std::mt19937 random{2};
  Strings keys{"a",
               "b",
               "ab",
               "",
               "unwanted",
               "feature_1_a",
               "feature_2_a",
               "a long name, 1, that ends alike",
               "a long name, 2, that ends alike"};
  std::vector<ExampleFeature> features;
  for (const std::string& key : keys) {
    if (key != "unwanted") features.push_back({key, DType::string, {}, Tensor::scalar("-"s)});
  }
  Strings examples(200);
  std::map<std::string, Strings> expected;
  for (std::string& example : examples) {
    if (random() % 3 == 0) std::shuffle(keys.begin(), keys.end(), random);
    for (const std::string& key : keys) {
      const std::string& value =
          expected[key].emplace_back(random() % 5 == 0 ? "-" : std::to_string(random()));
      if (value != "-") example += field(1, entry(key, field(1, field(1, value))));
    }
  }
  const WholePass pass = read(examples, features);
  for (size_t i = 0; i < features.size(); ++i) CHECK(pass.values(i) == expected[features[i].name]);
}

TEST_CASE_METHOD(ExampleFile, "an Example that does not fit is damaged", "[records]") {
  const auto with = [](const Tensor& n) {
    return encode_example({{"list", Tensor::of(Floats{1})}, {"n", n}});
  };
  const std::string good = with(Tensor::scalar<int64_t>(1));
  const std::vector<ExampleFeature> features{{"list", DType::float32, {any}}, {"n", DType::int64}};
  const auto [bad, why] = GENERATE_COPY(
      table<std::string, std::string>({{with({}), "\"n\" is missing"},
                                       {with(Tensor::scalar(1.F)), "is float32, not int64"},
                                       {with(Tensor::of<int64_t>({1, 2})), "has 2 values"},
                                       {"plain text", "not a serialized Example"}}));
  CHECK_THROWS_WITH(
      read({good, bad}, features),
      Contains("a.tfrecord, offset " + std::to_string(good.size() + 16)) && Contains(why));
  const WholePass pass = read({bad, good, bad}, features, {.skip_damaged = true});
  CHECK(pass.values<float>() == Floats{1});
  CHECK(pass.skipped == 2);
}

TEST_CASE_METHOD(ExampleFile, "features that no Example can have are refused", "[records]") {
  CHECK_THROWS_WITH(read({}, {}), Contains("at least one"));
  CHECK_THROWS_WITH(read({}, {{"x", DType::float64}}), Contains("not float64"));
  CHECK_THROWS_WITH(read({}, {{"x", DType::float32, {2, any}}}), Contains("first size"));
  CHECK_THROWS_WITH(read({}, {{"x", DType::float32, {2}, Tensor::of(Floats{1})}}),
                    Contains("fallback"));
}

TEST_CASE_METHOD(ExampleFile, "Examples are a table", "[records]") {
  put({encode_example({{"Age", Tensor::scalar(36)},
                       {"pair", Tensor::of(Floats{1, 2})},
                       {"zip", Tensor::scalar("123"s)}}),
       encode_example(
           {{"Age", {}}, {"pair", Tensor{DType::float32, {0}}}, {"late", Tensor::scalar(0.1F)}})});
  const TableSurvey survey = survey_table(path);
  REQUIRE(survey.columns.size() == 4);
  std::vector<TableColumn> columns;
  for (const ColumnSurvey& column : survey.columns) {
    CHECK(column.missing == 1);
    columns.push_back(infer_column(column));
  }
  CHECK(columns[1].name == "late");
  CHECK(columns[2].width == 2);
  CHECK(columns[3].dtype == DType::string);
  const WholePass pass{
      read_table(path, {{" age", DType::float32}, {"late", DType::string}, columns[2]})};
  CHECK(pass.values<float>()[0] == 36);
  CHECK(std::isnan(pass.values<float>()[1]));
  CHECK(pass.values(1) == Strings{"", "0.1"});
  CHECK(pass.elements[0][2] == Tensor::of<double>({1, 2}));
  CHECK_THROWS_WITH(WholePass{read_table(path, {{"Age", DType::int64}})},
                    Contains("offset") && Contains("\"Age\"") && Contains("missing"));
  CHECK_THROWS_WITH(read_table(path, {{"height"}}),
                    Contains("no column \"height\"") && Contains("\"zip\""));

  flip_byte(path, 0);
  CHECK_THROWS_WITH(survey_table(path), Contains("offset 0"));
  CHECK(survey_table(path, {.read = {.skip_damaged = true}}).rows == 1);
}

TEST_CASE_METHOD(ExampleFile, "a mutated Example is read or counted", "[records]") {
  std::mt19937 random{3};
  const std::string example = encode_example({{"f", Tensor::of(Floats{1, 2})},
                                              {"n", Tensor::of<int64_t>({-1, 300})},
                                              {"s", Tensor::of(Strings{"a", "bc"})}});
  Strings examples(5000);
  for (std::string& bytes : examples) bytes = mutated(example, random);
  const ReadOptions skipping{.skip_damaged = true};
  const WholePass pass =
      read(examples,
           {{"f", DType::float32, {2}}, {"n", DType::int64, {any}}, {"s", DType::string, {any}}},
           skipping);
  CHECK(pass.elements.size() + pass.skipped == examples.size());
  CHECK(pass.elements.size() > 100);
  CHECK(pass.skipped > 100);
  const TableSurvey survey = survey_table(path, {.read = skipping});
  CHECK(survey.rows + survey.skipped == std::ssize(examples));
}

}  // namespace
}  // namespace actorflow::test
