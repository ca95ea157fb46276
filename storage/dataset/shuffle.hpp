#pragma once

#include <cstddef>
#include <vector>

#include <actorflow/random_stream.hpp>

namespace actorflow {

/// Unlike `std::shuffle`, it gives the same order with every standard library.
template <class Item>
void shuffle_in_place(std::vector<Item>& items, const RandomStream& random) {
  for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[random.below(i, i)]);
}

}  // namespace actorflow
