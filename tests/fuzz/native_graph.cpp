#include <cstring>

#include <actorflow/graph.hpp>

#include "schema/hash.hpp"
#include "tests/fuzz/fuzz.hpp"

/// The file begins with eight bytes each of magic, version and checksum, which is put right.
void actorflow::fuzz::read(std::string_view bytes) {
  constexpr size_t word = sizeof(uint64_t);
  std::string file{bytes.substr(0, bytes.size() / word * word)};
  if (file.size() >= 3 * word) {
    uint64_t version = 0;
    std::memcpy(&version, file.data() + word, word);
    const uint64_t checksum = hash64(std::string_view{file}.substr(3 * word)) ^ version;
    std::memcpy(file.data() + 2 * word, &checksum, word);
  }
  Graph{}.import(GraphDef::from_bytes(file));
}
