#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include <actorflow/tensor.hpp>

namespace actorflow {

/// Where the tensors for one piece of a step meet its Recvs, whichever comes first. Thread-safe.
class Inbox {
 public:
  struct Key {
    uint64_t channel = 0;
    /// As in `Scene`.
    uint64_t iteration = 0;
    auto operator<=>(const Key&) const = default;
  };
  /// Gets nothing if the inbox was closed first.
  using Taker = std::function<void(std::optional<Tensor>)>;

  void put(Key key, Tensor value);
  /// Calls `taker` once: now, or from `put` or `close`.
  void take(Key key, Taker taker);
  /// Drops what has come, and all that comes later.
  void close();

 private:
  std::mutex mutex_;
  std::map<Key, Tensor> arrived_;
  std::map<Key, Taker> waiting_;
  bool closed_ = false;
};

}  // namespace actorflow
