// Writing TFRecord files and tf.Example records, which TensorFlow can read.
#pragma once

#include <actorflow/checkpoint.hpp>

namespace actorflow {

struct TFRecordOptions {
  bool gzip = false;
};

/// Writes one file, which replaces whatever is at `path` only in `close`. A writer that is
/// destroyed before that, or has thrown, leaves nothing behind.
class TFRecordWriter {
 public:
  explicit TFRecordWriter(const std::filesystem::path& path, const TFRecordOptions& options = {});
  TFRecordWriter(TFRecordWriter&& other) noexcept;
  TFRecordWriter& operator=(TFRecordWriter&& other) noexcept;
  ~TFRecordWriter();

  void write(std::string_view record);
  /// Atomic and durable.
  void close();

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// A serialized tf.Example, with the elements of each tensor as a list. Integers and booleans
/// become int64, and a tensor with no value is a feature of no kind. Throws where a value could
/// change: cast float64 to float32 first.
std::string encode_example(const NamedTensors& features);

}  // namespace actorflow
