#include "tests/support/support.hpp"

#include <zlib.h>

#include <fstream>
#include <random>
#include <thread>

namespace actorflow::test {

namespace fs = std::filesystem;

Scratch::Scratch() {
  std::string pattern = fs::temp_directory_path() / "actorflow-test-XXXXXX";
  REQUIRE(mkdtemp(pattern.data()) != nullptr);
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string contents_of(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream{path, std::ios::binary}.rdbuf();
  return bytes.str();
}

void put_file(const fs::path& path, std::string_view bytes) {
  REQUIRE((std::ofstream{path, std::ios::binary} << bytes).good());
}

void put_gzip_file(const fs::path& path, std::string_view bytes) {
  gzFile file = gzopen(path.c_str(), "wb");
  REQUIRE(gzfwrite(bytes.data(), 1, bytes.size(), file) == bytes.size());
  REQUIRE(gzclose(file) == Z_OK);
}

std::string idx_bytes(const Tensor& tensor) {
  std::string bytes{0, 0, 8, static_cast<char>(tensor.shape().rank())};
  for (const int64_t size : tensor.shape()) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(size >> shift);
  }
  const auto values = tensor.values<uint8_t>();
  return bytes.append(values.begin(), values.end());
}

void flip_byte(const fs::path& path, size_t offset) {
  std::string bytes = contents_of(path);
  bytes.at(offset) ^= 0x55;
  put_file(path, bytes);
}

std::vector<fs::path> table_files(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator{folder / "checkpoints"}) {
    if (entry.path().extension() == ".sst") files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

Tensor random_tensor(const Shape& shape, unsigned seed, double low, double high) {
  std::mt19937 random{seed};
  Tensor tensor{DType::float64, shape};
  for (double& value : tensor.mutable_values<double>())
    value = std::uniform_real_distribution{low, high}(random);
  return tensor;
}

std::vector<double> as_doubles(const Tensor& tensor) {
  return tensor.cast(DType::float64).to_vector<double>();
}

double distance(const Tensor& a, const Tensor& b) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (a.shape() != b.shape()) return infinity;
  const std::vector<double> x = as_doubles(a);
  const std::vector<double> y = as_doubles(b);
  double worst = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    if (x[i] == y[i] || (std::isnan(x[i]) && std::isnan(y[i]))) continue;
    const double gap = std::abs(x[i] - y[i]) / std::max(1.0, std::abs(y[i]));
    worst = std::max(worst, std::isnan(gap) ? infinity : gap);
  }
  return worst;
}

Tensor evaluate(const Output& output, const Feeds& feeds) {
  return Session{output.graph()}.run(feeds, {output})[0];
}

Error error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error{"an error was expected, but none was thrown"};
}

bool eventually(const std::function<bool()>& condition) {
  const auto give_up = std::chrono::steady_clock::now() + 60s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > give_up) return false;
    std::this_thread::sleep_for(100us);
  }
  return true;
}

size_t thread_count() { return std::distance(fs::directory_iterator{"/proc/self/task"}, {}); }

}  // namespace actorflow::test
