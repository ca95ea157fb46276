#pragma once

#include "actors/plan/plan.hpp"

namespace actorflow {

/// What was compiled for the signatures that were used last. Thread-safe.
template <class Compiled>
class SignatureCache {
 public:
  explicit SignatureCache(size_t capacity) : capacity_{capacity} {}

  /// Null if it is not here.
  std::shared_ptr<Compiled> find(const Signature& signature) {
    const std::lock_guard lock{mutex_};
    const auto found = entries_.find(signature);
    if (found == entries_.end()) return nullptr;
    found->second.last_use = ++clock_;
    return found->second.compiled;
  }

  void put(const Signature& signature, const std::shared_ptr<Compiled>& compiled) {
    const std::lock_guard lock{mutex_};
    entries_[signature] = {compiled, ++clock_};
    if (entries_.size() <= capacity_) return;
    entries_.erase(std::ranges::min_element(
        entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
  }

 private:
  struct Entry {
    std::shared_ptr<Compiled> compiled;
    uint64_t last_use = 0;
  };

  size_t capacity_;
  std::mutex mutex_;
  std::map<Signature, Entry> entries_;
  uint64_t clock_ = 0;
};

}  // namespace actorflow
