#pragma once

#include <mutex>

#include "schema/memory.hpp"

namespace actorflow {

/// Keeps freed buffers for reuse, so that steps of steady shapes ask the system for nothing. It
/// starts afresh if it holds over 32 MB and twice what was ever in use at once. Thread-safe.
class BufferPool final : public detail::Allocator {
 public:
  /// The pool goes when this pointer and the last of its buffers have gone.
  static std::shared_ptr<BufferPool> create(size_t limit = SIZE_MAX);

  /// Throws `resource_exhausted` if the buffers in use would exceed the limit.
  detail::Buffer* allocate(size_t bytes) override;
  /// Throws as `allocate` would.
  void require_room(size_t bytes) const;

  size_t limit() const { return limit_; }

  uint64_t system_allocations() const;
  size_t cached_bytes() const;

 private:
  struct Block;

  explicit BufferPool(size_t limit) : limit_{limit} {}
  ~BufferPool() = default;
  void take_back(Block* block) noexcept;
  void close() noexcept;
  void free_cached() noexcept;

  size_t limit_;
  mutable std::mutex mutex_;
  /// A linked list for each size class.
  std::array<Block*, 512> free_lists_{};
  size_t cached_bytes_ = 0;
  /// Written under the mutex.
  std::atomic<size_t> used_bytes_{0};
  size_t peak_bytes_ = 0;
  uint64_t system_allocations_ = 0;
  bool closed_ = false;
};

}  // namespace actorflow
