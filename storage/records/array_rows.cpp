// `read_array_rows`: IDX and npy files, a row at a time.
#include <cstring>

#include "schema/fail.hpp"
#include "schema/memory.hpp"
#include "storage/read_array.hpp"
#include "storage/records/record_file.hpp"

namespace actorflow {
namespace {

size_t read_fully(ByteSource& source, char* data, size_t size) {
  size_t done = 0;
  while (done < size) {
    const size_t count = source.read(data + done, size - done);
    if (count == 0) break;
    done += count;
  }
  return done;
}

/// What a file's header says, and where that puts its rows.
struct StoredRows {
  explicit StoredRows(const DataFile& file);

  int64_t count() const { return layout.shape[0]; }
  TensorType type() const { return {layout.dtype, layout.shape.slice(1, layout.shape.rank())}; }
  std::string truncation() const {
    return fmt::format("the file is truncated: its header promises {} {}, or {} bytes",
                       layout.dtype, layout.shape, end - begin);
  }

  ArrayLayout layout;
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t row_bytes = 0;
};

StoredRows::StoredRows(const DataFile& file) {
  const std::unique_ptr<ByteSource> source = file.open();
  try {
    layout = read_array_header([&](size_t size) {
      std::string bytes(size, '\0');
      bytes.resize(read_fully(*source, bytes.data(), size));
      begin += bytes.size();
      return bytes;
    });
    require(layout.shape.rank() > 0, "the array is a scalar, which has no rows");
    ArrayLayout one_row = layout;
    one_row.shape.set(0, 1);
    const auto bytes_of = [](const TensorType& stored) {
      return byte_size_of(stored.dtype, stored.shape);
    };
    row_bytes = bytes_of(stored_type(one_row));
    require(row_bytes > 0, "the rows of an array of shape {} are empty", layout.shape);
    end = begin + bytes_of(stored_type(layout));
    layout.column_major = layout.column_major && type().shape.element_count() > 1;
  } catch (const Error& error) {
    throw error.at(file.name());
  }
}

/// Fails if the bytes end before the rows do, which a framer cannot tell from the end of a shard.
class PromisedBytes final : public ByteSource {
 public:
  PromisedBytes(std::unique_ptr<ByteSource> source, uint64_t promised, std::string failure)
      : source_{std::move(source)}, left_{promised}, failure_{std::move(failure)} {}

  size_t read(char* data, size_t size) override {
    const size_t count = source_->read(data, size);
    if (count == 0 && left_ > 0) throw Error{ErrorCode::data_loss, failure_};
    left_ -= std::min<uint64_t>(left_, count);
    return count;
  }

 private:
  std::unique_ptr<ByteSource> source_;
  uint64_t left_;
  std::string failure_;
};

/// The bytes that a column-major file would have if it were row-major, as pandas often saves them.
class TransposedBytes final : public ByteSource {
 public:
  TransposedBytes(DataFile file, const StoredRows& rows, uint64_t from, uint64_t to,
                  std::atomic<int64_t>* counter)
      : file_{std::move(file)},
        rows_{rows},
        next_row_{(from - rows.begin) / rows.row_bytes},
        end_row_{(std::min(to, rows.end) - rows.begin) / rows.row_bytes},
        counter_{counter} {}

  size_t read(char* data, size_t size) override {
    if (used_ == block_.size() && next_row_ < end_row_) read_block();
    const size_t count = block_.copy(data, size, used_);
    used_ += count;
    return count;
  }

 private:
  void read_block() {
    constexpr uint64_t block_bytes = uint64_t{8} << 20;
    const uint64_t count = std::min(block_bytes / rows_.row_bytes + 1, end_row_ - next_row_);
    const Shape shape = rows_.type().shape;
    const uint64_t size = rows_.row_bytes / shape.element_count();
    std::string block(count * rows_.row_bytes, '\0');
    std::string column(count * size, '\0');
    for (int64_t i = 0; i < shape.element_count(); ++i) {
      const uint64_t from = rows_.begin + (i * rows_.count() + next_row_) * size;
      if (read_fully(*file_.open(from, from + column.size(), counter_), column.data(),
                     column.size()) < column.size())
        throw Error{ErrorCode::data_loss, rows_.truncation()};
      char* target = block.data() + row_major_index(shape, i) * size;
      for (uint64_t row = 0; row < count; ++row)
        std::memcpy(target + row * rows_.row_bytes, column.data() + row * size, size);
    }
    block_ = std::move(block);
    used_ = 0;
    next_row_ += count;
  }

  DataFile file_;
  StoredRows rows_;
  uint64_t next_row_;
  uint64_t end_row_;
  std::atomic<int64_t>* counter_;
  std::string block_;
  size_t used_ = 0;
};

class RowFramer final : public Framer {
 public:
  RowFramer(uint64_t row_bytes, uint64_t end) : row_bytes_{row_bytes}, end_{end} {}

