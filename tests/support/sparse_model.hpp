#pragma once

#include <random>

#include "tests/support/support.hpp"

namespace actorflow::test {

/// An embedding that is just large enough to be saved by rows, with an optimizer slot, and a small
/// dense variable. What a step does depends on its number alone.
struct SparseModel {
  static constexpr int64_t rows = 16'400;
  static constexpr uintmax_t table_bytes = rows * 64;

  explicit SparseModel(const std::string& device = "") {
    const auto there = graph.device_scope(device);
    const Variable scale = graph.variable("scale", Tensor::scalar(1.F));
    train = Adagrad{.learning_rate = 0.1}.minimize(mean(square(embedding(ids) * scale - 1)));
  }

  Feeds feeds_of(int64_t step, int64_t count = 20) const {
    std::mt19937 random{static_cast<unsigned>(step)};
    std::vector<int32_t> chosen(count);
    for (int32_t& id : chosen) id = static_cast<int32_t>(random() % rows);
    return {{ids, Tensor::of(chosen)}};
  }
  void step(Session& session, int64_t count = 20) const {
    session.run(feeds_of(session.step(), count), {}, {train});
  }
  /// Returns the digest of what was saved.
  std::string step_and_save(Session& session, const SaveOptions& options = {},
                            int64_t count = 20) const {
    step(session, count);
    session.save(options);
    session.wait_for_save();
    return digest(session.snapshot().variables);
  }

  Graph graph;
  Output ids = graph.placeholder<int32_t>("ids", {any});
  nn::Embedding embedding{.vocabulary = rows, .units = 16};
  Operation train;
};

inline std::string stored_digest(const std::filesystem::path& folder,
                                 const CheckpointChoice& choice = {}) {
  return digest(read_checkpoint(folder, choice).variables);
}

inline uintmax_t newest_file_size(const std::filesystem::path& folder) {
  return std::filesystem::file_size(table_files(folder).back());
}

}  // namespace actorflow::test
