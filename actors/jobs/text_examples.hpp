// Text as a job's data: each record is a run of bytes, and its labels are the bytes that follow.
#pragma once

#include "actors/jobs/settings.hpp"

namespace actorflow {

struct JobData;

struct TextSpec {
  static TextSpec read(const Settings& text);

  /// A file, or a folder whose text files are joined in name order.
  std::filesystem::path path;
  int64_t length = 0;
  /// The last of each so many records is for the test; 0 is none.
  int64_t test_every = 0;
};

JobData load_text(const TextSpec& spec);

}  // namespace actorflow
