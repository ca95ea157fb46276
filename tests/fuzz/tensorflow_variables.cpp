#include "storage/tensorflow/bundle.hpp"
#include "tests/fuzz/fuzz.hpp"

/// The same bytes are the index and every shard. A build for fuzzing takes any checksum.
void actorflow::fuzz::read(std::string_view bytes) {
  const std::string file = as_file(bytes);
  for (const char* ending :
       {".index", ".data-00000-of-00001", ".data-00000-of-00002", ".data-00001-of-00002"}) {
    std::error_code exists_already;
    std::filesystem::create_symlink(file, file + ending, exists_already);
  }
  tensorflow::Bundle bundle{file, memory_limit};
  for (const std::string& name : bundle.names()) {
    try {
      bundle.read(name).to_string();
    } catch (const Error&) {
      // The next may get further.
    }
  }
  bundle.names_by_object();
}
