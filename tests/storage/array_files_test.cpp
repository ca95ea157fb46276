#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

std::string npy_bytes(const std::string& dictionary, const std::string& body) {
  return std::string{"\x93NUMPY\x01"} + '\0' + static_cast<char>(dictionary.size()) + '\0' +
         dictionary + body;
}

TEST_CASE("IDX files are read, gzipped or not, whatever their names") {
  const Scratch scratch;
  const Tensor images = random_tensor({5, 3, 2}, 1, 0, 255).cast(DType::uint8);
  put_file(scratch / "plain.gz", idx_bytes(images));
  put_gzip_file(scratch / "packed", idx_bytes(images));
  CHECK(read_array(scratch / "plain.gz") == images);
  CHECK(read_array(scratch / "packed") == images);
  put_file(scratch / "shorts", std::string{0, 0, 0x0b, 1, 0, 0, 0, 1, 1, 2});
  CHECK(read_array(scratch / "shorts") == Tensor::of<int16_t>({258}));
}

TEST_CASE("npy files survive a round trip") {
  const Scratch scratch;
  for (const DType dtype : {DType::float16, DType::float64, DType::int8, DType::uint64,
                            DType::complex64, DType::boolean}) {
    for (const Shape& shape : {Shape{}, Shape{0}, Shape{4}, Shape{2, 3}}) {
      const Tensor tensor = random_tensor(shape, 2, 0, 9).cast(dtype);
      write_npy(scratch / "a.npy", tensor);
      CHECK(read_array(scratch / "a.npy") == tensor);
    }
  }
}

TEST_CASE("npy files may be big-endian and in Fortran order") {
  const Scratch scratch;
  put_file(scratch / "a.npy",
           npy_bytes("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }",
                     {0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6}));
  CHECK(read_array(scratch / "a.npy") == Tensor::of<int16_t>({1, 2, 3, 4, 5, 6}, {2, 3}));
}

TEST_CASE("npy files hold byte strings and Unicode ones") {
  using namespace std::string_literals;
  const Scratch scratch;
  const auto read = [&](const std::string& type, const std::string& shape,
                        const std::string& body) {
    put_file(scratch / "a.npy",
             npy_bytes("{'descr': '" + type + "', 'fortran_order': True, 'shape': " + shape + "}",
                       body));
    return read_array(scratch / "a.npy");
  };
  const Tensor strings = Tensor::of<std::string>({"a", "", "\0b"s, "cd"}, {2, 2});
  CHECK(read("|S2", "(2, 2)", "a\0\0b\0\0cd"s) == strings);
  CHECK(read("<U3", "()", "\xe9\0\0\0\x00\xf6\1\0\0\0\0\0"s).item<std::string>() ==
        "\u00e9\U0001f600");
  CHECK(read(">U1", "(1,)", "\0\0\x20\xac"s).item<std::string>() == "\u20ac");
  CHECK_THROWS_WITH(read("<U1", "()", "\xff\xff\xff\xff"), Contains("no Unicode"));
  CHECK_THROWS_WITH(read("|S0", "(99999999999,)", ""), Contains("malformed"));
  write_npy(scratch / "b.npy", strings);
  CHECK(read_array(scratch / "b.npy") == strings);
}

TEST_CASE("an array file that is cut anywhere is refused by name") {
  const Scratch scratch;
  const Tensor tensor = random_tensor({6, 4}, 1, 0, 255).cast(DType::uint8);
  put_file(scratch / "idx", idx_bytes(tensor));
  put_gzip_file(scratch / "gzip", idx_bytes(tensor));
  write_npy(scratch / "npy", tensor);
  for (const auto* kind : {"idx", "gzip", "npy"}) {
    const std::string bytes = contents_of(scratch / kind);
    for (size_t size = 0; size < bytes.size(); ++size) {
      INFO(kind << " cut to " << size);
      put_file(scratch / "cut", bytes.substr(0, size));
      REQUIRE_THROWS_WITH(read_array(scratch / "cut"),
                          Contains(scratch / "cut") && Contains("truncated"));
    }
  }
}

TEST_CASE("array files that lie or are of another kind are refused") {
  const Scratch scratch;
  const auto read = [&](const std::string& bytes) {
    put_file(scratch / "file", bytes);
    return read_array(scratch / "file");
  };
  CHECK_THROWS_WITH(read("a,b,c\n1,2,3\n"), Contains("neither an IDX nor an npy"));
  CHECK_THROWS_WITH(read({0, 0, 8, 2, 127, 0, 0, 0, 127, 0, 0, 0}), Contains("truncated"));
  CHECK_THROWS_WITH(read({0, 0, 8, 1, 0, 0, 0, 1, 7, 7}), Contains("goes on after"));
  CHECK_THROWS_WITH(read(npy_bytes("{'descr': '|O', 'fortran_order': False, 'shape': ()}", "")),
                    Contains("plain numbers"));
  CHECK_THROWS_WITH(read(npy_bytes("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", "")),
                    Contains("malformed"));
  CHECK_THROWS_WITH(read(npy_bytes("{}", "")), Contains("descr"));
  CHECK(error_of([&] { read_array(scratch / "absent"); }).code() == ErrorCode::not_found);
  CHECK_THROWS_WITH(read_array(scratch / ""), Contains("directory"));
}

}  // namespace
}  // namespace actorflow::test
