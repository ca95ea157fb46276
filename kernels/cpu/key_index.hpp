// Which row of a growing table each key has. ops/growing_layout.hpp says how that is stored.
#pragma once

#include <actorflow/kernel.hpp>

namespace actorflow::cpu {

struct TableKey {
  /// Of an int64 or string tensor, which must outlive it.
  static TableKey at(const Tensor& keys, int64_t index);

  uint64_t hash() const;
  /// What its row starts with. `spread` is as in `GrowingTableOptions`.
  void write_initial(std::span<float> row, double spread) const;

  int64_t word = 0;
  std::string_view text{};
};

/// An int64 variable. Since a graph may assign it anything, a row that it lacks throws.
class IndexMatrix {
 public:
  IndexMatrix(KernelContext& context, size_t input);

  int64_t height() const { return height_; }
  /// Rows are counted from 1.
  int64_t get(int64_t row, int column) const { return this->row(row)[column]; }
  const int64_t* row(int64_t row) const { return data_ + offset_of(row); }
  int64_t* row_to_change(int64_t row);
  void set(int64_t row, int column, int64_t value) { row_to_change(row)[column] = value; }
  /// A copy with zeros below it.
  Tensor enlarged(int64_t height) const;
  void replace(Tensor value);

 private:
  void look();
  int64_t offset_of(int64_t row) const;

  KernelContext& context_;
  size_t input_;
  const int64_t* data_ = nullptr;
  int64_t height_ = 0;
  int64_t width_ = 0;
  Tensor changing_row_;
};

/// Views the last inputs of a kernel. Rows are counted from 1, and 0 is none.
class KeyIndex {
 public:
  KeyIndex(KernelContext& context, size_t input_count);

  int64_t size() const;
  int64_t capacity() const { return entries_.height(); }
  int64_t find(const TableKey& key) const;
  /// The one updated longest ago first.
  Tensor keys(DType dtype) const;

  // For an update.

  void begin_update();
  void touch(int64_t row);
  /// Drops the key that was updated longest ago, if the last `updates` have not had it.
  bool drop_if_idle(int64_t updates);
  /// Counts an update that has had a key with no row. True, once that makes `wanted`.
  bool count_candidate(const TableKey& key, int64_t wanted);
  /// Throws, changing nothing, if memory is short.
  void enlarge(int64_t capacity);
  /// There must be a row to spare. It gives none if memory is short.
  int64_t insert(const TableKey& key);

 private:
  int64_t counted(int counter) const { return counters_.get(1, counter); }
  void count(int counter, int64_t value) { counters_.set(1, counter, value); }
  int64_t bucket_of(int64_t word) const;
  /// Calls `visit(chunk, offset, size)` for each piece of a row's text.
  template <class Visit>
  void for_each_chunk(int64_t row, const Visit& visit) const;
  bool has_text(int64_t row, std::string_view text) const;
  bool make_room_for(std::string_view text);
  int64_t store_text(std::string_view text);
  void link_as_newest(int64_t row);
  void unlink_from_ages(int64_t row);
  void link_in_bucket(int64_t row);
  void drop(int64_t row);

  IndexMatrix entries_;
  IndexMatrix counters_;
  IndexMatrix text_;
  IndexMatrix candidates_;
};

}  // namespace actorflow::cpu
