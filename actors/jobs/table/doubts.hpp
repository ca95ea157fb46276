#pragma once

#include "actors/jobs/table/encoding.hpp"

namespace actorflow {

/// Tells `hints.on_doubt`, if there is one, of signs that files to test or predict on are not read
/// as they were meant. What makes them unreadable is left for reading them to report.
void report_doubts(const TableEncoding& encoding, const Files& files, TableOptions options,
                   const TableHints& hints);

}  // namespace actorflow
