#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

using namespace std::string_literals;

Tensor texts(const std::vector<std::string>& values) { return Tensor::of(values); }

/// A tf.Example whose feature "n" is the integers 3 and 4.
const std::string example = "\x0a\x0d\x0a\x0b\x0a\x01n\x12\x06\x1a\x04\x0a\x02\x03\x04";

Rows string_rows() {
  return {
      {"AsString",
       {reals({1.25, -3})},
       [](In x) { return string_to_number(as_string(x[0], {.precision = 0})); },
       reals({1, -3})},
      {"DecodeCSV",
       {texts({"a,2", "b,"}), texts({}), ints({7})},
       [](In x) {
         return decode_csv(x[0], {x[1], x[2]})[1];
       },
       ints({2, 7})},
      {"DecodeRaw",
       {texts({"\1\0\0\1"s})},
       [](In x) { return decode_raw(x[0], DType::int16); },
       reals({1, 256}, {1, 2})},
      {"StringJoin",
       {texts({"1", "2"}), Tensor::scalar("5"s)},
       [](In x) { return string_to_number(string_join(x, ".")); },
       reals({1.5, 2.5})},
      // The example in TensorFlow's documentation.
      {"StringToHashBucketFast",
       {texts({"Hello", "TensorFlow", "2.x"})},
       [](In x) { return string_to_hash_bucket(x[0], 3); },
       ints({0, 2, 2})},
      {"StringToNumber",
       {texts({" -12", "+7"})},
       [](In x) { return string_to_number(x[0], DType::int64); },
       ints({-12, 7})},
  };
}

Rows example_rows() {
  const Tensor fallback = Tensor::of<int64_t>({8, 9});
  const Attrs shapes{{"dense_shapes", std::vector{Shape{2}}}};
  Attrs single = shapes;
  single.set("dense_keys", std::vector{"n"s});
  return {
      {"ParseExample",
       {texts({example, ""}), texts({}), Tensor::scalar("n"s), fallback},
       raw("ParseExample", shapes),
       reals({3, 4, 8, 9}, {2, 2})},
      {"ParseExampleV2",
       {texts({"", example})},
       [](In x) {
         return parse_example(x[0], {.sparse = {{"n", DType::int64}}}).sparse[0].indices;
       },
       reals({1, 0, 1, 1}, {2, 2})},
      {"ParseSingleExample",
       {Tensor::scalar(example), fallback},
       raw("ParseSingleExample", single),
       reals({3, 4})},
  };
}

const TablePart part{string_rows, example_rows};

}  // namespace
}  // namespace actorflow::test
