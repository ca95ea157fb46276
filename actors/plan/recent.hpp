#pragma once

#include <algorithm>
#include <vector>

namespace actorflow {

/// The few items that were used last.
template <class Item, size_t Capacity>
class Recent {
 public:
  /// The one that `fits`, or else null. It is valid until the next call.
  template <class Fits>
  Item* find(const Fits& fits) {
    const auto found = std::find_if(items_.begin(), items_.end(), fits);
    if (found == items_.end()) return nullptr;
    std::rotate(items_.begin(), found, found + 1);
    return &items_.front();
  }

  Item& add(Item item) {
    if (items_.size() == Capacity) items_.pop_back();
    return *items_.insert(items_.begin(), std::move(item));
  }

 private:
  /// Most recent first.
  std::vector<Item> items_;
};

}  // namespace actorflow
