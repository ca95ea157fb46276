// Data files whose records begin with their numbers.
#pragma once

#include <actorflow/data_files.hpp>

#include "tests/support/datasets.hpp"

namespace actorflow::test {

enum class Format { tfrecord, gzipped_tfrecord, csv };

/// The records from `first` on, of uneven lengths around `bytes`. Each holds what looks like more
/// records: TFRecords, or lines in quotes.
void put_numbered_file(const std::filesystem::path& path, Format format, int64_t first,
                       int64_t count, size_t bytes = 40);
Dataset read_numbered(const Files& files, Format format, const ReadOptions& options = {});

}  // namespace actorflow::test
