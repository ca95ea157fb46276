// The variables of one part of a growing table. Checkpoints hold them, so the layout is fixed.
//
// Beside its float32 rows, a part has four int64 matrices. In them a row is named by its number
// plus one, so that zeros are an empty table.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace actorflow::growing {

/// A row for each of the table's. Row i also holds the head of hash bucket i.
namespace entry {
/// `word` is an integer key, or a string's hash. `next` is in its bucket, or among the free rows.
/// `older` and `newer` order the keys by `updated`, the number of their last update.
enum : int { word, bucket_head, next, older, newer, updated, first_chunk, length, width };
}  // namespace entry

/// One row.
namespace counter {
enum : int { keys, rows_used, free_row, oldest, newest, updates, chunks_used, free_chunk, width };
}  // namespace counter

/// The bytes of string keys, in linked chunks.
namespace chunk {
enum : int { next, bytes, width = 4 };
}  // namespace chunk

/// Each row has keys that await admission, the latest first: 48 bits of hash, and a 16-bit count.
inline constexpr int candidates_in_row = 8;
inline constexpr int64_t largest_count = 0xffff;

struct IndexVariable {
  std::string_view name;
  int width;
};
/// In the order in which ops take them, as their last inputs.
inline constexpr std::array<IndexVariable, 4> index_variables{{{"entries", entry::width},
                                                               {"counters", counter::width},
                                                               {"text", chunk::width},
                                                               {"candidates", candidates_in_row}}};

/// On the node that declares the rows: its `key_dtype`.
inline constexpr const char* key_attribute = "_key_dtype";
/// On the four others. Though they are slots, they belong to the model and not to its optimizer.
inline constexpr const char* index_attribute = "_is_index";

}  // namespace actorflow::growing
