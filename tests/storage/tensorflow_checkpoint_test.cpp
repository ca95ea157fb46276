#include <numeric>

#include "storage/tensorflow/slices.hpp"
#include "tests/support/tensorflow_files.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

TEST_CASE("a TensorFlow checkpoint is read across shards, with its strings and slices") {
  const NamedTensors tensors = read_tensorflow_checkpoint(tensorflow_data / "checkpoint/mixed");
  std::vector<int16_t> counting(600);
  std::iota(counting.begin(), counting.end(), 0);
  CHECK(tensors.size() == 23);
  CHECK(tensors.at("sliced") == Tensor::of(counting, {300, 2}));
  CHECK(tensors.at("texts") == Tensor::of<std::string>({"", "a\0b"s, std::string(200, 'x')}));
  CHECK(tensors.at("flags") == Tensor::of<bool>({true, false}));
  for (int i = 0; i < 20; ++i)
    CHECK(tensors.at("layer/weight_" + std::to_string(i)) == Tensor::scalar<double>(i));
}

TEST_CASE("a TensorFlow checkpoint is found by its prefix, its files or its folder") {
  for (const char* path :
       {"meta_graph/model-7", "meta_graph/model-7.index", "meta_graph",
        "meta_graph/model-7.data-00000-of-00001", "version_1", "version_1/variables"}) {
    INFO(path);
    CHECK(read_tensorflow_checkpoint(tensorflow_data / path).at("offset").item<float>() == 0.5F);
  }
  CHECK_THROWS_WITH(read_tensorflow_checkpoint(tensorflow_data / "none"), Contains("none.index"));
  CHECK_THROWS_WITH(read_tensorflow_checkpoint(tensorflow_data / "constants.pb"),
                    Contains("no checkpoint"));
}

TEST_CASE("no damage to a TensorFlow checkpoint changes what is read") {
  const Scratch scratch;
  const fs::path folder = copy_of("checkpoint", scratch);
  const NamedTensors whole = read_tensorflow_checkpoint(folder / "mixed");
  for (const fs::path& file : std::vector<fs::path>{fs::directory_iterator{folder}, {}}) {
    const std::string bytes = contents_of(file);
    size_t unnoticed = 0;
    for (size_t at = 0; at < bytes.size(); ++at) {
      INFO(file << " at " << at);
      flip_byte(file, at);
      try {
        const NamedTensors read = read_tensorflow_checkpoint(folder / "mixed");
        REQUIRE(read == whole);
        ++unnoticed;
      } catch (const Error& error) {
        REQUIRE_THAT(error.what(), Contains("mixed"));
      }
      flip_byte(file, at);
    }
    // The index has padding, and a block that nothing reads.
    CHECK(unnoticed <= (file.extension() == ".index" ? 64 : 0));
    put_file(file, bytes.substr(0, bytes.size() - 1));
    CHECK_THROWS_WITH(read_tensorflow_checkpoint(folder / "mixed"),
                      Contains("truncated") && Contains(file.filename()));
    put_file(file, bytes);
  }
}

TEST_CASE("a slice of a TensorFlow variable must lie within it") {
  using tensorflow::Slice;
  const Tensor whole = Tensor::of<int32_t>({1, 2, 3, 4, 5, 6}, {2, 3});
  CHECK(Slice::parse("2 3 -:1,2").cut_from(whole) == Tensor::of<int32_t>({2, 3, 5, 6}, {2, 2}));
  for (const char* bad : {"2 3 -", "2 3 -:2,2", "2 3 -:1", "2 x -:-", "2 3 -:-1,1", "3 2 -:-", ""})
    CHECK_THROWS_AS(Slice::parse(bad).cut_from(whole), Error);
}

}  // namespace
}  // namespace actorflow::test
