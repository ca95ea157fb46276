#include "storage/records/byte_source.hpp"

#include <fcntl.h>
#include <isa-l/igzip_lib.h>

#include <cstring>

#include "schema/fail.hpp"
#include "storage/file.hpp"
#include "storage/tensorflow/checksum.hpp"

namespace actorflow {
namespace {

using namespace std::string_view_literals;

class PlainSource final : public ByteSource {
 public:
  PlainSource(const std::string& name, uint64_t from, uint64_t to, std::atomic<int64_t>* counter)
      : path_{name}, file_{path_, O_RDONLY}, offset_{from}, to_{to}, counter_{counter} {}

  size_t read(char* data, size_t size) override {
    const size_t count = read_at(file_, data, std::min(size, to_ - offset_), offset_, path_);
    offset_ += count;
    if (counter_ != nullptr) *counter_ += static_cast<int64_t>(count);
    return count;
  }

 private:
  std::filesystem::path path_;
  FileDescriptor file_;
  uint64_t offset_;
  uint64_t to_;
  std::atomic<int64_t>* counter_;
};

/// Reads on through streams that were joined, as `cat` and bgzip make them.
class InflatingSource final : public ByteSource {
 public:
  InflatingSource(const std::string& name, Compression compression, uint64_t from, uint64_t to,
                  std::atomic<int64_t>* counter)
      : stored_{name, 0, end_of_file, counter}, compression_{compression}, from_{from}, to_{to} {
    isal_inflate_init(&state_);
    state_.block_state = ISAL_BLOCK_FINISH;
  }

  size_t read(char* data, size_t size) override {
    while (offset_ < from_) {
      if (inflate(data, std::min(size, from_ - offset_)) == 0) return 0;
    }
    return offset_ < to_ ? inflate(data, std::min(size, to_ - offset_)) : 0;
  }

 private:
  static constexpr size_t input_size = 1 << 17;
  static constexpr size_t room_to_give_back = sizeof(inflate_state::read_in);

  size_t inflate(char* data, size_t size) {
    state_.next_out = reinterpret_cast<uint8_t*>(data);
    state_.avail_out = static_cast<uint32_t>(std::min<size_t>(size, INT32_MAX));
    const uint32_t room = state_.avail_out;
    while (state_.avail_out == room) {
      if (problem_ != nullptr)
        fail(ErrorCode::data_loss, "the {} data is {}", to_string(compression_), problem_);
      if (state_.block_state == ISAL_BLOCK_FINISH && !begin_stream()) return 0;
      if (state_.avail_in == 0) top_up();
      const bool is_starved = state_.avail_in == 0;
      if (isal_inflate(&state_) != ISAL_DECOMP_OK) {
        problem_ = "damaged";
      } else if (is_starved && state_.avail_out == room &&
                 state_.block_state != ISAL_BLOCK_FINISH) {
        problem_ = "truncated";
      }
    }
    offset_ += room - state_.avail_out;
    return room - state_.avail_out;
  }

  /// Returns false if only zeros are left, which tapes and some tools pad with.
  bool begin_stream() {
    // ISA-L may have taken a few bytes beyond the last stream's end.
    if (const size_t taken = state_.read_in_length / 8; taken > 0) {
      state_.next_in -= taken;
      state_.avail_in += taken;
      std::memcpy(state_.next_in, &state_.read_in, taken);
      state_.read_in_length = 0;
    }
    for (;; ++state_.next_in, --state_.avail_in) {
      if (state_.avail_in == 0) top_up();
      if (state_.avail_in == 0) return false;
      if (*state_.next_in != 0) break;
    }
    // ISA-L forgets a header's flags between calls, so it must have all of one.
    if (state_.avail_in < input_size * 3 / 4) top_up();
    isal_inflate_reset(&state_);
    state_.crc_flag = compression_ == Compression::gzip ? ISAL_GZIP : ISAL_ZLIB;
    return true;
  }

  void top_up() {
    char* const start = input_.data() + room_to_give_back;
    const size_t kept = state_.avail_in;
    if (kept > 0) std::memmove(start, state_.next_in, kept);
    state_.next_in = reinterpret_cast<uint8_t*>(start);
    state_.avail_in += stored_.read(start + kept, input_size - kept);
  }

