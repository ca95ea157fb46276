// The expected values are TensorFlow 2.19's.
#include "tests/support/tensorflow_files.hpp"

namespace actorflow::test {
namespace {

using namespace std::string_literals;
using Texts = std::vector<std::string>;

struct Strings {
  Output texts(const Texts& values) { return graph.constant(Tensor::of(values)); }
  template <class T>
  std::string print(T value, const NumberFormat& format) {
    return evaluate(as_string(graph.constant(value), format)).template item<std::string>();
  }
  template <class T>
  T parse(const std::string& text) {
    return evaluate(string_to_number(texts({text}), dtype_of<T>)).template item<T>();
  }
  Texts split(const std::string& record, size_t count, const CsvOptions& options = {}) {
    Texts fields;
    for (const Output& field : decode_csv(texts({record}), Outputs(count, texts({"?"})), options))
      fields.push_back(evaluate(field).item<std::string>());
    return fields;
  }

  Graph graph;
};

TEST_CASE_METHOD(Strings, "strings: numbers print as printf would") {
  CHECK(print(1e30F, {}) == "1000000015047466219876688855040.000000");
  CHECK(print(1234.5, {.precision = 2, .scientific = true}) == "1.23e+03");
  CHECK(print(1.5F, {.shortest = true, .fill = "#"}) == "1.50000");
  CHECK(print(-1, {.width = 4, .fill = "0"}) == "-001");
  CHECK(print(UINT64_MAX, {}) == "18446744073709551615");
  CHECK(print(std::complex<float>{1, 2}, {.precision = 1, .width = 5}) == "(  1.0,  2.0)");
  CHECK(print(true, {.width = 7}) == "true");
  CHECK(print("ab"s, {.width = 4, .fill = "-"}) == "ab  ");
  CHECK(print(1, {.width = 100}).size() == 100);
  CHECK_THROWS_WITH(print(1, {.fill = "n"}), Contains("fill"));
  CHECK_THROWS_WITH(print(1, {.precision = 2}), Contains("floating-point"));
}

TEST_CASE_METHOD(Strings, "strings: their text counts against the memory limit") {
  const Output wide = as_string(graph.constant(Tensor{DType::int32, {1000}}), {.width = 100'000});
  const Output joined =
      string_join({graph.constant(std::string(100'000, 'x')), texts(Texts(1000))});
  Session session{graph, {.runtime = Runtime{1, 1 << 22}, .optimize = false}};
  for (const Output& output : {wide, joined})
    CHECK(error_of([&] { session.run({}, {output}); }).code() == ErrorCode::resource_exhausted);
}

TEST_CASE_METHOD(Strings, "strings: only a whole number in range parses") {
  CHECK(parse<float>(" +.5\n") == 0.5F);
  CHECK(parse<double>("-0x1.8") == -1.5);
  CHECK(parse<float>("1e999") == std::numeric_limits<float>::infinity());
  CHECK(std::isnan(parse<double>("NaN")));
  CHECK(parse<int32_t>("010") == 10);
  CHECK(parse<uint32_t>("3000000000") == 3'000'000'000);
  for (const char* bad : {"", " ", "1f", "1 2", "+-1", "--1", "- 1", "1e", "1,0", "0x"})
    CHECK_THROWS_WITH(parse<float>(bad), Contains("no float32 number"));
  for (const char* bad : {"1.", "0x10", "3000000000", "+", "++1"})
    CHECK_THROWS_WITH(parse<int32_t>(bad), Contains("no int32 number"));
}

TEST_CASE_METHOD(Strings, "strings: raw bytes decode in either order") {
  CHECK(evaluate(decode_raw(texts({"?\x80\0\0@\0\0\0"s}), DType::complex64, false))
            .item<std::complex<float>>() == std::complex<float>{1, 2});
  CHECK(evaluate(decode_raw(texts({"\0\2"s}), DType::boolean)) ==
        Tensor::of<bool>({false, true}, {1, 2}));
  CHECK(evaluate(decode_raw(texts({}), DType::int32)).shape() == Shape{0, 0});
  CHECK_THROWS_WITH(evaluate(decode_raw(texts({"abc"}), DType::int16)),
                    Contains("does not divide"));
  CHECK_THROWS_WITH(evaluate(decode_raw(texts({"ab", "abcd"}), DType::int16)),
                    Contains("the first has 2"));
}

TEST_CASE_METHOD(Strings, "strings: CSV has quotes, defaults and chosen columns") {
  CHECK(split("\"a\"\"b,\n\",,\"\",", 4) == Texts{"a\"b,\n", "?", "?", "?"});
  CHECK(split("a\"b;NA", 2, {.delimiter = ';', .quotes = false, .missing = "NA"}) ==
        Texts{"a\"b", "?"});
  CHECK(split("a,b,c,d\"", 2, {.columns = {0, 2}}) == Texts{"a", "c"});
  for (const char* bad : {"", "a", "a,b,", "a,\"b", "a,\"", "\"a\"b,c", "a\"b,c", "a,b\n"})
    CHECK_THROWS_WITH(split(bad, 2), Contains("record 0"));
  CHECK_THROWS_WITH(evaluate(decode_csv(texts({",a"}), {texts({}), texts({})})[0]),
                    Contains("no default"));
  CHECK_THROWS_WITH(split("a,b", 2, {.columns = {1, 1}}), Contains("must rise"));
}

std::string feature(const std::string& key, const std::string& list) {
  return proto::bytes(1, proto::bytes(1, proto::bytes(1, key) + proto::bytes(2, list)));
}
std::string integers(const std::vector<int64_t>& values) {
  std::string list;
  for (const int64_t value : values) list += proto::number(1, value);
  return proto::bytes(3, list);
}

TEST_CASE_METHOD(Strings, "strings: examples give dense, padded, sparse and ragged features") {
  const std::string word = feature("word", proto::bytes(1, proto::bytes(1, "cat")));
  const Output examples =
      texts({feature("n", integers({0})) + feature("n", integers({1, -2})) + word,
             feature("word", ""), feature("n", integers({3, 4, 5, 6}))});
  const ParsedExamples parsed =
      parse_example(examples, {.dense = {{"word", DType::string, {}, graph.constant("none"s)},
                                         {"n", DType::int64, {any, 2}, graph.constant<int64_t>(9)}},
                               .sparse = {{"word", DType::string}},
                               .ragged = {{"n", DType::int64}}});
  CHECK(evaluate(parsed.dense[0]) == Tensor::of(Texts{"cat", "none", "none"}));
  CHECK(evaluate(parsed.dense[1]) ==
        Tensor::of<int64_t>({1, -2, 9, 9, 9, 9, 9, 9, 3, 4, 5, 6}, {3, 2, 2}));
  CHECK(evaluate(parsed.sparse[0].values) == Tensor::of(Texts{"cat"}));
  CHECK(evaluate(parsed.sparse[0].shape) == Tensor::of<int64_t>({3, 1}));
  CHECK(evaluate(parsed.ragged[0].values) == Tensor::of<int64_t>({1, -2, 3, 4, 5, 6}));
  CHECK(evaluate(parsed.ragged[0].row_splits) == Tensor::of<int64_t>({0, 2, 2, 6}));

  const auto dense = [&](const Output& serialized, const ExampleFeatures::Dense& wanted) {
    return evaluate(parse_example(serialized, {.dense = {wanted}}).dense[0]);
  };
  CHECK(dense(graph.constant(word), {"word", DType::string}) == Tensor::scalar("cat"s));
  CHECK_THROWS_WITH(dense(examples, {"word", DType::string}),
                    Contains("example 1") && Contains("missing"));
  CHECK_THROWS_WITH(dense(examples, {"word", DType::float32}), Contains("is string, not float32"));
  CHECK_THROWS_WITH(dense(examples, {"n", DType::int64, {3}}), Contains("has 2 values"));
  CHECK_THROWS_WITH(dense(examples, {"n", DType::int64, {any, 4}}), Contains("has 2 values"));
  CHECK_THROWS_WITH(dense(texts({word.substr(0, 9)}), {"word", DType::string}),
                    Contains("not a serialized"));
}

}  // namespace
}  // namespace actorflow::test
