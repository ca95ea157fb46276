#pragma once

#include "actors/step/executable.hpp"

namespace actorflow {

/// The executables that were used last, by signature. Thread-safe.
class ExecutableCache {
 public:
  explicit ExecutableCache(size_t capacity) : capacity_{capacity} {}

  /// Null if it is not here.
  std::shared_ptr<Executable> find(const Signature& signature) {
    const std::lock_guard lock{mutex_};
    const auto found = entries_.find(signature);
    if (found == entries_.end()) return nullptr;
    found->second.last_use = ++clock_;
    return found->second.executable;
  }

  void add(const std::shared_ptr<Executable>& executable) {
    const std::lock_guard lock{mutex_};
    entries_.try_emplace(executable->plan().signature, Entry{executable, ++clock_});
    if (entries_.size() <= capacity_) return;
    entries_.erase(std::ranges::min_element(
        entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
  }

 private:
  struct Entry {
    std::shared_ptr<Executable> executable;
    uint64_t last_use;
  };

  size_t capacity_;
  std::mutex mutex_;
  std::map<Signature, Entry> entries_;
  uint64_t clock_ = 0;
};

}  // namespace actorflow
