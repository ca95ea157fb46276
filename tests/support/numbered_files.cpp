#include "tests/support/numbered_files.hpp"

#include <actorflow/tables.hpp>
#include <actorflow/tfrecord_writer.hpp>

namespace actorflow::test {
namespace {

std::string repeated(const std::string& text, int64_t record, size_t bytes) {
  std::string all;
  while (all.size() < bytes / 2 + record * 7919 % bytes) all += text;
  return all;
}

const std::string& nested_tfrecord() {
  static const std::string bytes = [] {
    const Scratch scratch;
    TFRecordWriter writer{scratch / "nested"};
    writer.write("-1");
    writer.close();
    return contents_of(scratch / "nested");
  }();
  return bytes;
}

}  // namespace

void put_numbered_file(const std::filesystem::path& path, Format format, int64_t first,
                       int64_t count, size_t bytes) {
  if (format == Format::csv) {
    std::string text = "number,note\n";
    for (int64_t record = first; record < first + count; ++record)
      text += std::to_string(record) + ",\"" + repeated("\n-1,\"\"a\"\"", record, bytes) + "\"\n";
    return put_file(path, text);
  }
  TFRecordWriter writer{path, {.gzip = format == Format::gzipped_tfrecord}};
  for (int64_t record = first; record < first + count; ++record)
    writer.write(std::to_string(record) + " " + repeated(nested_tfrecord(), record, bytes));
  writer.close();
}

Dataset read_numbered(const Files& files, Format format, const ReadOptions& options) {
  if (format != Format::csv) return read_tfrecords(files, options);
  return read_table(files, {{"number", DType::int64}}, {.read = options});
}

}  // namespace actorflow::test
