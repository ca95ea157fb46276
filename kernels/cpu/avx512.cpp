#include "kernels/cpu/avx512.hpp"

#include <cstdlib>
#include <string_view>

namespace actorflow::cpu {
namespace {

bool may_use_avx512() {
#ifdef __AVX2__
  const char* setting = std::getenv("ACTORFLOW_AVX512");
  if (setting != nullptr && std::string_view{setting} == "0") return false;
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
#else
  return false;
#endif
}

}  // namespace

const bool uses_avx512 = may_use_avx512();

}  // namespace actorflow::cpu
