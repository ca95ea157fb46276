#include <actorflow/tfrecord_writer.hpp>

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "schema/fail.hpp"
#include "storage/file.hpp"
#include "storage/tensorflow/checksum.hpp"
#include "storage/tensorflow/example_writer.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

template <class T>
std::string_view bytes_of(const T& number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

/// Hidden, so that no pattern or folder takes it for data.
fs::path partial_path(const fs::path& path) {
  static std::atomic<int64_t> count;
  return path.parent_path() / fmt::format(".partial-{}-{}", getpid(), count++);
}

void add_feature(tensorflow::ExampleWriter& example, const std::string& key, const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (!tensor.has_value()) return example.add_missing(key);
  if (dtype == DType::string) return example.add(key, tensor.values<std::string>());
  if (is_floating(dtype) && dtype != DType::float64)
    return example.add(key, tensor.cast(DType::float32).values<float>());
  require(is_integer(dtype) || dtype == DType::boolean,
          "the feature {:?} is {}, but a tf.Example holds only float32, int64 and strings: cast it",
          key, dtype);
  if (dtype == DType::uint64) {
    for (const uint64_t value : tensor.values<uint64_t>())
      require(value <= INT64_MAX, "the feature {:?} holds {}, which is too large for int64", key,
              value);
  }
  example.add(key, tensor.cast(DType::int64).values<int64_t>());
}

}  // namespace

class TFRecordWriter::State {
 public:
  State(const fs::path& path, bool gzip)
      : path_{path},
        partial_{partial_path(path)},
        file_{gzopen(partial_.c_str(), gzip ? "wbe" : "wbeT")} {
    if (file_ == nullptr) fail_from_errno("create", path);
    gzbuffer(file_, 1U << 17);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (file_ != nullptr) gzclose(file_);
    std::error_code ignored;
    fs::remove(partial_, ignored);
  }

  void write_with_checksum(std::string_view bytes) {
    write(bytes);
    write(bytes_of(tensorflow::Checksum{}.add(bytes).masked()));
  }

  void commit() {
    if (gzclose(std::exchange(file_, nullptr)) != Z_OK ||
        fsync(FileDescriptor{partial_, O_RDONLY}.get()) != 0 ||
        std::rename(partial_.c_str(), path_.c_str()) != 0) {
      fail_from_errno("write", path_);
    }
    sync_folder(path_.parent_path());
  }

 private:
  void write(std::string_view bytes) {
    if (gzfwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size())
      fail_from_errno("write", path_);
  }

  fs::path path_;
  fs::path partial_;
  gzFile file_;
};

TFRecordWriter::TFRecordWriter(const fs::path& path, const TFRecordOptions& options)
    : state_{std::make_unique<State>(path, options.gzip)} {}
TFRecordWriter::TFRecordWriter(TFRecordWriter&& other) noexcept = default;
TFRecordWriter& TFRecordWriter::operator=(TFRecordWriter&& other) noexcept = default;
TFRecordWriter::~TFRecordWriter() = default;

void TFRecordWriter::write(std::string_view record) {
  if (!state_) fail(ErrorCode::failed_precondition, "the TFRecord writer is closed, or has failed");
  // A record that is half written must never be committed.
  std::unique_ptr<State> state = std::move(state_);
  state->write_with_checksum(bytes_of(uint64_t{record.size()}));
  state->write_with_checksum(record);
  state_ = std::move(state);
}

void TFRecordWriter::close() {
  if (!state_) fail(ErrorCode::failed_precondition, "the TFRecord writer is closed, or has failed");
  std::exchange(state_, nullptr)->commit();
}

std::string encode_example(const NamedTensors& features) {
  tensorflow::ExampleWriter example;
  for (const auto& [key, tensor] : features) add_feature(example, key, tensor);
  return std::string{example.finish()};
}

}  // namespace actorflow
