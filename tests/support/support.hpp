// What every test may use.
#pragma once

#include <catch2/catch.hpp>

#include <actorflow/actorflow.hpp>

template <>
struct Catch::StringMaker<actorflow::Tensor> {
  static std::string convert(const actorflow::Tensor& tensor) { return tensor.to_string(); }
};
template <>
struct Catch::StringMaker<actorflow::Shape> {
  static std::string convert(const actorflow::Shape& shape) { return shape.to_string(); }
};

namespace actorflow::test {

using namespace std::chrono_literals;
using Catch::Contains;

inline const std::filesystem::path source_folder{ACTORFLOW_SOURCE_DIR};

/// A new folder that goes when the test ends.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::string contents_of(const std::filesystem::path& path);
void put_file(const std::filesystem::path& path, std::string_view bytes);
void put_gzip_file(const std::filesystem::path& path, std::string_view bytes);
/// A uint8 tensor as an IDX file holds it.
std::string idx_bytes(const Tensor& tensor);
void flip_byte(const std::filesystem::path& path, size_t offset);
/// The files of a folder's checkpoints, oldest first.
std::vector<std::filesystem::path> table_files(const std::filesystem::path& folder);

/// Uniform between the bounds, and the same each time for one seed.
Tensor random_tensor(const Shape& shape, unsigned seed = 1, double low = -1, double high = 1);
std::vector<double> as_doubles(const Tensor& tensor);
/// The largest difference between elements, relative to those above 1. Infinite if the shapes
/// differ or only one holds a NaN.
double distance(const Tensor& a, const Tensor& b);

/// Computes one output in a new session.
Tensor evaluate(const Output& output, const Feeds& feeds = {});
/// The error that `action` throws. The test fails if there is none.
Error error_of(const std::function<void()>& action);
/// Whether `condition` comes to hold within a time that only a hang could exceed.
bool eventually(const std::function<bool()>& condition);
size_t thread_count();

}  // namespace actorflow::test
