#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace actorflow::tensorflow {

/// Serializes one tf.Example after another, reusing its memory.
class ExampleWriter {
 public:
  void add(std::string_view key, std::span<const float> values);
  void add(std::string_view key, std::span<const int64_t> values);
  void add(std::string_view key, std::span<const std::string> values);
  /// A feature of no kind, which readers take for a missing one.
  void add_missing(std::string_view key);

  /// The example of the features added since the last call. It lasts until the next.
  std::string_view finish();

 private:
  void add_list(std::string_view key, uint32_t kind);
  void add_feature(std::string_view key);

  /// The messages, from the innermost. protozero's nested writers would leave out empty ones.
  std::string list_;
  std::string feature_;
  std::string entry_;
  std::string entries_;
  std::string example_;
};

}  // namespace actorflow::tensorflow
