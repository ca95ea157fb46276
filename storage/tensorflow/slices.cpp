#include "storage/tensorflow/slices.hpp"

#include <bit>
#include <charconv>

#include "schema/fail.hpp"
#include "schema/memory.hpp"

namespace actorflow::tensorflow {
namespace {

/// Big-endian in the fewest bytes, after flipping as many leading bits as there are bytes.
void append_ordered(std::string& key, int64_t number) {
  const auto bits =
      static_cast<int>(std::bit_width(static_cast<uint64_t>(std::max(number, ~number))));
  const int size = bits / 7 + 1;
  for (int i = 0; i < size; ++i) {
    const int flipped = std::clamp(size - 8 * i, 0, 8);
    const int64_t byte = number >> std::min(8 * (size - 1 - i), 63);
    key += static_cast<char>(byte ^ (0xff00 >> flipped));
  }
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t at = 0; at <= text.size(); at += parts.back().size() + 1)
    parts.push_back(text.substr(at, text.find(separator, at) - at));
  return parts;
}

int64_t to_size(std::string_view text) {
  int64_t size = -1;
  const bool whole = std::from_chars(text.begin(), text.end(), size).ptr == text.end();
  require(whole && size >= 0, "a slice has {:?} for a size", text);
  return size;
}

}  // namespace

Slice::Slice(const Shape& whole, std::vector<Extent> extents)
    : whole_{whole}, extents_{std::move(extents)} {
  require(whole.element_count() != any && std::ssize(extents_) == whole.rank(),
          "a slice of rank {} does not fit the shape {}", extents_.size(), whole);
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const auto [start, length] = extents_[axis];
    const int64_t size = length == any ? whole[axis] : length;
    require(start >= 0 && size >= 0 && size <= whole[axis] - start,
            "a slice lies outside the shape {}", whole);
    shape_.push_back(size);
  }
}

Slice Slice::parse(std::string_view text) {
  const std::vector<std::string_view> words = split(text, ' ');
  Shape whole;
  for (size_t i = 0; i + 1 < words.size(); ++i) whole.push_back(to_size(words[i]));
  std::vector<Extent> extents;
  for (const std::string_view range : split(words.back(), ':')) {
    const std::vector<std::string_view> ends = split(range, ',');
    require(range == "-" || ends.size() == 2, "the slice {:?} is malformed", text);
    extents.push_back(range == "-" ? Extent{} : Extent{to_size(ends[0]), to_size(ends[1])});
  }
  return {whole, std::move(extents)};
}

std::string Slice::key(std::string_view name) const {
  std::string key{'\0'};
  for (const char c : name) {
    key += c;
    if (c == '\0' || c == '\xff') key += static_cast<char>(~c);
  }
  key += {0, 1};
  key += extents_.empty() ? std::string{'\0'} : std::string{1, static_cast<char>(extents_.size())};
  for (const Extent& extent : extents_) {
    append_ordered(key, extent.start);
    append_ordered(key, extent.length);
  }
  return key;
}

void Slice::for_each_run(const std::function<void(int64_t, int64_t, int64_t)>& visit) const {
  const int64_t count = shape_.element_count();
  const int64_t run = shape_.rank() == 0 ? 1 : shape_[-1];
  for (int64_t first = 0; first < count; first += run) {
    int64_t position = 0;
    int64_t stride = 1;
    int64_t rest = first;
    for (int axis = shape_.rank() - 1; axis >= 0; --axis) {
      position += (extents_[axis].start + rest % shape_[axis]) * stride;
      rest /= shape_[axis];
      stride *= whole_[axis];
    }
    visit(position, first, run);
  }
}

Tensor Slice::cut_from(const Tensor& tensor) const {
  require(tensor.shape() == whole_, "the stored shape is {}, not {}", tensor.shape(), whole_);
  const DType dtype = tensor.dtype();
  Tensor part = Tensor::uninitialized(dtype, shape_);
  for_each_run([&](int64_t from, int64_t to, int64_t count) {
    copy_elements(dtype, advance(tensor.data(), dtype, from),
                  advance(part.mutable_data(), dtype, to), count);
  });
  return part;
}

}  // namespace actorflow::tensorflow
