#include <fcntl.h>
#include <unistd.h>

#include "schema/fail.hpp"
#include "schema/tensor_bytes.hpp"
#include "storage/dataset/stage.hpp"
#include "storage/file.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

size_t memory_of(const Tensor& tensor) {
  size_t bytes = sizeof tensor + tensor.byte_size();
  if (tensor.dtype() != DType::string) return bytes;
  for (const std::string& text : tensor.values<std::string>()) bytes += text.size();
  return bytes;
}

size_t memory_of(const Rows& rows) {
  size_t bytes = sizeof rows;
  for (const Column& column : rows.columns) {
    bytes += memory_of(column.stacked);
    for (const Tensor& item : column.items) bytes += memory_of(item);
  }
  return bytes;
}

/// A slice would keep all that it was cut from.
Rows copy_of(Rows rows) {
  for (Column& column : rows.columns) {
    if (column.stacked.has_value()) column.stacked = column.stacked.clone();
    for (Tensor& item : column.items) item = item.clone();
  }
  return rows;
}

/// Rows in a file that only this process ever reads, so its structs are written as they are.
class Spill {
 public:
  explicit Spill(const fs::path& folder) : folder_{folder}, file_{folder, O_TMPFILE | O_RDWR} {}

  uint64_t size() const { return size_; }

  void append(const Rows& rows) {
    std::string bytes;
    for (const Column& column : rows.columns) {
      if (column.stacked.has_value()) encode(column.stacked, true, bytes);
      for (const Tensor& item : column.items) encode(item, false, bytes);
    }
    const Header header{rows.count, rows.columns.size(), bytes.size()};
    write_all(file_, bytes_of(header), folder_);
    write_all(file_, bytes, folder_);
    size_ += sizeof header + bytes.size();
  }

  /// Thread-safe. Moves `offset` on.
  Rows read(uint64_t& offset) const {
    Header header{};
    read_exactly(&header, sizeof header, offset);
    std::string bytes(header.bytes, '\0');
    read_exactly(bytes.data(), bytes.size(), offset);
    Rows rows{header.rows, std::vector<Column>(header.columns)};
    std::string_view rest = bytes;
    for (Column& column : rows.columns) {
      while (!column.stacked.has_value() && std::ssize(column.items) < rows.count)
        decode(rest, column);
    }
    return rows;
  }

 private:
  struct Header {
    int64_t rows;
    size_t columns;
    size_t bytes;
  };
  struct TensorHeader {
    TensorType type;
    bool is_stacked = false;
    size_t bytes = 0;
  };

  template <class Struct>
  static std::string_view bytes_of(const Struct& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }

  static void encode(const Tensor& tensor, bool is_stacked, std::string& bytes) {
    const TensorBytes elements{tensor};
    bytes += bytes_of(
        TensorHeader{{tensor.dtype(), tensor.shape()}, is_stacked, elements.view().size()});
    bytes += elements.view();
  }

  static void decode(std::string_view& rest, Column& column) {
    TensorHeader header;
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(&header), sizeof header));
    TensorAssembler assembler{header.type.dtype, header.type.shape, header.bytes};
    assembler.append(rest.substr(0, header.bytes));
    rest.remove_prefix(header.bytes);
    (header.is_stacked ? column.stacked : column.items.emplace_back()) =
        std::move(assembler).finish();
  }

  void read_exactly(void* data, size_t size, uint64_t& offset) const {
    if (read_at(file_, data, size, offset, folder_) < size)
      fail(ErrorCode::data_loss, "the cache in {} is truncated", folder_.string());
    offset += size;
  }

  fs::path folder_;
  FileDescriptor file_;
  uint64_t size_ = 0;
};

/// The elements of one pass: those in memory, and then those that did not fit.
struct Recording {
  void add(const Rows& rows, const DatasetCache& options) {
    bytes += memory_of(rows);
    if (bytes <= options.memory_bytes) return in_memory.push_back(copy_of(rows));
    if (!spill) spill.emplace(options.folder.empty() ? fs::temp_directory_path() : options.folder);
    spill->append(rows);
  }

  /// What its shuffles were keyed by.
  std::tuple<uint64_t, std::optional<int>, uint64_t> key;
  std::vector<Rows> in_memory;
  size_t bytes = 0;
  std::optional<Spill> spill;
};

/// The last pass that was whole.
struct Shelf {
  std::mutex mutex;
  std::shared_ptr<const Recording> recording;
};

class RecordingStream final : public Stream {
 public:
  RecordingStream(const DatasetStage& input, StreamContext context, DatasetCache options,
                  Shelf& shelf)
      : options_{std::move(options)}, shelf_{shelf} {
    recording_->key = {context.seed, context.replica, context.branch};
    // A restore in a later epoch must record what the first one did.
    context.epoch = 0;
    input_ = input.open(context, {});
  }

  Rows next(int64_t most) override {
    Rows rows = input_->next(most);
    given_ += rows.count;
    if (rows.count > 0) {
      recording_->add(rows, options_);
    } else {
      const std::lock_guard lock{shelf_.mutex};
      shelf_.recording = recording_;
    }
    return rows;
  }

  void save(InputPosition& position) const override { position.push_back(given_); }

 private:
  DatasetCache options_;
  Shelf& shelf_;
  std::shared_ptr<Recording> recording_ = std::make_shared<Recording>();
  std::unique_ptr<Stream> input_;
  int64_t given_ = 0;
};

class ReplayStream final : public Stream {
 public:
  ReplayStream(std::shared_ptr<const Recording> recording, StreamContext context)
      : recording_{std::move(recording)}, context_{std::move(context)} {}

  Rows next(int64_t most) override {
    throw_if_stopped(context_.stop);
    if (row_ == rows_.count && !load()) return {};
    const int64_t count = std::min(most, rows_.count - row_);
    row_ += count;
    given_ += count;
    return rows_.slice(row_ - count, row_);
  }

  void save(InputPosition& position) const override { position.push_back(given_); }

 private:
  bool load() {
    if (part_ < recording_->in_memory.size()) {
      rows_ = recording_->in_memory[part_++];
    } else if (recording_->spill && offset_ < recording_->spill->size()) {
      rows_ = recording_->spill->read(offset_);
    } else {
      return false;
    }
    row_ = 0;
    return true;
  }

  std::shared_ptr<const Recording> recording_;
  StreamContext context_;
  size_t part_ = 0;
  uint64_t offset_ = 0;
  Rows rows_;
  int64_t row_ = 0;
  int64_t given_ = 0;
};

Stage cached(const Stage& input, const DatasetCache& options) {
  const auto open = [options, shelf = std::make_shared<Shelf>()](const DatasetStage& below,
                                                                 const StreamContext& context,
                                                                 PositionReader position) {
    std::unique_lock lock{shelf->mutex};
    const std::shared_ptr<const Recording> recording = shelf->recording;
    lock.unlock();
    std::unique_ptr<Stream> stream;
    if (recording && recording->key == std::tuple{context.seed, context.replica, context.branch}) {
      stream = std::make_unique<ReplayStream>(recording, context);
    } else {
      stream = std::make_unique<RecordingStream>(below, context, options, *shelf);
    }
    stream->discard(position.take());
    return stream;
  };
  // Each replica needs a shelf of its own.
  const auto distribute = [options](const Stage& below, const Transform&, Sharding& sharding) {
    return cached(below->distribute(sharding), options);
  };
  return Transform{input->components(), {"cache", 0, true}, open, distribute, true}.over(input);
}

}  // namespace

Dataset Dataset::cache(const DatasetCache& options) const {
  return Dataset{cached(stage_, options)};
}

}  // namespace actorflow
