#pragma once

#include <actorflow/table_job.hpp>

namespace actorflow {

/// Reads the training files twice: for the types of their columns, and then for the values. Throws
/// where a guess could be wrong without a sign, and if there is nothing to learn, or to learn from.
InferredTable infer_table(const TableJob& job, int threads);

/// Whether the job lists the label of its inferred table among the categorical columns.
bool is_label_categorical(const TableJob& job, const InferredTable& table);

}  // namespace actorflow
