// What reading a whole IDX or npy file shares with streaming its rows.
#pragma once

#include <filesystem>
#include <functional>

#include "storage/npy.hpp"

namespace actorflow {

/// Gives the next `size` bytes, or fewer at the end.
using ReadBytes = std::function<std::string(size_t size)>;

/// Whether these bytes begin as an IDX or an npy file does.
bool starts_with_array(std::string_view bytes);
/// Reads the header of either, and no more. Errors do not name the file.
ArrayLayout read_array_header(const ReadBytes& read);

/// Likewise, of a file, which errors do name.
ArrayLayout read_array_layout(const std::filesystem::path& path);

/// The tensor that the bytes after the header fill.
TensorType stored_type(const ArrayLayout& layout);
/// The array, from such a tensor.
Tensor from_stored(Tensor tensor, const ArrayLayout& layout);

int64_t row_major_index(const Shape& shape, int64_t column_major_index);

}  // namespace actorflow
