#pragma once

#include <actorflow/placement.hpp>

namespace actorflow {

inline constexpr int64_t most_partitions = 4096;

/// `embedding` as it is or, with several `partitions`, with its table cut into so many variables.
inline std::function<Output(const Output&)> in_partitions(const nn::Embedding& embedding,
                                                          int64_t partitions) {
  if (partitions == 1) return embedding;
  return nn::PartitionedEmbedding{.vocabulary = embedding.vocabulary,
                                  .units = embedding.units,
                                  .partitioning = {.parts = partitions},
                                  .name = embedding.name};
}

}  // namespace actorflow
