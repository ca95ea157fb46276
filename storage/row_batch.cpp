#include "storage/row_batch.hpp"

#include <cstring>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

void require_wellformed(bool condition) {
  if (!condition) fail(ErrorCode::data_loss, "a batch of rows is malformed");
}

void put_varint(std::string& bytes, uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes.push_back(static_cast<char>(number | 0x80));
  bytes.push_back(static_cast<char>(number));
}

uint64_t take_varint(std::string_view& bytes) {
  uint64_t number = 0;
  for (int shift = 0;; shift += 7) {
    require_wellformed(shift < 64 && !bytes.empty());
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
}

}  // namespace

RowBatch::RowBatch(size_t row_bytes) : row_bytes_{row_bytes} {
  values_.reserve(most_bytes + most_bytes / 8);  // The runs are appended to it.
}

void RowBatch::add(const void* table, uint64_t first, uint64_t count) {
  if (first != run_end_) {
    end_run();
    run_begin_ = first;
  }
  run_end_ = first + count;
  values_.append(static_cast<const char*>(table) + first * row_bytes_, count * row_bytes_);
}

void RowBatch::end_run() {
  if (run_begin_ == run_end_) return;
  const uint64_t distance = run_begin_ - end_before_run_;
  put_varint(runs_, (distance << 1) ^ (0 - (distance >> 63)));
  put_varint(runs_, run_end_ - run_begin_);
  end_before_run_ = run_end_;
}

std::string RowBatch::to_bytes() && {
  end_run();
  const auto size = static_cast<uint32_t>(values_.size());
  values_.append(runs_).append(reinterpret_cast<const char*>(&size), sizeof size);
  return std::move(values_);
}

size_t RowBatch::apply(std::string_view stored, size_t row_bytes, std::span<char> table) {
  uint32_t size = 0;
  require_wellformed(stored.size() >= sizeof size);
  stored.remove_suffix(sizeof size);
  std::memcpy(&size, stored.data() + stored.size(), sizeof size);
  require_wellformed(size <= stored.size());

  std::string_view values = stored.substr(0, size);
  const uint64_t rows = table.size() / row_bytes;
  uint64_t row = 0;
  for (std::string_view runs = stored.substr(size); !runs.empty();) {
    const uint64_t zigzag = take_varint(runs);
    const uint64_t count = take_varint(runs);
    row += (zigzag >> 1) ^ (0 - (zigzag & 1));
    require_wellformed(row <= rows && count <= rows - row && count * row_bytes <= values.size());
    values.remove_prefix(values.copy(table.data() + row * row_bytes, count * row_bytes));
    row += count;
  }
  require_wellformed(values.empty());
  return size;
}

}  // namespace actorflow
