#include "actors/jobs/table/table_inputs.hpp"

#include <actorflow/ops.hpp>

#include "actors/jobs/embedding_layer.hpp"

namespace actorflow {
namespace {

/// The share of categories that training steps hide, so that the ids for unseen ones are learned.
constexpr double hidden_share = 0.02;

}  // namespace

TableInputs::TableInputs(const TableEncoding& encoding, const TableSpec& spec)
    : embedding_units_{spec.embedding_units}, key_options_{spec.keys} {
  nn::Embedding embedding{.units = embedding_units_, .name = "categories"};
  for (const FeatureEncoding& feature : encoding.features) {
    for (const NumericEncoding& number : feature.numbers) {
      bin_edges_.push_back(number.bin_edges);
      most_edges_ = std::max(most_edges_, number.bin_edges.size());
    }
    if (feature.column.role == ColumnRole::key) key_count_ += feature.column.width;
    if (feature.column.role != ColumnRole::categorical) continue;
    unseen_ids_.insert(unseen_ids_.end(), feature.column.width,
                       static_cast<int32_t>(embedding.vocabulary));
    embedding.vocabulary += feature.categories.id_count();
  }
  embedding_ = in_partitions(embedding, spec.embedding_partitions);
}

Output TableInputs::operator()(const Outputs& encoded, bool training) {
  Outputs parts;
  if (!bin_edges_.empty()) parts.push_back(encoded.front());
  if (most_edges_ > 0) parts.push_back(through_bins(encoded.front()));
  if (!unseen_ids_.empty())
    parts.push_back(embedded(encoded[bin_edges_.empty() ? 0 : 1], training));
  if (key_count_ > 0) {
    if (!keys_) keys_ = {encoded.back().graph(), "keys", key_options_};
    parts.push_back(reshape(keys_.lookup(encoded.back()), {any, key_count_ * key_options_.units}));
  }
  return parts.size() == 1 ? parts[0] : concat(parts, 1);
}

/// Each is -0.5 below its bin, 0.5 above it, and linear within.
Output TableInputs::through_bins(const Output& numbers) const {
  const Shape shape{std::ssize(bin_edges_), static_cast<int64_t>(most_edges_) - 1};
  std::vector<float> middles(shape.element_count());
  std::vector<float> slopes(middles.size());
  for (size_t n = 0; n < bin_edges_.size(); ++n) {
    const std::vector<float>& edges = bin_edges_[n];
    for (size_t bin = 0; bin + 1 < edges.size(); ++bin) {
      middles[n * shape[1] + bin] = (edges[bin] + edges[bin + 1]) / 2;
      slopes[n * shape[1] + bin] = 1 / (edges[bin + 1] - edges[bin]);
    }
  }
  Graph graph = numbers.graph();
  const Output values =
      numbers.shape()[1] == shape[0] ? numbers : slice(numbers, {0, 0}, {any, shape[0]});
  const Output offsets = expand_dims(values, -1) - graph.constant(Tensor::of(middles, shape));
  const Output ramps = clip(offsets * graph.constant(Tensor::of(slopes, shape)), -0.5, 0.5);
  return reshape(ramps, {any, shape.element_count()});
}

Output TableInputs::embedded(Output ids, bool training) {
  if (training) {
    ids = select(random_uniform(shape_of(ids)) < hidden_share,
                 ids.graph().constant(Tensor::of(unseen_ids_)), ids);
  }
  return reshape(embedding_(ids), {any, std::ssize(unseen_ids_) * embedding_units_});
}

}  // namespace actorflow
