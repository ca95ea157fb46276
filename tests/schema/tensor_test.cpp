#include <bit>

#include <actorflow/random_stream.hpp>

#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

TEST_CASE("copies of a tensor share their elements until one is written") {
  const Tensor original = Tensor::of<float>({1, 2, 3, 4}, {2, 2});
  Tensor copy = original;
  CHECK(copy.data() == original.data());
  copy.mutable_values<float>()[0] = 9;
  CHECK(original.to_vector<float>() == std::vector<float>{1, 2, 3, 4});
  CHECK(copy.to_vector<float>() == std::vector<float>{9, 2, 3, 4});
  CHECK(original.rows(1, 2) == Tensor::of<float>({3, 4}, {1, 2}));
  CHECK(original.to_string() == "float32 [2, 2] {1, 2, 3, 4}");
}

TEST_CASE("borrowed memory is never written, and its owner lives as long as the tensor") {
  auto memory = std::make_shared<std::array<int32_t, 2>>(std::array{1, 2});
  const std::weak_ptr watcher = memory;
  Tensor tensor = Tensor::borrow(DType::int32, {2}, memory->data(), memory);
  Tensor changed = tensor;
  changed.mutable_values<int32_t>()[0] = 5;
  CHECK((*memory)[0] == 1);
  memory.reset();
  CHECK_FALSE(watcher.expired());
  tensor.reset();
  CHECK(watcher.expired());
}

TEST_CASE("a tensor refuses what it cannot be") {
  const Tensor tensor = Tensor::of<float>({1, 2});
  CHECK_THROWS_WITH(tensor.values<double>(), Contains("holds float32, not float64"));
  CHECK_THROWS_WITH(tensor.item<float>(), Contains("[2]"));
  CHECK_THROWS_WITH(tensor.reshaped({3}), Contains("[3]"));
  CHECK_THROWS_WITH(tensor.rows(1, 3), Contains("no rows"));
  CHECK_THROWS_WITH(Tensor{}.item<float>(), Contains("no value"));
  CHECK_THROWS_WITH((Tensor{DType::int8, {any}}), Contains("fully known"));
  CHECK_THROWS_WITH((Tensor{DType::int8, {1LL << 40, 1LL << 40}}), Contains("too many"));
  CHECK(error_of([] {
          const Tensor huge{DType::int8, {1LL << 50}};
        }).code() == ErrorCode::resource_exhausted);
}

TEST_CASE("every 16-bit float survives a trip through float") {
  int wrong = 0;
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const float half = std::bit_cast<Float16>(static_cast<uint16_t>(bits));
    const float brain = std::bit_cast<BFloat16>(static_cast<uint16_t>(bits));
    if (!std::isnan(half) && Float16{half}.bits != bits) ++wrong;
    if (!std::isnan(brain) && BFloat16{brain}.bits != bits) ++wrong;
  }
  CHECK(wrong == 0);
  CHECK(Float16{1}.bits == 0x3c00);
  CHECK(Float16{2049}.bits == Float16{2048}.bits);
  CHECK(Float16{2051}.bits == Float16{2052}.bits);
  CHECK(std::isinf(static_cast<float>(Float16{65520})));
  CHECK(std::isnan(static_cast<float>(Float16{NAN})));
  CHECK(std::isnan(static_cast<float>(BFloat16{NAN})));
}

TEST_CASE("casts to integers saturate") {
  CHECK(Tensor::of<float>({-1e9, -1.9F, NAN, 1e9}).cast(DType::int8) ==
        Tensor::of<int8_t>({-128, -1, 0, 127}));
  CHECK(Tensor::scalar(std::complex<float>{0, 2}).cast(DType::boolean).item<bool>());
  CHECK_THROWS_WITH(Tensor::scalar<std::string>("1").cast(DType::int32), Contains("string"));
}

TEST_CASE("partial shapes merge") {
  CHECK(Shape{any, 3}.merge({2, any}) == Shape{2, 3});
  CHECK(Shape::unknown().merge({any}) == Shape{any});
  CHECK_FALSE(Shape{2}.merge({3}));
  CHECK_FALSE(Shape{2}.merge({2, 1}));
  CHECK(Shape{any, 784}.to_string() == "[?, 784]");
  CHECK_THROWS_WITH(Shape{2}[1], Contains("no axis 1"));
  CHECK_THROWS_WITH(Shape{-2}, Contains("-2"));
}

