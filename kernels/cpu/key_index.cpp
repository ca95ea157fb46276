#include "kernels/cpu/key_index.hpp"

#include <cstring>

#include "kernels/invocation.hpp"
#include "ops/growing_layout.hpp"
#include "schema/fail.hpp"
#include "schema/hash.hpp"

namespace actorflow::cpu {
namespace {

using namespace growing;

constexpr size_t chunk_bytes = (chunk::width - chunk::bytes) * sizeof(int64_t);

uint64_t hash_words(std::initializer_list<int64_t> words) {
  return hash64({reinterpret_cast<const char*>(words.begin()), words.size() * sizeof(int64_t)});
}

void require_whole(bool is_whole) {
  if (!is_whole) fail(ErrorCode::data_loss, "the index of the growing table is damaged");
}

/// Damaged counters may be at their limits.
int64_t moved(int64_t count, int64_t by) {
  return static_cast<int64_t>(static_cast<uint64_t>(count) + static_cast<uint64_t>(by));
}

}  // namespace

TableKey TableKey::at(const Tensor& keys, int64_t index) {
  if (keys.dtype() == DType::int64) return {keys.values<int64_t>()[index]};
  const std::string& text = keys.values<std::string>()[index];
  return {static_cast<int64_t>(hash64(text)), text};
}

uint64_t TableKey::hash() const { return hash_words({word}); }

void TableKey::write_initial(std::span<float> row, double spread) const {
  if (spread == 0) return std::fill(row.begin(), row.end(), 0.0F);
  for (int64_t unit = 0; unit < std::ssize(row); ++unit) {
    const auto bits = static_cast<int64_t>(hash_words({word, unit}));
    row[unit] = static_cast<float>(spread * static_cast<double>(bits) * 0x1p-63);
  }
}

IndexMatrix::IndexMatrix(KernelContext& context, size_t input) : context_{context}, input_{input} {
  look();
}

void IndexMatrix::look() {
  const Tensor& value = context_.variable(input_);
  data_ = value.values<int64_t>().data();
  height_ = value.shape()[0];
  width_ = value.shape()[1];
}

int64_t IndexMatrix::offset_of(int64_t row) const {
  require_whole(row >= 1 && row <= height_);
  return (row - 1) * width_;
}

int64_t* IndexMatrix::row_to_change(int64_t row) {
  const int64_t offset = offset_of(row);
  if (!changing_row_.has_value()) changing_row_ = Tensor{DType::int64, {1}};
  changing_row_.mutable_values<int64_t>()[0] = row - 1;
  auto* data = static_cast<int64_t*>(KernelAccess::mutable_rows(context_, input_, changing_row_));
  data_ = data;
  return data + offset;
}

Tensor IndexMatrix::enlarged(int64_t height) const {
  Tensor larger = context_.temporary(DType::int64, {height, width_});
  const auto cells = larger.mutable_values<int64_t>();
  std::fill(std::copy_n(data_, height_ * width_, cells.begin()), cells.end(), 0);
  return larger;
}

void IndexMatrix::replace(Tensor value) {
  context_.assign_variable(input_, std::move(value));
  look();
}

KeyIndex::KeyIndex(KernelContext& context, size_t input_count)
    : entries_{context, input_count - 4},
      counters_{context, input_count - 3},
      text_{context, input_count - 2},
      candidates_{context, input_count - 1} {
  require_whole(size() >= 0 && size() <= capacity() && counted(counter::chunks_used) >= 0 &&
                counted(counter::chunks_used) <= text_.height());
}

int64_t KeyIndex::size() const { return counted(counter::keys); }

int64_t KeyIndex::bucket_of(int64_t word) const {
  return static_cast<int64_t>(TableKey{word}.hash() % capacity()) + 1;
}

template <class Visit>
void KeyIndex::for_each_chunk(int64_t row, const Visit& visit) const {
  const auto length = static_cast<size_t>(entries_.get(row, entry::length));
  require_whole(length <= text_.height() * chunk_bytes);
  int64_t piece = entries_.get(row, entry::first_chunk);
  for (size_t offset = 0; offset < length; offset += chunk_bytes) {
    const int64_t next = text_.get(piece, chunk::next);
    visit(piece, offset, std::min(chunk_bytes, length - offset));
    piece = next;
  }
}

bool KeyIndex::has_text(int64_t row, std::string_view text) const {
  if (entries_.get(row, entry::length) != std::ssize(text)) return false;
  bool same = true;
  for_each_chunk(row, [&](int64_t piece, size_t offset, size_t size) {
    same = same && std::memcmp(text_.row(piece) + chunk::bytes, &text[offset], size) == 0;
  });
  return same;
}

int64_t KeyIndex::find(const TableKey& key) const {
  if (size() == 0) return 0;
  int64_t row = entries_.get(bucket_of(key.word), entry::bucket_head);
  for (int64_t left = size(); row != 0; row = entries_.get(row, entry::next)) {
    require_whole(left-- > 0);
    if (entries_.get(row, entry::word) == key.word && has_text(row, key.text)) break;
  }
  return row;
}

Tensor KeyIndex::keys(DType dtype) const {
  Tensor keys{dtype, {size()}};
  int64_t row = counted(counter::oldest);
  for (int64_t i = 0; i < keys.size(); ++i, row = entries_.get(row, entry::newer)) {
    if (dtype == DType::int64) {
      keys.mutable_values<int64_t>()[i] = entries_.get(row, entry::word);
      continue;
    }
    std::string& text = keys.mutable_values<std::string>()[i];
    for_each_chunk(row, [&](int64_t piece, size_t /*offset*/, size_t size) {
      text.append(reinterpret_cast<const char*>(text_.row(piece) + chunk::bytes), size);
    });
  }
  return keys;
}

void KeyIndex::begin_update() { count(counter::updates, moved(counted(counter::updates), 1)); }

void KeyIndex::link_as_newest(int64_t row) {
  const int64_t before = counted(counter::newest);
  int64_t* cells = entries_.row_to_change(row);
  cells[entry::older] = before;
  cells[entry::newer] = 0;
  cells[entry::updated] = counted(counter::updates);
  before == 0 ? count(counter::oldest, row) : entries_.set(before, entry::newer, row);
  count(counter::newest, row);
}

void KeyIndex::unlink_from_ages(int64_t row) {
  const int64_t older = entries_.get(row, entry::older);
  const int64_t newer = entries_.get(row, entry::newer);
  older == 0 ? count(counter::oldest, newer) : entries_.set(older, entry::newer, newer);
  newer == 0 ? count(counter::newest, older) : entries_.set(newer, entry::older, older);
}

void KeyIndex::touch(int64_t row) {
  unlink_from_ages(row);
  link_as_newest(row);
}

void KeyIndex::link_in_bucket(int64_t row) {
  const int64_t bucket = bucket_of(entries_.get(row, entry::word));
  entries_.set(row, entry::next, entries_.get(bucket, entry::bucket_head));
  entries_.set(bucket, entry::bucket_head, row);
}

void KeyIndex::drop(int64_t row) {
  unlink_from_ages(row);
  int64_t before = bucket_of(entries_.get(row, entry::word));
  int link = entry::bucket_head;
  for (int64_t left = size(); entries_.get(before, link) != row; link = entry::next) {
    require_whole(left-- > 0);
    before = entries_.get(before, link);
  }
  entries_.set(before, link, entries_.get(row, entry::next));
  for_each_chunk(row, [&](int64_t piece, size_t /*offset*/, size_t /*size*/) {
    text_.set(piece, chunk::next, counted(counter::free_chunk));
    count(counter::free_chunk, piece);
  });
  entries_.set(row, entry::next, counted(counter::free_row));
  count(counter::free_row, row);
  count(counter::keys, size() - 1);
}

bool KeyIndex::drop_if_idle(int64_t updates) {
  if (size() == 0) return false;
  const int64_t oldest = counted(counter::oldest);
  const uint64_t idle =
      static_cast<uint64_t>(counted(counter::updates)) - entries_.get(oldest, entry::updated);
  if (idle < static_cast<uint64_t>(updates)) return false;
  drop(oldest);
  return true;
}

bool KeyIndex::count_candidate(const TableKey& key, int64_t wanted) {
  if (wanted <= 1 || candidates_.height() == 0) return true;
  const uint64_t hash = key.hash();
  // The row comes from another hash, so that all 48 bits tell its keys apart.
  const auto set = static_cast<int64_t>(hash_words({key.word, -1}) % candidates_.height()) + 1;
  const auto mark = static_cast<int64_t>(hash) & ~largest_count;
  int64_t* first = candidates_.row_to_change(set);
  int64_t* last = first + candidates_in_row - 1;
  const auto is_same = [&](int64_t cell) { return (cell & ~largest_count) == mark; };
  int64_t* place = std::find_if(first, last, is_same);
  const bool is_known = is_same(*place);
  const int64_t seen = (is_known ? *place & largest_count : 0) + 1;
  if (seen >= std::min(wanted, largest_count)) {
    *std::copy(place + 1, last + 1, place) = 0;
    return true;
  }
  std::copy_backward(first, place, place + 1);
  *first = mark | seen;
  return false;
}

void KeyIndex::enlarge(int64_t capacity) {
  Tensor larger = entries_.enlarged(capacity);
  const auto cells = larger.mutable_values<int64_t>();
  for (int64_t row = 0; row < capacity; ++row) cells[row * entry::width + entry::bucket_head] = 0;
  entries_.replace(std::move(larger));
  int64_t row = counted(counter::oldest);
  for (int64_t left = size(); left > 0; --left, row = entries_.get(row, entry::newer))
    link_in_bucket(row);
}

bool KeyIndex::make_room_for(std::string_view text) {
  auto needed = static_cast<int64_t>((text.size() + chunk_bytes - 1) / chunk_bytes);
  for (int64_t piece = counted(counter::free_chunk); piece != 0 && needed > 0; --needed)
    piece = text_.get(piece, chunk::next);
  const int64_t least = counted(counter::chunks_used) + needed;
  if (least <= text_.height()) return true;
  try {
    text_.replace(text_.enlarged(std::max(least, 2 * text_.height())));
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

int64_t KeyIndex::store_text(std::string_view text) {
  int64_t first = 0;
  for (size_t piece = (text.size() + chunk_bytes - 1) / chunk_bytes; piece-- > 0;) {
    int64_t row = counted(counter::free_chunk);
    if (row != 0) {
      count(counter::free_chunk, text_.get(row, chunk::next));
    } else {
      count(counter::chunks_used, row = counted(counter::chunks_used) + 1);
    }
    int64_t* cells = text_.row_to_change(row);
    std::fill_n(cells, chunk::width, 0);
    cells[chunk::next] = std::exchange(first, row);
    text.copy(reinterpret_cast<char*>(cells + chunk::bytes), chunk_bytes, piece * chunk_bytes);
  }
  return first;
}

int64_t KeyIndex::insert(const TableKey& key) {
  if (!make_room_for(key.text)) return 0;
  int64_t row = counted(counter::free_row);
  if (row != 0) {
    count(counter::free_row, entries_.get(row, entry::next));
  } else {
    count(counter::rows_used, row = moved(counted(counter::rows_used), 1));
  }
  const int64_t first_chunk = store_text(key.text);
  int64_t* cells = entries_.row_to_change(row);
  cells[entry::word] = key.word;
  cells[entry::first_chunk] = first_chunk;
  cells[entry::length] = std::ssize(key.text);
  link_in_bucket(row);
  link_as_newest(row);
  count(counter::keys, size() + 1);
  return row;
}

}  // namespace actorflow::cpu
