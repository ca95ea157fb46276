#include <zlib.h>

#include <actorflow/tfrecord_writer.hpp>

#include "storage/records/tfrecord_framer.hpp"
#include "tests/support/tfrecords.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;

struct TFRecordFile {
  WholePass read(const std::string& bytes, const ReadOptions& options = {}) const {
    put_file(path, bytes);
    return WholePass{read_tfrecords(path, options)};
  }
  void check_skips(const std::string& bytes, const Strings& kept, int64_t skipped,
                   size_t limit = 1 << 20) const {
    const WholePass pass = read(bytes, {.skip_damaged = true, .max_record_bytes = limit});
    CHECK(pass.values() == kept);
    CHECK(pass.skipped == skipped);
  }

  Scratch scratch;
  fs::path path = scratch / "a.tfrecord";
};

std::string flipped(std::string bytes, size_t at, int bit = 0) {
  bytes[at] = static_cast<char>(bytes[at] ^ 1 << bit);
  return bytes;
}

/// Each record's offset, and whether it is damaged.
using Framing = std::vector<std::pair<uint64_t, bool>>;

Framing frame(std::string_view file, uint64_t from, uint64_t to, size_t step, size_t limit) {
  const std::unique_ptr<Framer> framer = tfrecord_framer(limit, "too long", file.size());
  std::vector<RawRecord> records;
  Mark at{.offset = from};
  for (uint64_t end = from; end < to;) {
    end = std::min(end + step, to);
    framer->cut(file.substr(at.offset, end - at.offset), end == to, at, records);
    if (end - at.offset >= (end == to ? 1 : limit + 64)) FAIL("the framer keeps too much");
  }
  Framing framing;
  for (const RawRecord& record : records)
    framing.emplace_back(record.offset, record.damage != nullptr);
  return framing;
}

