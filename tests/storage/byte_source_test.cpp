#include "storage/records/byte_source.hpp"

#include <zlib.h>

#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

std::string zlib_of(const std::string& bytes, int level) {
  std::string packed(compressBound(bytes.size()), '\0');
  uLongf size = packed.size();
  compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
            reinterpret_cast<const Bytef*>(bytes.data()), bytes.size(), level);
  return packed.substr(0, size);
}

std::string gzip_of(const std::string& bytes) {
  const Scratch scratch;
  put_gzip_file(scratch / "file", bytes);
  std::string packed = contents_of(scratch / "file");
  packed[3] |= 8;  // It has a name, as the gzip command gives it.
  return packed.insert(10, std::string{"a name.csv"} + '\0');
}

std::string text_of(int lines) {
  std::string text;
  for (int64_t i = 0; i < lines; ++i) text += std::to_string(i * i * 7919 % 1'000'003) + "\n";
  return text;
}

std::string read_all(const DataFile& file, uint64_t from = 0, uint64_t to = end_of_file) {
  const auto source = file.open(from, to);
  std::string bytes;
  std::string block(5000, '\0');
  while (const size_t count = source->read(block.data(), block.size()))
    bytes.append(block, 0, count);
  return bytes;
}

TEST_CASE("compression is told from the content", "[bytes]") {
  const Scratch scratch;
  const auto file_of = [&](const std::string& bytes) {
    put_file(scratch / "file", bytes);
    return DataFile{scratch / "file"};
  };
  const std::string text = text_of(GENERATE(0, 3, 100'000));
  for (const int level : {0, 1, 5, 6, 9}) {
    CHECK(file_of(zlib_of(text, level)).compression() == Compression::zlib);
    CHECK((read_all(DataFile{scratch / "file"}) == text));
  }
  CHECK((read_all(file_of(gzip_of(text) + std::string(9, '\0'))) == text));
  if (!text.empty())
    CHECK(read_all(file_of(gzip_of(text)), text.size() - 5, text.size() - 1) ==
          text.substr(text.size() - 5, 4));
  for (const std::string start : {"x^2,y\n", "HKD,USD\n", "8O\n", "hC"})
    CHECK(file_of(start + text).compression() == Compression::none);
  CHECK_THAT(error_of([&] { file_of("PAR1\x15" + text); }).what(), Contains("Parquet"));
}

TEST_CASE("joined streams are read through, wherever their headers fall", "[bytes]") {
  const Scratch scratch;
  std::string text;
  std::string packed;
  const std::array parts{text_of(1), text_of(7), std::string{}};
  const bool is_gzip = GENERATE(true, false);
  const auto pack = [&](size_t i) { return is_gzip ? gzip_of(parts[i]) : zlib_of(parts[i], 6); };
  const std::array members{pack(0), pack(1), pack(2)};
  for (int64_t i = 0; i < 30'000; ++i) {
    text += parts[i * i % 7 % 3];
    packed += members[i * i % 7 % 3];
  }
  put_file(scratch / "file", packed);
  CHECK((read_all(DataFile{scratch / "file"}) == text));
}

TEST_CASE("compressed data that is cut or changed anywhere never passes for whole", "[bytes]") {
  const Scratch scratch;
  const std::string text = text_of(60);
  const std::string packed = GENERATE_REF(gzip_of(text), zlib_of(text, 6));
  const auto failure_of = [&](const std::string& bytes) {
    put_file(scratch / "file", bytes);
    return error_of([&] { read_all(DataFile{scratch / "file"}); }).code();
  };
  for (size_t at = 2; at < packed.size(); ++at) {
    INFO("at " << at);
    REQUIRE(failure_of(packed.substr(0, at)) == ErrorCode::data_loss);
    std::string changed = packed;
    changed[at] ^= 1;
    if (at > 24) REQUIRE(failure_of(changed) == ErrorCode::data_loss);
  }
  CHECK(failure_of(packed + "x") == ErrorCode::data_loss);
  CHECK(failure_of(packed + "some other text after the end") == ErrorCode::data_loss);
}

}  // namespace
}  // namespace actorflow::test
