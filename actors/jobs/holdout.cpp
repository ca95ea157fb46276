#include "actors/jobs/holdout.hpp"

#include "schema/hash.hpp"

namespace actorflow {
namespace {

/// Of one of the `rows` records in `tensors`.
uint64_t hash_record(const Tensors& tensors, int64_t row, int64_t rows) {
  uint64_t hash = 0;
  const auto add = [&](std::string_view bytes) {
    hash = hash * 0x9e3779b97f4a7c15 + hash64(bytes);
  };
  for (const Tensor& tensor : tensors) {
    if (tensor.dtype() == DType::string) {
      const int64_t width = tensor.size() / rows;
      for (const std::string& text : tensor.values<std::string>().subspan(row * width, width))
        add(text);
    } else {
      const size_t width = tensor.byte_size() / rows;
      add({static_cast<const char*>(tensor.data()) + row * width, width});
    }
  }
  return hash;
}

}  // namespace

void Holdout::consider(const Tensors& batch, int64_t row) {
  if (wanted_ == 0) return;
  const uint64_t hash = hash_record(batch, row, batch[0].shape()[0]);
  if (std::ssize(copies_) == wanted_ && hash > copies_.rbegin()->first) return;
  ++copies_[hash];
  if (std::ssize(copies_) > wanted_) copies_.erase(std::prev(copies_.end()));
}

std::optional<Examples> Holdout::take_from(Examples& training) const {
  if (wanted_ == 0) return std::nullopt;
  if (training.is_streamed()) return take_by_content(training);
  const std::vector<int64_t> order = fixed_shuffle(training.count);
  Examples validation = training.gather(std::span{order}.first(wanted_));
  training = training.gather(std::span{order}.subspan(wanted_));
  return validation;
}

std::optional<Examples> Holdout::take_by_content(Examples& training) const {
  // A record that comes often is a part of the data that training must not miss.
  const int64_t most_copies = 1 + wanted_ / 100;
  const auto hashes = std::make_shared<std::vector<uint64_t>>();
  int64_t count = 0;
  for (const auto& [hash, copies] : copies_) {
    if (copies > most_copies || count + copies > wanted_) continue;
    hashes->push_back(hash);
    count += copies;
  }
  if (count == 0) return std::nullopt;
  const auto is_held = [hashes](const Tensors& record) {
    const uint64_t hash = hash_record(record, 0, 1);
    return hash <= hashes->back() && std::ranges::binary_search(*hashes, hash);
  };
  Examples validation{training.records.filter(is_held).cache({.memory_bytes = size_t{64} << 20}),
                      count,
                      {},
                      training.prepare};
  training.records =
      training.records.filter([is_held](const Tensors& record) { return !is_held(record); });
  training.count -= count;
  return validation;
}

}  // namespace actorflow