TEST_CASE_METHOD(TFRecordFile, "TFRecords are read, plain or compressed", "[records]") {
  // The first length begins with the bytes of a GZIP file.
  const Strings payloads{std::string(0x8b1f, 'x'), "", std::string{"\0\xff", 2},
                         std::string(700'000, 'y')};
  const std::string bytes = as_tfrecords(payloads);
  CHECK(read(bytes).values() == payloads);
  CHECK(read("").elements.empty());

  std::string zlib(compressBound(bytes.size()), '\0');
  uLongf size = zlib.size();
  compress(reinterpret_cast<Bytef*>(zlib.data()), &size,
           reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  CHECK(read(zlib.substr(0, size)).values() == payloads);
  CHECK_THROWS_WITH(read(zlib.substr(0, size - 20)), Contains("truncated"));
}

TEST_CASE_METHOD(TFRecordFile, "the TFRecord writer replaces its file only when it is closed",
                 "[records]") {
  const Strings payloads{"one", "", std::string(300'000, 'z')};
  for (const bool gzip : {false, true}) {
    put_file(path, "old");
    TFRecordWriter{path}.write("abandoned");
    TFRecordWriter writer{path, {.gzip = gzip}};
    for (const std::string& payload : payloads) writer.write(payload);
    CHECK(contents_of(path) == "old");
    writer.close();
    CHECK((contents_of(path) == as_tfrecords(payloads)) == !gzip);
    CHECK(WholePass{read_tfrecords(path)}.values() == payloads);
    CHECK(std::distance(fs::directory_iterator{path.parent_path()}, {}) == 1);
    CHECK(error_of([&] { writer.write("late"); }).code() == ErrorCode::failed_precondition);
  }
  CHECK_THROWS_WITH(TFRecordWriter{scratch / "none/a"}, Contains("none/a"));
}

TEST_CASE_METHOD(TFRecordFile, "a damaged TFRecord names its file and offset", "[records]") {
  const std::string bytes = as_tfrecords({"abcd", "efgh"});
  for (size_t at = 20; at < bytes.size(); ++at) {
    CHECK_THROWS_WITH(read(flipped(bytes, at)), Contains("a.tfrecord, offset 20") &&
                                                    Contains(at < 32 ? "length" : "data does not"));
    if (at > 20)
      CHECK_THROWS_WITH(read(bytes.substr(0, at)), Contains("offset 20") && Contains("truncated"));
  }
  CHECK_THROWS_WITH(read("name,age\nAda,36\n"), Contains("no TFRecord file"));
  CHECK(error_of([&] { read(flipped(bytes, 13)); }).code() == ErrorCode::data_loss);
}

TEST_CASE_METHOD(TFRecordFile, "a TFRecord past the limit is refused, or passed over whole",
                 "[records]") {
  for (const uint64_t length : {uint64_t{1} << 30, uint64_t{1} << 62, ~uint64_t{0}}) {
    const std::string bytes =
        as_tfrecords({"a"}) + tfrecord_header(length) + with_checksum("b") + as_tfrecords({"c"});
    CHECK_THROWS_WITH(read(bytes), Contains("offset 17") && Contains("limit of 67108864 bytes"));
    check_skips(bytes, {"a", "c"}, 1);
  }
  const std::string nested = as_tfrecords(Strings(100, "inner")) + "tail";
  check_skips(as_tfrecords({"a", nested, "b"}), {"a", "b"}, 1, nested.size() - 1);
  check_skips(as_tfrecords({"a", nested, "b"}), {"a", nested, "b"}, 0, nested.size());
}

TEST_CASE_METHOD(TFRecordFile, "skipping loses only the damaged TFRecord, whatever it holds",
                 "[records]") {
  const std::string inner = as_tfrecords({"inner 1", "inner 2"});
  const std::string payload =
      GENERATE_COPY(std::string{}, std::string(48, 'p'), inner,
                    "head" + inner + "and a longer tail", inner.substr(0, 38));
  const std::string record = as_tfrecords({payload});
  const std::string before = as_tfrecords({"first"});
  const Strings rest(3, std::string(48, 'r'));
  for (size_t at = 0; at < record.size(); at += at < 12 ? 1 : 7) {
    CAPTURE(payload.size(), at);
    const std::string damaged = flipped(record, at, 6);
    check_skips(damaged + as_tfrecords(rest), rest, 1);
    check_skips(before + damaged, {"first"}, 1);
    check_skips(std::string{damaged}.append(damaged).append(before), {"first"}, 2);
  }
  check_skips(std::string(12, '?') + record.substr(12) + as_tfrecords(rest), rest, 1);
}

TEST_CASE_METHOD(TFRecordFile, "skipping finds TFRecords again after stray or blanked bytes",
                 "[records]") {
  const std::string one = as_tfrecords({"one"});
  const std::string two = as_tfrecords({"two", "three"});
  for (const size_t size : {1, 4, 11, 12, 16, 5000, 600'000}) {
    CAPTURE(size);
    check_skips(std::string{one}.append(size, '\0').append(two), {"one", "two", "three"}, 1, 1000);
    check_skips(one + std::string(size, '\n'), {"one"}, 1);
  }
  // With header and payload both lost, nested records still show by how they end.
  std::string outer = as_tfrecords({as_tfrecords(Strings(9, "inner"))});
  check_skips(one + outer.replace(0, 40, 40, '\0') + two, {"one", "two", "three"}, 1);
}

TEST_CASE("a file that is damaged throughout is framed without searching it again and again",
          "[records]") {
  // Were each search to run to the end, these would take hours.
  const std::string piece = GENERATE(std::string(20, '?'), std::string{"\n"},
                                     std::string(13, '?') + tfrecord_header(3'000'000)) +
                            as_tfrecords({"x"});
  std::string file;
  for (int i = 0; i < 100'000; ++i) file += piece;
  CHECK(frame(file, 0, file.size(), 1 << 18, 64 << 20).size() >= (piece.size() < 40 ? 200'000 : 2));
}

TEST_CASE("damaged TFRecords are framed alike, however the file is divided", "[records]") {
  std::mt19937 random{1};
  Strings payloads;
  for (int i = 0; i < 20; ++i)
    payloads.push_back(i % 4 == 0 ? as_tfrecords(Strings(1 + i % 3, "in")) + std::string(i % 8, 't')
                                  : std::string(random() % 40, 'p'));
  const std::string whole = as_tfrecords(payloads);
  for (int round = 0; round < 2000; ++round) {
    const std::string file = mutated(whole, random);
    const size_t limit = round % 2 == 0 ? 1 << 20 : 70;
    const Framing expected = frame(file, 0, file.size(), file.size(), limit);
    const uint64_t cut = expected[random() % expected.size()].first;
    Framing found = frame(file, 0, cut, 1 + random() % 100, limit);
    for (const auto& record : frame(file, cut, file.size(), 1 + random() % 100, limit))
      found.push_back(record);
    CAPTURE(round, cut);
    REQUIRE(found == expected);
  }
}

}  // namespace
}  // namespace actorflow::test
