#include "storage/tensorflow/sorted_table.hpp"

#include "storage/tensorflow/byte_reader.hpp"
#include "storage/tensorflow/checksum.hpp"

namespace actorflow::tensorflow {
namespace {

constexpr size_t footer_size = 48;
constexpr uint64_t magic = 0xdb4775248b80fb57;

void require_whole(bool condition, std::string_view problem) {
  if (!condition) fail(ErrorCode::data_loss, "{}", problem);
}

class TableReader {
 public:
  /// Keys share their beginnings, and a writer starts afresh every 16.
  explicit TableReader(std::string_view file) : file_{file}, bytes_left_{32 * file.size()} {}

  /// Calls `visit(key, value)` for each entry of the block whose offset and size `handle` holds.
  template <class Visit>
  void read_block(ByteReader handle, const Visit& visit) {
    ByteReader entries{without_restarts(checked_block(handle))};
    std::string key;
    while (!entries.at_end()) {
      const uint64_t shared = entries.varint();
      const uint64_t fresh = entries.varint();
      const uint64_t value_size = entries.varint();
      require_whole(shared <= key.size(), "a key is damaged");
      key.resize(shared);
      key += entries.take(fresh);
      spend(key.size());
      visit(key, entries.take(value_size));
    }
  }

 private:
  /// Bounds the work that a small file can ask for.
  void spend(size_t bytes) {
    require_whole(bytes <= bytes_left_, "its blocks or keys repeat too often");
    bytes_left_ -= bytes;
  }

  std::string_view checked_block(ByteReader& handle) {
    ByteReader file{file_};
    file.take(handle.varint());
    const std::string_view block = file.take(handle.varint());
    const std::string_view compression = file.take(1);
    spend(block.size());
    require_whole(Checksum{}.add(block).add(compression).matches(file.fixed<uint32_t>()),
                  "a block is damaged: its checksum is wrong");
    require_whole(compression[0] == 0, "a block is compressed, which no checkpoint's index is");
    return block;
  }

  /// A block ends with a list of 32-bit offsets, and their number.
  static std::string_view without_restarts(std::string_view block) {
    require_whole(block.size() >= sizeof(uint32_t), "a block is too short");
    const uint64_t count =
        ByteReader{block.substr(block.size() - sizeof(uint32_t))}.fixed<uint32_t>();
    const uint64_t size = (count + 1) * sizeof(uint32_t);
    require_whole(size <= block.size(), "a block is too short");
    return block.substr(0, block.size() - size);
  }

  std::string_view file_;
  size_t bytes_left_;
};

}  // namespace

std::map<std::string, std::string> parse_sorted_table(std::string_view file) {
  require_whole(file.size() >= footer_size &&
                    ByteReader{file.substr(file.size() - sizeof magic)}.fixed<uint64_t>() == magic,
                "the file is truncated, or is no index of a TensorFlow checkpoint");
  ByteReader footer{file.substr(file.size() - footer_size)};
  // First come the offset and the size of a block that lists filters, which we do not need.
  footer.varint();
  footer.varint();
  std::map<std::string, std::string> entries;
  TableReader table{file};
  table.read_block(footer, [&](const std::string& /*last_key*/, std::string_view handle) {
    table.read_block(ByteReader{handle},
                     [&](const std::string& key, std::string_view value) { entries[key] = value; });
  });
  return entries;
}

}  // namespace actorflow::tensorflow
