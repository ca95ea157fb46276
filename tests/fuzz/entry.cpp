#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    actorflow::fuzz::read({reinterpret_cast<const char*>(data), size});
  } catch (const actorflow::Error&) {
    // Refusing the input is right.
  }
  return 0;
}