  PlainSource stored_;
  Compression compression_;
  uint64_t from_;
  uint64_t to_;
  uint64_t offset_ = 0;
  const char* problem_ = nullptr;
  inflate_state state_{};
  std::array<char, room_to_give_back + input_size> input_;
};

void refuse_foreign_formats(const std::string& name, std::string_view start) {
  struct Foreign {
    std::string_view magic;
    std::string_view what;
  };
  constexpr std::array foreign{
      Foreign{"\x28\xb5\x2f\xfd"sv, "compressed with Zstandard: decompress it, or use gzip"},
      Foreign{"\xfd\x37zXZ\0"sv, "compressed with xz: decompress it, or use gzip"},
      Foreign{"BZh91AY&SY"sv, "compressed with bzip2: decompress it, or use gzip"},
      Foreign{"PK\x03\x04"sv, "a ZIP archive or a workbook: unpack it, or save it as CSV"},
      Foreign{"\xd0\xcf\x11\xe0"sv, "an Excel workbook: save it as CSV"},
      Foreign{"PAR1\x15"sv, "a Parquet file: export it as CSV or JSON Lines"},
      Foreign{"ARROW1\0"sv, "an Arrow file: export it as CSV or JSON Lines"}};
  for (const auto& [magic, what] : foreign)
    require(!start.starts_with(magic), "{}: it is {}", name, what);
}

bool has_zlib_header(std::string_view start) {
  if (start.size() < 2) return false;
  const auto method = static_cast<uint8_t>(start[0]);
  const auto flags = static_cast<uint8_t>(start[1]);
  return (method & 0x8f) == 8 && (flags & 0x20) == 0 && (method * 256 + flags) % 31 == 0;
}

/// Some text has a ZLIB header by chance, as "x^2" and "HKD" do, but does not inflate.
bool inflates(const std::string& name) {
  InflatingSource source{name, Compression::zlib, 0, end_of_file, nullptr};
  std::string bytes(1 << 16, '\0');
  size_t filled = 0;
  try {
    while (const size_t count = source.read(bytes.data() + filled, bytes.size() - filled)) {
      if ((filled += count) == bytes.size()) break;
    }
    return true;
  } catch (const Error&) {
    return starts_with_tfrecord(std::string_view{bytes}.substr(0, filled));
  }
}

Compression compression_of(const std::string& name, std::string_view start) {
  if (starts_with_tfrecord(start)) return Compression::none;
  refuse_foreign_formats(name, start);
  if (start.starts_with("\x1f\x8b")) return Compression::gzip;
  const bool is_zlib = start.starts_with("\x78\x9c") || (has_zlib_header(start) && inflates(name));
  return is_zlib ? Compression::zlib : Compression::none;
}

}  // namespace

std::string_view to_string(Compression compression) {
  constexpr std::array names{"NONE", "GZIP", "ZLIB"};
  return names.at(static_cast<size_t>(compression));
}

bool starts_with_tfrecord(std::string_view bytes) {
  uint32_t stored = 0;
  if (bytes.size() < sizeof(uint64_t) + sizeof stored) return false;
  std::memcpy(&stored, bytes.data() + sizeof(uint64_t), sizeof stored);
  return tensorflow::Checksum{}.add(bytes.substr(0, sizeof(uint64_t))).masked() == stored;
}

DataFile::DataFile(const std::filesystem::path& path) : name_{path} {
  std::error_code error;
  size_ = std::filesystem::file_size(path, error);
  errno = error.value();
  if (error) fail_from_errno("open", path);
  compression_ = compression_of(name_, head(16));
}

std::unique_ptr<ByteSource> DataFile::open(uint64_t from, uint64_t to,
                                           std::atomic<int64_t>* counter) const {
  if (compression_ == Compression::none)
    return std::make_unique<PlainSource>(name_, from, to, counter);
  return std::make_unique<InflatingSource>(name_, compression_, from, to, counter);
}

std::string DataFile::head(size_t size) const {
  const auto source = open(0, size);
  std::string bytes;
  std::array<char, 1 << 14> block;
  try {
    while (const size_t count = source->read(block.data(), block.size()))
      bytes.append(block.data(), count);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::data_loss) throw;
    if (bytes.empty()) throw error.at(name_);
  }
  return bytes;
}

}  // namespace actorflow
