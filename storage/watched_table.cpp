#include "storage/watched_table.hpp"

#include <bit>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

constexpr uint64_t all_bits = ~uint64_t{0};

uint64_t bit_of(uint64_t row) { return uint64_t{1} << row % 64; }
/// `count` is from 1 to 64.
uint64_t low_bits(size_t count) { return all_bits >> (64 - count); }

size_t row_bytes_of(const Tensor& table) {
  size_t bytes = table.byte_size() / table.shape()[0];
  for (int axis = 1; bytes > RowBatch::most_bytes; ++axis) bytes /= table.shape()[axis];
  return bytes;
}

}  // namespace

bool WatchedTable::is_table(const Tensor& value) {
  const DType dtype = value.dtype();
  return value.byte_size() >= least_bytes && (is_floating(dtype) || is_integer(dtype));
}

WatchedTable::WatchedTable(const Tensor& value, bool is_saved)
    : type_{value.dtype(), value.shape()},
      row_bytes_{row_bytes_of(value)},
      row_count_{value.byte_size() / row_bytes_},
      changed_(word_count()),
      all_changed_{!is_saved} {}

template <class Visit>
void WatchedTable::for_each_row(const Tensor& rows, const Visit& visit) const {
  const uint64_t slices = row_count_ / type_.shape[0];
  const auto visit_all = [&](auto numbers) {
    for (const uint64_t number : numbers) {
      for (uint64_t slice = 0; slice < slices; ++slice) visit(number * slices + slice);
    }
  };
  if (rows.dtype() == DType::int64) return visit_all(rows.values<int64_t>());
  visit_all(rows.values<int32_t>());
}

void WatchedTable::before_changing_all(Watchers watchers) {
  for (const auto& watcher : watchers) {
    const std::shared_ptr<WatchedTable> table = watcher.lock();
    if (!table) continue;
    const std::lock_guard lock{table->mutex_};
    table->all_changed_ = true;
  }
}

bool WatchedTable::before_changing_rows(Watchers watchers, const Tensor& value,
                                        const Tensor& rows) {
  if (watchers.empty()) return value.is_exclusive();
  const std::shared_ptr<WatchedTable> table = watchers[0].lock();
  if (!table) return before_changing_rows(watchers.subspan(1), value, rows);

  const std::lock_guard lock{table->mutex_};
  // Once all has changed, the value may have another shape.
  if (!table->all_changed_)
    table->for_each_row(rows, [&](uint64_t row) { table->changed_[row / 64] |= bit_of(row); });
  // A cut lets go of the buffer for as long as it takes to learn whether anyone else holds it.
  const bool is_cut = table->cut_.data() == value.data() && table->cut_.has_value();
  if (is_cut) table->cut_.reset();
  const bool in_place = before_changing_rows(watchers.subspan(1), value, rows);
  if (is_cut) table->cut_ = value;
  if (is_cut && in_place) table->set_aside(rows);
  return in_place;
}

/// It is part of a commit, so a lack of memory fails the save and not the step.
void WatchedTable::set_aside(const Tensor& rows) noexcept {
  try {
    for_each_row(rows, [&](uint64_t row) {
      if ((wanted_[row / 64] & bit_of(row)) == 0) return;
      wanted_[row / 64] &= ~bit_of(row);
      if (set_aside_.empty() || set_aside_.back().room() == 0) set_aside_.emplace_back(row_bytes_);
      set_aside_.back().add(cut_.data(), row, 1);
    });
  } catch (...) {
    out_of_memory_ = true;
    set_aside_.clear();
    cut_.reset();
  }
}

size_t WatchedTable::collect_changes() {
  const std::lock_guard lock{mutex_};
  all_unsaved_ = std::exchange(all_changed_, false) || all_unsaved_;
  unsaved_.resize(word_count());
  size_t rows = 0;
  for (size_t word = 0; word < unsaved_.size(); ++word)
    rows += std::popcount(unsaved_[word] |= std::exchange(changed_[word], 0));
  return (all_unsaved_ ? row_count_ : rows) * row_bytes_;
}

void WatchedTable::begin_cut(const Tensor& value, bool whole) {
  const std::lock_guard lock{mutex_};
  if (whole) {
    wanted_.assign(word_count(), all_bits);
    wanted_.back() = low_bits((row_count_ - 1) % 64 + 1);
  } else {
    wanted_ = unsaved_;
  }
  cut_ = value;
  next_word_ = 0;
  out_of_memory_ = false;
}

std::optional<RowBatch> WatchedTable::take_set_aside() {
  const std::lock_guard lock{mutex_};
  if (set_aside_.empty() || set_aside_.front().room() > 0) return std::nullopt;
  RowBatch batch = std::move(set_aside_.front());
  set_aside_.pop_front();
  return batch;
}

std::optional<RowBatch> WatchedTable::take_next() {
  RowBatch batch{row_bytes_};
  const std::lock_guard lock{mutex_};
  if (out_of_memory_) fail(ErrorCode::resource_exhausted, "out of memory");
  for (size_t room = batch.room(); next_word_ < wanted_.size() && room > 0;) {
    uint64_t& word = wanted_[next_word_];
    if (word == 0) {
      ++next_word_;
      continue;
    }
    const int first = std::countr_zero(word);
    const size_t count = std::min<size_t>(std::countr_one(word >> first), room);
    batch.add(cut_.data(), next_word_ * 64 + first, count);
    word &= ~(low_bits(count) << first);
    room -= count;
  }
  if (next_word_ == wanted_.size()) cut_.reset();
  if (!batch.values().empty()) return batch;
  if (set_aside_.empty()) return std::nullopt;
  batch = std::move(set_aside_.front());
  set_aside_.pop_front();
  return batch;
}

void WatchedTable::end_cut() {
  const std::lock_guard lock{mutex_};
  cut_.reset();
  wanted_ = RowSet{};
  set_aside_.clear();
}

void WatchedTable::confirm_cut() {
  const std::lock_guard lock{mutex_};
  unsaved_ = RowSet{};
  all_unsaved_ = false;
}

}  // namespace actorflow
