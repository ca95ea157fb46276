#include "tests/support/small_job.hpp"

namespace actorflow::test {
namespace {

constexpr std::string_view job_text = R"(seed = 3

[data]
train = { features = "train-images.gz", labels = "train-labels" }
test = { features = "test-images.gz", labels = "test-labels" }
scale = 0.01
shuffle_buffer = 50

[[layers]]
type = "conv2d"
filters = 4
size = 3

[[layers]]
type = "batch_norm"
momentum = 0.8
activation = "relu"

[[layers]]
type = "max_pool"

[[layers]]
type = "flatten"

[[layers]]
type = "dropout"
rate = 0.2

[[layers]]
type = "dense"
units = 4

[loss]
type = "softmax_cross_entropy"

[optimizer]
learning_rate = 0.02
schedule = { type = "cosine", length = 8, final_rate = 0.001 }

[training]
batch_size = 32
epochs = 4

[validation]
holdout = 100
)";

void put_examples(const Scratch& scratch, const std::string& name, int64_t count) {
  const Tensor labels = random_tensor({count}, count, 0, 4).cast(DType::uint8);
  Tensor images = random_tensor({count, 8, 8}, 1, 0, 200).cast(DType::uint8);
  const auto pixels = images.mutable_values<uint8_t>();
  for (size_t i = 0; i < pixels.size(); ++i) {
    if (i % 64 / 32 * 2 + i % 8 / 4 == labels.values<uint8_t>()[i / 64]) pixels[i] += 55;
  }
  put_gzip_file(scratch / (name + "-images.gz"), idx_bytes(images));
  put_file(scratch / (name + "-labels"), idx_bytes(labels));
}

}  // namespace

SmallJob::SmallJob() {
  put_file(file, job_text);
  put_examples(scratch, "train", 600);
  put_examples(scratch, "test", 200);
}

void SmallJob::edit(const std::string& from, const std::string& to) const {
  std::string text = contents_of(file);
  put_file(file, text.replace(text.find(from), from.size(), to));
}

std::string SmallJob::place_of(const std::string& text) const {
  const std::string all = contents_of(file);
  const std::string before = all.substr(0, all.find(text));
  return file.string() + ":" + std::to_string(1 + std::ranges::count(before, '\n'));
}

}  // namespace actorflow::test