  void cut(std::string_view bytes, bool is_last, Mark& at,
           std::vector<RawRecord>& records) override {
    for (; at.offset < end_ && bytes.size() >= row_bytes_; at.offset += row_bytes_) {
      records.push_back({.bytes = bytes.substr(0, row_bytes_), .offset = at.offset});
      bytes.remove_prefix(row_bytes_);
    }
    if (bytes.empty() || (at.offset < end_ && !is_last)) return;
    if (at.offset <= end_) {
      records.push_back(
          {.offset = at.offset,
           .damage = at.offset < end_
                         ? "the file is truncated inside a row"
                         : "the file goes on after the rows that its header promises"});
    }
    at.offset += bytes.size();
  }

 private:
  uint64_t row_bytes_;
  uint64_t end_;
};

class ArrayFile final : public RecordFile {
 public:
  ArrayFile(const DataFile& file, const ReadOptions& options) : RecordFile{file}, rows_{file} {
    const bool plain = file.compression() == Compression::none;
    const bool transposed = rows_.layout.column_major;
    if (plain && file.size() != rows_.end && (transposed || !options.skip_damaged)) {
      if (file.size() < rows_.end)
        fail(ErrorCode::data_loss, "{}: {}", file.name(), rows_.truncation());
      fail(ErrorCode::data_loss, "{}: the file goes on after the {} {} that its header promises",
           file.name(), rows_.layout.dtype, rows_.layout.shape);
    }
    require(rows_.row_bytes <= options.max_record_bytes,
            "{}: a row has {} bytes, which is past the limit of {}: if that is right, raise "
            "max_record_bytes (--max-record-bytes)",
            file.name(), rows_.row_bytes, options.max_record_bytes);
    require(
        plain || !transposed,
        "{}: the rows of a compressed array in Fortran order cannot be streamed: decompress it, "
        "or save numpy.ascontiguousarray of it",
        file.name());
  }

  const StoredRows& rows() const { return rows_; }

  std::string framing() const override { return "array rows"; }
  Mark first() const override { return {.offset = rows_.begin}; }
  std::unique_ptr<Framer> framer(size_t /*max_record_bytes*/) const override {
    return std::make_unique<RowFramer>(rows_.row_bytes, rows_.end);
  }
  std::string place(const RawRecord& record) const override {
    return fmt::format("{}, offset {}", file().name(), record.offset);
  }
  std::optional<FixedRecords> fixed_records() const override {
    if (!can_seek() || file().size() != rows_.end) return std::nullopt;
    return FixedRecords{rows_.row_bytes, rows_.count()};
  }

  std::unique_ptr<ByteSource> open(uint64_t from, uint64_t to,
                                   std::atomic<int64_t>* counter) const override {
    if (rows_.layout.column_major)
      return std::make_unique<TransposedBytes>(file(), rows_, from, to, counter);
    const uint64_t promised = std::max(from, std::min(to, rows_.end)) - from;
    return std::make_unique<PromisedBytes>(file().open(from, to, counter), promised,
                                           rows_.truncation());
  }

  Decoded decode(std::span<const RawRecord> records) const override {
    try {
      return {.rows = stack(records)};
    } catch (const Error& error) {
      // Only Unicode strings can be invalid, and rarely are.
      if (error.code() != ErrorCode::invalid_argument) throw;
    }
    Decoded decoded;
    std::vector<RawRecord> whole;
    for (size_t i = 0; i < records.size(); ++i) {
      try {
        stack(records.subspan(i, 1));
        whole.push_back(records[i]);
      } catch (const Error& error) {
        decoded.damage.push_back({i, error.at(place(records[i])).what()});
      }
    }
    decoded.rows = stack(whole);
    return decoded;
  }

 private:
  Rows stack(std::span<const RawRecord> records) const {
    ArrayLayout layout = rows_.layout;
    layout.shape.set(0, std::ssize(records));
    layout.column_major = false;
    const TensorType type = stored_type(layout);
    Tensor stored = Tensor::uninitialized(type.dtype, type.shape);
    auto* next = static_cast<char*>(stored.mutable_data());
    for (const RawRecord& record : records) next += record.bytes.copy(next, record.bytes.size());
    return Rows::of_stacked(std::ssize(records), {from_stored(std::move(stored), layout)});
  }

  StoredRows rows_;
};

}  // namespace

Dataset read_array_rows(const Files& files, const ReadOptions& options) {
  const DataFile first{files.paths().front()};
  const TensorType type = StoredRows{first}.type();
  const auto open = [type, options, first](const DataFile& file) {
    auto array = std::make_shared<ArrayFile>(file, options);
    const TensorType found = array->rows().type();
    require(found == type, "the rows of {} are {} {}, but those of {} are {} {}", file.name(),
            found.dtype, found.shape, first.name(), type.dtype, type.shape);
    return array;
  };
  return record_dataset(files, {{"row", type}}, open, options);
}

}  // namespace actorflow
