#include "storage/tensorflow/bundle.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "schema/memory.hpp"
#include "storage/file.hpp"
#include "storage/tensorflow/byte_reader.hpp"
#include "storage/tensorflow/checksum.hpp"
#include "storage/tensorflow/slices.hpp"
#include "storage/tensorflow/sorted_table.hpp"
#include "storage/tensorflow/values.hpp"

namespace actorflow::tensorflow {
namespace {

namespace fs = std::filesystem;

constexpr auto object_graph_key = "_CHECKPOINTABLE_OBJECT_GRAPH";

void require_whole(bool condition, std::string_view problem) {
  if (!condition) fail(ErrorCode::data_loss, "{}", problem);
}

/// The state file names the newest checkpoint first, often by a path on another machine.
fs::path newest_in(const fs::path& folder) {
  const std::string state = read_file(folder / "checkpoint");
  const size_t open = state.find('"');
  const size_t close = state.find('"', open + 1);
  require(open != std::string::npos && close != std::string::npos, "{} names no checkpoint",
          (folder / "checkpoint").string());
  const std::string_view path = std::string_view{state}.substr(open + 1, close - open - 1);
  return folder / path.substr(path.find_last_of("/\\") + 1);
}

fs::path find_prefix(fs::path path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    if (fs::exists(path / "variables.index", ignored)) return path / "variables";
    if (fs::exists(path / "checkpoint", ignored)) return newest_in(path);
    return path / "variables" / "variables";
  }
  const std::string extension = path.extension();
  if (extension == ".index" || extension == ".meta" || extension.starts_with(".data-"))
    return path.replace_extension();
  require(!fs::exists(path, ignored) || fs::exists(path.string() + ".index", ignored),
          "{} is no checkpoint with an .index file, as TensorFlow has written since 0.12",
          path.string());
  return path;
}

template <class T>
std::string_view bytes_of(const T& number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

/// The lengths come first, then their checksum, then the text. The checksums are not of the stored
/// lengths, but of each as a number of 32 bits, if it fits.
Tensor unpack_strings(std::string_view stored, const Shape& shape, Checksum& checksum) {
  ByteReader reader{stored};
  std::vector<uint64_t> lengths(shape.element_count());
  for (uint64_t& length : lengths) {
    length = reader.varint();
    checksum.add(bytes_of(length).substr(0, length > UINT32_MAX ? 8 : 4));
  }
  checksum.add(reader.take(sizeof(uint32_t)));
  Tensor strings{DType::string, shape};
  const std::span<std::string> texts = strings.mutable_values<std::string>();
  for (size_t i = 0; i < lengths.size(); ++i) checksum.add(texts[i] = reader.take(lengths[i]));
  require_whole(reader.at_end(), "its strings do not fill their space");
  return strings;
}

void read_at(const std::string& path, int64_t offset, Tensor& tensor) {
  const FileDescriptor file{path, O_RDONLY};
  auto* data = static_cast<char*>(tensor.mutable_data());
  for (size_t done = 0; done < tensor.byte_size();) {
    const ssize_t count = pread(file.get(), data + done, tensor.byte_size() - done,
                                offset + static_cast<int64_t>(done));
    if (count < 0 && errno != EINTR) fail_from_errno("read", path);
    require_whole(count != 0, path + " is truncated");
    done += std::max<ssize_t>(count, 0);
  }
}

Slice to_slice(const Shape& whole, const wire::BundleEntry::Slice& stored) {
  std::vector<Extent> extents;
  for (const auto& extent : stored.extents())
    extents.push_back({extent.start(), extent.has_length() ? extent.length() : any});
  return {whole, std::move(extents)};
}

}  // namespace

struct Bundle::Entry {
  wire::BundleEntry stored;
  DType dtype = DType::float32;
  Shape shape;
  size_t bytes_in_memory = 0;
};

Bundle::Bundle(const fs::path& path, size_t memory_limit)
    : prefix_{find_prefix(path)}, memory_left_{memory_limit} {
  const std::string bytes = read_file(prefix_ + ".index");
  try {
    index_ = parse_sorted_table(bytes);
    wire::BundleHeader header;
    require_whole(parse(index_[""], header) && header.shard_count() > 0, "its header is missing");
    require(header.big_endian() == 0, "it is from a big-endian machine");
    shard_count_ = header.shard_count();
    index_.erase("");
  } catch (const Error& error) {
    throw error.at(prefix_ + ".index");
  }
}

std::vector<std::string> Bundle::names() const {
  std::vector<std::string> names;
  for (const auto& [key, value] : index_) {
    const bool is_slice = key.starts_with('\0');
    if (!is_slice) names.push_back(key);
  }
  return names;
}

bool Bundle::contains(const std::string& name) const { return index_.contains(name); }

Tensor Bundle::read(const std::string& name) {
  try {
    const Entry found = entry(name);
    claim(found.bytes_in_memory);
    return found.stored.slices().empty() ? read_stored(found) : read_slices(name, found);
  } catch (const Error& error) {
    throw error.at(fmt::format("\"{}\" in the checkpoint {}", name, prefix_));
  }
}

std::vector<std::string> Bundle::names_by_object() {
  if (!contains(object_graph_key)) return {};
  wire::CheckpointObjects graph;
  require_whole(parse(read(object_graph_key).item<std::string>(), graph),
                "the objects of the checkpoint " + prefix_ + " are damaged");
  std::vector<std::string> names;
  for (const auto& object : graph.objects())
    names.push_back(object.values().empty() ? "" : object.values(0).key());
  return names;
}

Bundle::Entry Bundle::entry(const std::string& key) const {
  const auto found = index_.find(key);
  if (found == index_.end()) fail(ErrorCode::not_found, "it is missing");
  Entry entry;
  require_whole(parse(found->second, entry.stored), "its entry in the index is damaged");
  entry.dtype = to_dtype(entry.stored.dtype());
  if (entry.dtype == DType::variant) fail(ErrorCode::unimplemented, "it is no plain tensor");
  entry.shape = to_shape(entry.stored.shape());
  entry.bytes_in_memory = byte_size_of(entry.dtype, entry.shape);
  return entry;
}

void Bundle::claim(size_t bytes) {
  if (bytes > memory_left_)
    fail(ErrorCode::resource_exhausted, "its {} bytes take us past the memory limit", bytes);
  memory_left_ -= bytes;
}

Tensor Bundle::read_stored(const Entry& entry) {
  const wire::BundleEntry& stored = entry.stored;
  const std::string path =
      fmt::format("{}.data-{:05}-of-{:05}", prefix_, stored.shard(), shard_count_);
  const int64_t file_size = lseek(FileDescriptor{path, O_RDONLY}.get(), 0, SEEK_END);
  require_whole(stored.offset() >= 0 && stored.size() >= 0 && file_size >= 0 &&
                    stored.size() <= file_size - stored.offset(),
                path + " is truncated");
  const bool strings = entry.dtype == DType::string;
  require_whole(strings ? entry.shape.element_count() <= stored.size()
                        : entry.bytes_in_memory == static_cast<size_t>(stored.size()),
                "its size does not suit its shape");
  if (strings) claim(stored.size());

  // Booleans are read as bytes, since a file can hold any value in them.
  const DType dtype = strings || entry.dtype == DType::boolean ? DType::uint8 : entry.dtype;
  Tensor tensor = Tensor::uninitialized(dtype, strings ? Shape{stored.size()} : entry.shape);
  read_at(path, stored.offset(), tensor);
  const std::string_view bytes{static_cast<const char*>(tensor.data()), tensor.byte_size()};
  Checksum checksum;
  if (!strings) checksum.add(bytes);
  tensor = strings ? unpack_strings(bytes, entry.shape, checksum) : tensor.cast(entry.dtype);
  require_whole(checksum.matches(stored.checksum()), path + " is damaged: a checksum is wrong");
  return tensor;
}

Tensor Bundle::read_slices(const std::string& name, const Entry& entry) {
  std::vector<std::pair<Slice, Tensor>> parts;
  int64_t missing = entry.shape.element_count();
  for (const auto& stored : entry.stored.slices()) {
    const Slice slice = to_slice(entry.shape, stored);
    const Entry part = this->entry(slice.key(name));
    missing -= slice.shape().element_count();
    require_whole(part.dtype == entry.dtype && part.shape == slice.shape() && missing >= 0,
                  "its slices do not fit it");
    parts.emplace_back(slice, read_stored(part));
  }
  require_whole(missing == 0, "some of its slices are missing");

  const DType dtype = entry.dtype;
  Tensor whole = Tensor::uninitialized(dtype, entry.shape);
  std::vector<bool> covered(whole.size());
  for (const auto& part : parts) {
    part.first.for_each_run([&](int64_t to, int64_t from, int64_t count) {
      const auto run = covered.begin() + to;
      require_whole(std::find(run, run + count, true) == run + count, "its slices overlap");
      std::fill_n(run, count, true);
      copy_elements(dtype, advance(part.second.data(), dtype, from),
                    advance(whole.mutable_data(), dtype, to), count);
    });
  }
  return whole;
}

}  // namespace actorflow::tensorflow
