#include "actors/jobs/text_examples.hpp"

#include <set>

#include "actors/jobs/job_data.hpp"
#include "schema/fail.hpp"
#include "storage/file.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

bool is_text(const std::string& bytes) { return bytes.find('\0') == std::string::npos; }

/// A folder's links and binary files are left out: they are other names for its texts, or indexes.
std::string read_text(const fs::path& path) {
  if (!fs::is_directory(path)) {
    std::string text = read_file(path);
    require(is_text(text), "{}: it has zero bytes, so it is compressed, UTF-16 or not text",
            path.string());
    return text;
  }
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator{path}) {
    if (entry.is_regular_file() && !entry.is_symlink()) files.insert(entry.path());
  }
  std::string text;
  for (const fs::path& file : files) {
    if (const std::string bytes = read_file(file); is_text(bytes)) text += bytes;
  }
  return text;
}

}  // namespace

TextSpec TextSpec::read(const Settings& text) {
  text.allow({"path", "length", "test_every"});
  TextSpec spec{text.path("path"), text.integer("length", 1, 64), text.integer("test_every", 0, 0)};
  if (!fs::exists(spec.path)) {
    text.reject("path", fmt::format("names {}, which does not exist", spec.path.string()));
  }
  if (spec.test_every == 1) text.reject("test_every", "would leave nothing to train on");
  return spec;
}

JobData load_text(const TextSpec& spec) {
  const std::string text = read_text(spec.path);
  const int64_t count = (std::ssize(text) - 1) / spec.length;
  require(count >= std::max<int64_t>(spec.test_every, 1),
          "{}: its {} bytes of text are too few for {} records of {}", spec.path.string(),
          text.size(), std::max<int64_t>(spec.test_every, 1), spec.length);
  const auto records_from = [&](size_t offset) {
    return Tensor::borrow(DType::uint8, {count, spec.length}, text.data() + offset).clone();
  };
  const Examples all = Examples::in_memory({records_from(0), records_from(1)});
  std::vector<int64_t> training;
  std::vector<int64_t> test;
  for (int64_t record = 0; record < count; ++record) {
    const bool is_test = spec.test_every > 0 && (record + 1) % spec.test_every == 0;
    (is_test ? test : training).push_back(record);
  }
  return {.training = all.gather(training),
          .test = test.empty() ? std::nullopt : std::optional{all.gather(test)},
          .digest = digest({{"text", all.held[1]}}),
          .loading = {.bytes_read = std::ssize(text)},
          .label_files = {{spec.path, Dataset::from_tensors({all.held[1]})}}};
}

}  // namespace actorflow
