// How the data tools read files of any format.
#pragma once

#include <actorflow/data_tools.hpp>

namespace actorflow {

/// Empty files go with any. If all are empty, they are TFRecords.
DataFormat format_of(const Files& files, const DataOptions& options);

/// For any format but a table.
Dataset read_records(const Files& files, DataFormat format, const ReadOptions& options);

/// The dtype that the options give each column of the table, if they give one: string or float64.
std::vector<std::optional<DType>> chosen_dtypes(const Files& files, const TableSurvey& table,
                                                const DataOptions& options);

/// Reads a dataset to its end, and counts the elements as `records`.
InputStats read_through(const Dataset& dataset, const IteratorOptions& options);

}  // namespace actorflow
