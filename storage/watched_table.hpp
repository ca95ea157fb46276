// Saving a large variable while it is being trained.
//
// Updates mark the rows that they change. A save *cuts* the table: from then on it reads the rows
// that it wants from the live buffer, and an update that gets to one of them first sets its old
// contents aside, for the save to write next. So nothing is copied twice, and what is set aside
// stays small as long as the disk keeps up.
#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include <actorflow/tensor.hpp>

#include "storage/row_batch.hpp"

namespace actorflow {

/// Thread-safe. Rows wider than a `RowBatch` are stored as several narrower ones.
class WatchedTable {
 public:
  using Watchers = std::span<const std::weak_ptr<WatchedTable>>;

  /// Smaller ones are written whole.
  static constexpr size_t least_bytes = size_t{1} << 20;
  static bool is_table(const Tensor& value);

  /// Unless `is_saved`, all of it counts as changed.
  WatchedTable(const Tensor& value, bool is_saved);

  const TensorType& type() const { return type_; }
  size_t row_bytes() const { return row_bytes_; }

  // For whoever holds the variable's lease to write.

  static void before_changing_all(Watchers watchers);
  /// Returns whether `value` may be changed in place: nothing shares it but these watchers' cuts.
  static bool before_changing_rows(Watchers watchers, const Tensor& value, const Tensor& rows);

  // For a save, while nobody can write the variable.

  /// Returns the bytes that have changed since the last cut that was confirmed.
  size_t collect_changes();
  /// After `collect_changes`: of those rows, or of all.
  void begin_cut(const Tensor& value, bool whole);

  // For a save, at any time.

  /// A full batch of the rows that updates have set aside.
  std::optional<RowBatch> take_set_aside();
  /// Nothing once every row of the cut has been taken.
  std::optional<RowBatch> take_next();
  void end_cut();
  /// The last cut is durable. Until then, its rows are also part of the next.
  void confirm_cut();

 private:
  /// A bit for each row.
  using RowSet = std::vector<uint64_t>;

  size_t word_count() const { return (row_count_ + 63) / 64; }
  template <class Visit>
  void for_each_row(const Tensor& rows, const Visit& visit) const;
  void set_aside(const Tensor& rows) noexcept;

  TensorType type_;
  size_t row_bytes_;
  size_t row_count_;

  std::mutex mutex_;
  /// Since the last cut.
  RowSet changed_;
  bool all_changed_;
  /// Between the last cut that was confirmed and the last cut. Empty if none.
  RowSet unsaved_;
  bool all_unsaved_ = false;

  Tensor cut_;
  /// The rows of the cut that are neither taken nor set aside. None is before `next_word_`.
  RowSet wanted_;
  size_t next_word_ = 0;
  std::deque<RowBatch> set_aside_;
  bool out_of_memory_ = false;
};

}  // namespace actorflow
