// For code that only moves elements, and so is compiled once for each size of element.
#pragma once

#include <array>

#include <actorflow/dtype.hpp>

namespace actorflow::cpu {

/// Stands for every plain dtype of this size.
template <size_t Size>
struct [[gnu::may_alias]] Bytes {
  std::array<unsigned char, Size> bytes;
};

/// Returns `function.operator()<T>()` for a type whose copies are copies of `dtype`'s elements.
template <class Function>
auto dispatch_by_size(DType dtype, const Function& function) {
  if (dtype == DType::string) return function.template operator()<std::string>();
  switch (size_of(dtype)) {
    case 1:
      return function.template operator()<Bytes<1>>();
    case 2:
      return function.template operator()<Bytes<2>>();
    case 4:
      return function.template operator()<Bytes<4>>();
    case 8:
      return function.template operator()<Bytes<8>>();
    default:
      return function.template operator()<Bytes<16>>();
  }
}

}  // namespace actorflow::cpu
