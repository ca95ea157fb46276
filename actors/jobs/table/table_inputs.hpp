#pragma once

#include <actorflow/layers.hpp>

#include "actors/jobs/table/encoding.hpp"

namespace actorflow {

/// What comes before a table job's layers: it makes one list of floats of each encoded row. That
/// has the numbers, how far each has come through each of its bins, and the embeddings of the
/// categories and the keys.
class TableInputs {
 public:
  TableInputs(const TableEncoding& encoding, const TableSpec& spec);

  /// `encoded` is as in `TableEncoding::encoded_components`. Calling it again shares the variables.
  Output operator()(const Outputs& encoded, bool training);

 private:
  Output through_bins(const Output& numbers) const;
  Output embedded(Output ids, bool training);

  std::vector<std::vector<float>> bin_edges_;
  size_t most_edges_ = 0;
  /// For each id of a row, its column's id for unseen values.
  std::vector<int32_t> unseen_ids_;
  int64_t embedding_units_;
  std::function<Output(const Output&)> embedding_;
  int64_t key_count_ = 0;
  GrowingTableOptions key_options_;
  GrowingTable keys_;
};

}  // namespace actorflow
