// TensorFlow's tf.Example: named lists of strings, floats or integers.
#pragma once

#include <cstring>
#include <deque>
#include <string_view>
#include <unordered_map>

#include <actorflow/tensor.hpp>

namespace actorflow::tensorflow {

/// Finds features in one example after another. It copies nothing, and allocates only for a key
/// that it learns. It is fastest when the keys keep their order.
class ExampleReader {
 public:
  /// The values of one feature, which point into the example.
  struct Feature {
    /// Whether the example has its key.
    bool named = false;
    /// False too for one that is named, but is no kind of list.
    bool present = false;
    /// string, float32 or int64.
    DType dtype = DType::string;
    /// A run is one string, or numbers that lie together. If this is negative, `wire` is the only
    /// run. Otherwise it is the whole map entry, whose values begin with the run of this number.
    int32_t first_run = -1;
    int64_t count = 0;
    std::string_view wire{};
    /// If the only run is one integer, its value.
    int64_t integer = 0;

    /// To `count` elements of `dtype`.
    void copy_to(void* target) const {
      if (count != 1 || first_run >= 0) return copy_runs_to(target);
      if (dtype == DType::int64) {
        *static_cast<int64_t*>(target) = integer;
      } else if (dtype == DType::float32) {
        std::memcpy(target, wire.data(), sizeof(float));
      } else {
        // Appending is quicker than assigning, which allows for overlap.
        static_cast<std::string*>(target)->clear();
        static_cast<std::string*>(target)->append(wire);
      }
    }
    /// Points `count` views at its strings.
    void view_strings(std::string_view* target) const;

   private:
    void copy_runs_to(void* target) const;
  };

  /// Finds every feature, and numbers the keys as they first come.
  ExampleReader() = default;
  /// Finds only these, in this order.
  explicit ExampleReader(const std::vector<std::string>& keys);
  ExampleReader(const ExampleReader&) = delete;
  ExampleReader& operator=(const ExampleReader&) = delete;

  /// False if the bytes are malformed. Of the features with one key, the last counts.
  [[nodiscard]] bool try_read(std::string_view serialized);
  /// Likewise, but throws.
  const std::vector<Feature>& read(std::string_view serialized);

  /// One for each key, until the next example is read.
  const std::vector<Feature>& features() const { return features_; }
  /// The numbers of those that the example names. A key that was asked for twice is listed once.
  const std::vector<uint32_t>& named() const { return named_; }
  std::string_view key(size_t number) const { return keys_[number].text; }

 private:
  static constexpr uint32_t no_key = ~uint32_t{0};

  struct Key {
    std::string_view text;
    /// The key that came next the last time.
    uint32_t follower = no_key;
  };

  uint32_t add_key(std::string_view key);
  /// Where to put the feature of the key that comes next: nowhere that counts, if it is not wanted.
  [[gnu::always_inline]] inline Feature& feature_for(std::string_view key);
  uint32_t look_up(std::string_view key);
  void read_entries(std::string_view entries);

  bool learns_keys_ = true;
  std::deque<std::string> texts_;
  std::vector<Key> keys_;
  std::unordered_map<std::string_view, uint32_t> numbers_;
  /// For each key that was asked for again: its number, and that of the first like it.
  std::vector<std::pair<uint32_t, uint32_t>> repeats_;
  std::vector<Feature> features_;
  Feature unwanted_;
  std::vector<uint32_t> named_;
  uint32_t first_key_ = no_key;
  uint32_t last_key_ = no_key;
};

inline constexpr std::string_view not_an_example = "the bytes are not a serialized Example";

}  // namespace actorflow::tensorflow
