// TensorFlow's files for tests: those that it wrote, and a way to write others field by field.
#pragma once

#include "tests/support/support.hpp"

namespace actorflow::test {

/// generate.py, in this folder, says what each file holds.
inline const std::filesystem::path tensorflow_data = source_folder / "tests/data/tensorflow";

/// A copy that a test may damage.
inline std::filesystem::path copy_of(const std::string& name, const Scratch& scratch) {
  std::filesystem::copy(tensorflow_data / name, scratch / name,
                        std::filesystem::copy_options::recursive);
  return scratch / name;
}

/// Protobuf's wire format. Messages are joined with `+`.
namespace proto {

inline std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}
inline std::string number(uint64_t field, int64_t value) {
  return varint(field << 3) + varint(value);
}
inline std::string bytes(uint64_t field, const std::string& value) {
  return varint(field << 3 | 2) + varint(value.size()) + value;
}

inline std::string shape(const std::vector<int64_t>& sizes) {
  std::string message;
  for (const int64_t size : sizes) message += bytes(2, number(1, size));
  return message;
}
inline std::string attr(const std::string& name, const std::string& value) {
  return bytes(5, bytes(1, name) + bytes(2, value));
}
inline std::string dtype_attr(const std::string& name, DType dtype = DType::float32) {
  return attr(name, number(6, static_cast<int>(dtype)));
}
/// A GraphDef of one node.
inline std::string node(const std::string& name, const std::string& op,
                        const std::vector<std::string>& inputs, const std::string& attrs = "") {
  std::string message = bytes(1, name) + bytes(2, op) + attrs;
  for (const std::string& input : inputs) message += bytes(3, input);
  return bytes(1, message);
}
/// `values` are the fields of its tensor that hold elements.
inline std::string constant(const std::string& name, DType dtype, const std::vector<int64_t>& sizes,
                            const std::string& values) {
  const std::string tensor = number(1, static_cast<int>(dtype)) + bytes(2, shape(sizes)) + values;
  return node(name, "Const", {}, dtype_attr("dtype", dtype) + attr("value", bytes(8, tensor)));
}

}  // namespace proto
}  // namespace actorflow::test
