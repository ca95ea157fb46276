#include "actors/jobs/examples.hpp"

#include <numeric>

#include "schema/fail.hpp"
#include "storage/dataset/rows.hpp"
#include "storage/dataset/shuffle.hpp"

namespace actorflow {

Examples Examples::in_memory(Tensors tensors) {
  const int64_t count = tensors.back().shape()[0];
  return {Dataset::from_tensors(tensors), count, std::move(tensors)};
}

Dataset Examples::batches(int64_t size) const {
  const Dataset batched = records.batch(std::min(size, count));
  return prepare ? prepare(batched) : batched;
}

Dataset Examples::shuffled_batches(int64_t size, int64_t window) const {
  return Examples{records.shuffle(window), count, {}, prepare}.batches(size).repeat();
}

Examples Examples::gather(std::span<const int64_t> rows) const {
  require(count <= UINT32_MAX, "{} records are too many to hold: set data.stream", count);
  std::vector<RowPlace> places;
  for (const int64_t row : rows) places.push_back({0, static_cast<uint32_t>(row)});
  const Rows all = Rows::of_stacked(count, held);
  Tensors chosen;
  for (Column& column : actorflow::gather({&all, 1}, places).columns)
    chosen.push_back(std::move(column.stacked));
  return in_memory(std::move(chosen));
}

int64_t record_bytes(const Dataset& dataset) {
  int64_t total = 0;
  for (const Component& component : dataset.components()) {
    auto bytes = static_cast<int64_t>(size_of(component.type.dtype));
    for (const int64_t size : component.type.shape) bytes *= size == any ? 1 : size;
    total += bytes;
  }
  return std::max<int64_t>(total, 1);
}

int64_t scan_batch_size(const Dataset& records) {
  return std::clamp<int64_t>((int64_t{2} << 20) / record_bytes(records), 1, 4096);
}

std::vector<int64_t> fixed_shuffle(int64_t count) {
  std::vector<int64_t> items(count);
  std::iota(items.begin(), items.end(), 0);
  shuffle_in_place(items, {});
  return items;
}

}  // namespace actorflow
