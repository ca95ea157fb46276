// TensorFlow's checkpoint format: PREFIX.index, and its shards PREFIX.data-00000-of-00001 and so
// on.
#pragma once

#include <filesystem>
#include <map>

#include <actorflow/tensor.hpp>

namespace actorflow::tensorflow {

/// Reads the index at once and tensors on demand, checking their checksums. Errors name the file.
class Bundle {
 public:
  /// `path` is a prefix, one of its files, a SavedModel, or a folder whose "checkpoint" file names
  /// one. All that is read from it may take `memory_limit` bytes.
  Bundle(const std::filesystem::path& path, size_t memory_limit);

  /// In order.
  std::vector<std::string> names() const;
  bool contains(const std::string& name) const;
  /// A tensor that was saved in slices comes whole.
  Tensor read(const std::string& name);
  /// For a TensorFlow 2 checkpoint, the name of each object's value; empty where it has none.
  std::vector<std::string> names_by_object();

 private:
  struct Entry;

  Entry entry(const std::string& key) const;
  void claim(size_t bytes);
  Tensor read_stored(const Entry& entry);
  Tensor read_slices(const std::string& name, const Entry& entry);

  std::string prefix_;
  size_t memory_left_;
  int shard_count_ = 0;
  std::map<std::string, std::string> index_;
};

}  // namespace actorflow::tensorflow
