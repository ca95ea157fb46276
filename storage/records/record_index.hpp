// Where a file's records lie. It takes one pass to find out, since neither a TFRecord nor a CSV
// file can be entered safely in the middle: a record may hold what looks like records.
#pragma once

#include "storage/records/record_file.hpp"

namespace actorflow {

/// A sample of a seekable file's marks, in order: first its start, and last `end_of_file`, with the
/// number of its records. It has at most some 65,000.
using RecordIndex = std::vector<Mark>;

/// That of a large file is kept in the options' folder, until the file changes.
RecordIndex index_of(const std::shared_ptr<const RecordFile>& file, const ReadOptions& options,
                     const std::stop_token& stop);

/// Leaves the ends, and marks that are at least `spacing` bytes apart.
RecordIndex thinned(const RecordIndex& index, uint64_t spacing);

}  // namespace actorflow
