#pragma once

#include "tests/support/support.hpp"

namespace actorflow::test {

/// A job file and its data, in a scratch folder. Its 500 training records are 8x8 images, whose
/// class is the brightest quarter; its model has every source of state that a job can have.
struct SmallJob {
  static constexpr int64_t steps_per_epoch = 16;

  SmallJob();
  /// Rewrites the job file with the first `from` replaced.
  void edit(const std::string& from, const std::string& to) const;
  /// "file:line" of the first line that holds `text`.
  std::string place_of(const std::string& text) const;

  Scratch scratch;
  std::filesystem::path file = scratch / "job.toml";
  std::filesystem::path folder = scratch / "run";
};

}  // namespace actorflow::test
