#include <actorflow/data_tools.hpp>

#include "tests/support/tfrecords.hpp"

namespace actorflow::test {
namespace {

using namespace std::string_literals;

std::string npy_bytes(const std::string& dictionary, const std::string& body) {
  return "\x93NUMPY\x01\0"s + little_endian(dictionary.size(), 2) + dictionary + body;
}

Tensor all_rows(const Dataset& rows) { return WholePass{rows.batch(1 << 20)}.elements.at(0)[0]; }

TEST_CASE("the rows of IDX and npy files are streamed, and shared out by range", "[records]") {
  const Scratch scratch;
  const Tensor images = random_tensor({1000, 20, 30}, 1, 0, 255).cast(DType::uint8);
  const std::string bytes{static_cast<const char*>(images.data()), images.byte_size()};
  put_file(scratch / "idx", idx_bytes(images));
  put_gzip_file(scratch / "gzip", idx_bytes(images));
  write_npy(scratch / "strings", Tensor::of(Strings{"a", "", "long"}));
  write_npy(scratch / "booleans", images.rows(0, 5).cast(DType::boolean));
  put_file(scratch / "fortran",
           npy_bytes("{'descr': '>i2', 'fortran_order': True, 'shape': (1000, 20, 15)}", bytes));
  for (const std::string name : {"idx", "gzip", "strings", "booleans", "fortran"}) {
    INFO(name);
    const Tensor whole = read_array(scratch / name);
    const Dataset rows = read_array_rows(scratch / name);
    CHECK(all_rows(rows) == whole);
    if (name != "idx" && name != "fortran") continue;
    const Dataset half =
        distribute_dataset(rows.batch(1000), {.replicas = 2, .policy = ShardPolicy::range})
            .replica(1);
    CHECK(WholePass{half}.elements.at(0)[0] == whole.rows(500, 1000));
  }
}

TEST_CASE("an array file of another size than its header promises is an error", "[records]") {
  const Scratch scratch;
  const std::string whole = idx_bytes(Tensor{DType::uint8, {4, 3}});
  for (const auto put : {put_file, put_gzip_file}) {
    const auto read = [&](const std::string& bytes, const ReadOptions& options = {}) {
      put(scratch / "a", bytes);
      return WholePass{read_array_rows(scratch / "a", options)};
    };
    for (const size_t lost : {1, 3}) {
      const std::string cut = whole.substr(0, whole.size() - lost);
      CHECK_THROWS_WITH(read(cut), Contains(scratch / "a") && Contains("truncated"));
      const WholePass pass = read(cut, {.skip_damaged = true});
      CHECK(pass.elements.size() == 3);
      CHECK(pass.skipped == 1);
      const DataReport report = inspect_data(scratch / "a");
      CHECK_THAT(report.damage.at(0),
                 Contains(put == put_file ? "offset 21: the file is truncated" : "truncated"));
    }
    CHECK_THROWS_WITH(read(whole + "more"), Contains("goes on"));
    CHECK_THROWS_WITH(read(whole.substr(0, 6)), Contains("inside its header"));
    CHECK_THROWS_WITH(read(whole, {.max_record_bytes = 2}), Contains("limit of 2"));
    CHECK_THROWS_WITH(read("\x93NUMPY\x02\0\xff\xff\xff\xff"s), Contains("limit"));
  }
}

TEST_CASE("arrays that have no rows to stream are refused", "[records]") {
  const Scratch scratch;
  write_npy(scratch / "scalar", Tensor::scalar(1));
  write_npy(scratch / "hollow", Tensor{DType::int32, {5, 0}});
  write_npy(scratch / "pairs", Tensor{DType::int32, {5, 2}});
  write_npy(scratch / "triples", Tensor{DType::int32, {5, 3}});
  put_file(scratch / "unicode", npy_bytes("{'descr': '<U1', 'fortran_order': False, 'shape': (2,)}",
                                          "\xff\xff\xff\xff"
                                          "a\0\0\0"s));
  CHECK_THROWS_WITH(read_array_rows(scratch / "scalar"), Contains("no rows"));
  CHECK_THROWS_WITH(read_array_rows(scratch / "hollow"), Contains("empty"));
  CHECK_THROWS_WITH(all_rows(read_array_rows({scratch / "pairs", scratch / "triples"})),
                    Contains("int32 [3]") && Contains("int32 [2]"));
  CHECK_THROWS_WITH(all_rows(read_array_rows(scratch / "unicode")),
                    Contains("offset") && Contains("Unicode"));
  CHECK(WholePass{read_array_rows(scratch / "unicode", {.skip_damaged = true})}.values() ==
        Strings{"a"});
}

}  // namespace
}  // namespace actorflow::test
