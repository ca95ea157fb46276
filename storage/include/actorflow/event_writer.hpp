// Event files, which TensorBoard reads.
#pragma once

#include <filesystem>

#include <actorflow/graph_def.hpp>

namespace actorflow {

/// Adds a file to a folder, which TensorBoard shows as one run. Each call is written at once, or
/// throws. Copies share the file. Thread-safe.
class EventWriter {
 public:
  /// What the folder's earlier files have from `first_step` on is void, so that a run which goes
  /// back to a checkpoint has no doubled curves.
  explicit EventWriter(const std::filesystem::path& folder, int64_t first_step = 0);

  void scalar(std::string_view tag, double value, int64_t step) const;
  /// Of those of the numbers that are finite.
  void histogram(std::string_view tag, const Tensor& values, int64_t step) const;
  /// As for `image_summary`.
  void images(std::string_view tag, const Tensor& images, int64_t step, int64_t most = 3) const;
  /// What a summary op gave.
  void add(const Tensor& summary, int64_t step) const;
  /// Its names, ops, edges and devices.
  void graph(const GraphDef& def) const;

 private:
  class File;
  std::shared_ptr<File> file_;
};

}  // namespace actorflow