TEST_CASE("device names are parsed, printed and merged") {
  const auto parse = DeviceName::parse;
  const std::string full = "/job:worker/replica:0/task:3/device:GPU:1";
  CHECK(parse(full).to_string() == full);
  CHECK(parse("/cpu:0").to_string() == "/device:CPU:0");
  CHECK(parse("/job:*/task:2/device:GPU:*").to_string() == "/task:2/device:GPU:*");
  CHECK(parse("") == DeviceName{});
  for (const auto* bad :
       {"/job:", "/task:-1", "/task:1x", "/tsak:1", "/device:GPU:a", "/task:99999999999"}) {
    CHECK_THROWS_WITH(parse(bad), Contains(bad));
  }
  CHECK(parse("/job:a/task:1").overridden_by(parse("/task:2/cpu:0")) ==
        parse("/job:a/task:2/cpu:0"));
  CHECK(parse("/job:a").merged_with(parse("/gpu:1")) == parse("/job:a/gpu:1"));
  CHECK_THROWS_WITH(parse("/cpu:0").merged_with(parse("/gpu:0")), Contains("no device is both"));
  CHECK(parse("/job:a/cpu:0").merged_with(parse("/gpu:0"), true) == parse("/job:a"));
  CHECK(parse("/gpu:0").merged_with(parse("/gpu:1"), true) == parse("/gpu:*"));
  CHECK_THROWS(parse("/job:a").merged_with(parse("/job:b"), true));
  CHECK(parse("/gpu:1").matches(parse(full)));
  CHECK_FALSE(parse("/task:0").matches(parse(full)));
}

TEST_CASE("random streams are Philox 4x32-10") {
  // Random123's known answer for a zero counter and key.
  CHECK(RandomStream{}.block(0) ==
        std::array<uint32_t, 4>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
}

GraphDef every_kind_of_attribute() {
  NodeDef node{"n", "Op", {{"a", 2}, {"b"}}, {"c"}, "/job:ps"};
  node.attrs = {{"bool", true},
                {"int", int64_t{-5}},
                {"float", 0.25},
                {"text", std::string{"a\0b", 3}},
                {"dtype", DType::bfloat16},
                {"shape", Shape{any, 0}},
                {"unknown", Shape::unknown()},
                {"strings", Tensor::of<std::string>({"", "xy"})},
                {"nan", Tensor::scalar(NAN)},
                {"ints", std::vector<int64_t>{1, 2}},
                {"floats", std::vector<double>{0.5}},
                {"texts", std::vector<std::string>{"p", ""}},
                {"dtypes", std::vector{DType::string}},
                {"shapes", std::vector<Shape>{{}, {3}}}};
  for (const int number : {1, 2, 3, 4, 5, 6, 8, 9, 10, 14, 17, 18, 19, 22, 23}) {
    node.attrs.set("t" + std::to_string(number),
                   Tensor::of<int>({0, 1, 7}).cast(dtype_from_number(number)));
  }
  return {{node}};
}

TEST_CASE("a graph survives being saved, with every kind of attribute and dtype") {
  const GraphDef graph = every_kind_of_attribute();
  CHECK(GraphDef::from_bytes(graph.to_bytes()) == graph);
}

TEST_CASE("a saved graph that is cut or changed anywhere is refused") {
  const std::string bytes = every_kind_of_attribute().to_bytes();
  for (size_t at = 0; at < bytes.size(); ++at) {
    std::string changed = bytes;
    changed[at] ^= 1;
    REQUIRE(error_of([&] { GraphDef::from_bytes(changed); }).code() == ErrorCode::data_loss);
    REQUIRE(error_of([&] { GraphDef::from_bytes(bytes.substr(0, at)); }).code() ==
            ErrorCode::data_loss);
  }
}

TEST_CASE("a graph from a newer release says so") {
  std::string bytes = GraphDef{}.to_bytes();
  for (const size_t version_and_checksum : {8, 16}) bytes[version_and_checksum] ^= 2;
  CHECK_THROWS_WITH(GraphDef::from_bytes(bytes), Contains("version 3") && Contains("upgrade"));
}

}  // namespace
}  // namespace actorflow::test
