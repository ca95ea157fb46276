// TensorFlow's tf.Example: named lists of strings, floats or integers.
#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>

#include <actorflow/tensor.hpp>

namespace actorflow {
namespace wire {
class Example;
}

namespace tensorflow {

/// Finds the same features in one example after another, reusing its memory.
class ExampleReader {
 public:
  /// The values of one feature, which last until the next `read`.
  struct Feature {
    /// False too for one that is named, but is no kind of list.
    bool present = false;
    /// string, float32 or int64.
    DType dtype = DType::string;
    int64_t count = 0;
    /// For strings, pointers to them.
    const void* values = nullptr;

    /// To `count` elements of `dtype`.
    void copy_to(void* target) const;
  };

  explicit ExampleReader(const std::vector<std::string>& keys);
  ExampleReader(const ExampleReader&) = delete;
  ExampleReader& operator=(const ExampleReader&) = delete;
  ~ExampleReader();

  /// A feature for each key. Of those with one name, the last counts. Throws for malformed bytes.
  const std::vector<Feature>& read(std::string_view serialized);

 private:
  std::unique_ptr<wire::Example> example_;
  std::unordered_multimap<std::string, size_t> positions_;
  std::vector<Feature> features_;
};

}  // namespace tensorflow
}  // namespace actorflow
