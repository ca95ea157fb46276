// Some rows of a table, as a checkpoint stores them: their values; then two varints for each run of
// consecutive rows, which are its distance from the end of the run before, in zigzag form, and its
// length; and last the size of the values, in four bytes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace actorflow {

class RowBatch {
 public:
  /// Of its values, and so of one row.
  static constexpr size_t most_bytes = size_t{1} << 20;

  explicit RowBatch(size_t row_bytes);

  /// In rows.
  size_t room() const { return (most_bytes - values_.size()) / row_bytes_; }
  /// Copies these rows of `table`, for which it must have room.
  void add(const void* table, uint64_t first, uint64_t count);
  std::string_view values() const { return values_; }
  std::string to_bytes() &&;

  /// Copies the rows of a stored batch into `table`, and returns their bytes. Throws `data_loss`.
  static size_t apply(std::string_view stored, size_t row_bytes, std::span<char> table);

 private:
  void end_run();

  size_t row_bytes_;
  std::string values_;
  std::string runs_;
  uint64_t end_before_run_ = 0;
  uint64_t run_begin_ = 0;
  uint64_t run_end_ = 0;
};

}  // namespace actorflow
