#include "kernels/buffer_pool.hpp"

#include <bit>
#include <cstdlib>

#include "schema/fail.hpp"
#include "schema/sanitizers.hpp"

namespace actorflow {
namespace {

constexpr size_t least_cache_limit = size_t{32} << 20;

struct SizeClass {
  size_t index;
  size_t bytes;
};

/// Eight classes to each doubling, so at most an eighth of a large buffer is wasted.
SizeClass size_class(size_t bytes) {
  const size_t last_byte = std::max<size_t>(bytes, 1) - 1;
  const auto shift =
      static_cast<size_t>(std::max(static_cast<int>(std::bit_width(last_byte)), 10) - 4);
  const size_t steps = last_byte >> shift;
  return {(shift - 6) * 8 + steps, (steps + 1) << shift};
}

}  // namespace

struct BufferPool::Block final : detail::Buffer {
  Block(BufferPool* pool, SizeClass size) : pool{pool}, size{size} {
    data = allocate_aligned(size.bytes);
  }
  ~Block() override { std::free(data); }
  void release() noexcept override { pool->take_back(this); }

  BufferPool* pool;
  SizeClass size;
  Block* next = nullptr;
};

std::shared_ptr<BufferPool> BufferPool::create(size_t limit) {
  return {new BufferPool{limit}, [](BufferPool* pool) { pool->close(); }};
}

void BufferPool::require_room(size_t bytes) const {
  const size_t used = used_bytes_.load(std::memory_order_relaxed);
  if (bytes <= limit_ - std::min(used, limit_)) return;
  fail(ErrorCode::resource_exhausted,
       "out of memory: it needs {} bytes, with {} in use and a memory limit of {}", bytes, used,
       limit_);
}

detail::Buffer* BufferPool::allocate(size_t bytes) {
  require_room(bytes);
  const SizeClass size = size_class(bytes);
  const std::lock_guard lock{mutex_};
  Block* block = free_lists_[size.index];
  if (block != nullptr) {
    free_lists_[size.index] = block->next;
    cached_bytes_ -= size.bytes;
    block->references.store(1, std::memory_order_relaxed);
  } else {
    if (cached_bytes_ > std::max(2 * peak_bytes_, least_cache_limit)) free_cached();
    block = new Block{this, size};
    ++system_allocations_;
  }
  used_bytes_ += size.bytes;
  peak_bytes_ = std::max(peak_bytes_, used_bytes_.load());
  sanitizers::limit_access(block->data, bytes, size.bytes);
  return block;
}

void BufferPool::take_back(Block* block) noexcept {
  sanitizers::limit_access(block->data, 0, block->size.bytes);
  std::unique_lock lock{mutex_};
  used_bytes_ -= block->size.bytes;
  if (!closed_) {
    cached_bytes_ += block->size.bytes;
    block->next = std::exchange(free_lists_[block->size.index], block);
    return;
  }
  const bool last = used_bytes_ == 0;
  lock.unlock();
  delete block;
  if (last) delete this;
}

void BufferPool::close() noexcept {
  std::unique_lock lock{mutex_};
  closed_ = true;
  free_cached();
  const bool last = used_bytes_ == 0;
  lock.unlock();
  if (last) delete this;
}

void BufferPool::free_cached() noexcept {
  for (Block*& list : free_lists_) {
    while (list != nullptr) delete std::exchange(list, list->next);
  }
  cached_bytes_ = 0;
}

uint64_t BufferPool::system_allocations() const {
  const std::lock_guard lock{mutex_};
  return system_allocations_;
}

size_t BufferPool::cached_bytes() const {
  const std::lock_guard lock{mutex_};
  return cached_bytes_;
}

}  // namespace actorflow
