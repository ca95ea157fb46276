#include "actors/jobs/examples.hpp"

#include <numeric>

#include <actorflow/random_stream.hpp>

#include "schema/memory.hpp"

namespace actorflow {
namespace {

Tensor gather_rows(const Tensor& from, std::span<const int64_t> rows) {
  const DType dtype = from.dtype();
  const Shape record = from.shape().slice(1, from.shape().rank());
  const int64_t width = record.element_count();
  Tensor result = Tensor::uninitialized(dtype, Shape{std::ssize(rows)}.followed_by(record));
  void* next = result.mutable_data();
  for (const int64_t row : rows) {
    copy_elements(dtype, advance(from.data(), dtype, row * width), next, width);
    next = advance(next, dtype, width);
  }
  return result;
}

}  // namespace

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
  Tensors chosen;
  for (const Tensor& tensor : held) chosen.push_back(gather_rows(tensor, rows));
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
  const RandomStream random;
  for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[random.below(i, i)]);
  return items;
}

}  // namespace actorflow
