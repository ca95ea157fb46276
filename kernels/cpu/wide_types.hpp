// Compiling a kernel for few types, and serving the rare ones through a cast.
#pragma once

#include "kernels/cpu/family.hpp"

namespace actorflow::cpu {

inline constexpr auto wide_integer_types = index_types + Types<uint64_t>{};
inline constexpr auto wide_real_types = float_types + wide_integer_types;
inline constexpr auto wide_number_types = wide_real_types + complex_types;

/// One of the wide types that holds every value of `dtype`.
inline DType widen_small(DType dtype) {
  const bool small = is_integer(dtype) && size_of(dtype) < 8 && dtype != DType::int32;
  return small || dtype == DType::boolean ? DType::int64 : widen_half(dtype);
}

/// `typed`, for a list of wide types.
template <class TypeList, class Make>
KernelFactory typed_wide(TypeList types, Make make) {
  return widened(typed(types, make), widen_small);
}

}  // namespace actorflow::cpu
