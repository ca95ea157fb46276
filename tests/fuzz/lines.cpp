#include <actorflow/data_files.hpp>

#include "tests/fuzz/fuzz.hpp"

void actorflow::fuzz::read(std::string_view bytes) {
  const ReadOptions options{.skip_damaged = true, .max_record_bytes = 256};
  DatasetIterator lines = read_lines(as_file(bytes), options).batch(64).iterator({.threads = 1});
  while (lines.next()) continue;
}
