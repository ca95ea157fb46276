#include <actorflow/tables.hpp>
#include <actorflow/tfrecord_writer.hpp>

#include "tests/apps/process.hpp"
#include "tests/support/tfrecords.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

Strings numbered(int count) {
  Strings payloads;
  for (int i = 0; i < count; ++i) payloads.push_back("record " + std::to_string(1000 + i));
  return payloads;
}

struct DataCommand {
  std::string put(const std::string& name, const std::string& bytes) const {
    put_file(scratch / name, bytes);
    return scratch / name;
  }
  static Exit data(Words words) {
    words.insert(words.begin(), "data");
    return run_command(words);
  }
  static json report(Words words) {
    words.emplace_back("--json");
    return data(words).json();
  }
  Strings names_in(const std::string& folder) const {
    Strings names;
    for (const fs::directory_entry& entry : fs::directory_iterator{scratch / folder})
      names.push_back(entry.path().filename());
    std::sort(names.begin(), names.end());
    return names;
  }

  Scratch scratch;
  std::string out = scratch / "out/";
};

TEST_CASE_METHOD(DataCommand, "data inspect agrees with TensorFlow on real TFRecords",
                 "[records]") {
  const fs::path folder = source_folder / "../shared/records";
  if (!fs::exists(folder / "expected.json")) {
    WARN("test skipped: " << folder << " is not there");
    return;
  }
  const json expected = json::parse(contents_of(folder / "expected.json"));
  REQUIRE(!expected.empty());
  for (const auto& file : expected.items()) {
    const json found = report({"inspect", folder / file.key()});
    for (const auto& fact : file.value().items()) {
      INFO(file.key() << ": " << fact.key());
      CHECK(found.at(fact.key()) == fact.value());
    }
  }
}

TEST_CASE_METHOD(DataCommand, "data inspect tells each format by its content", "[records]") {
  const std::string examples =
      put("1", as_tfrecords({encode_example({{"n", Tensor::of<int64_t>({1, 2})}, {"none", {}}}),
                             encode_example({{"n", Tensor::scalar(1.F)}}), "no Example"}));
  const json found = report({"inspect", examples});
  CHECK(found["examples"] == 2);
  CHECK(found["features"] == json{{"n", "float_list+int64_list"}, {"none", nullptr}});
  CHECK(found["value_counts"]["n"] == 3);
  CHECK_THAT(data({"inspect", examples}).out, Contains("not Examples") && Contains("1 to 2"));
  CHECK_THAT(data({"inspect", examples}).log, Contains("offset") && Contains("no tf.Example"));

  const auto check = [&](const std::string& bytes, const std::string& format, int records) {
    INFO(bytes);
    const json result = report({"inspect", put("2", bytes)});
    CHECK(result["format"] == format);
    CHECK(result["records"] == records);
    return result;
  };
  CHECK(check(as_tfrecords(numbered(3)), "tfrecord", 3)["payload_bytes"] == 33);
  check("", "tfrecord", 0);
  check(idx_bytes(Tensor{DType::uint8, {7, 2}}), "array", 7);
  check("Call me Ishmael.\n\nSome years ago, never mind how long\nI went to sea.\n", "lines", 4);
  check("{\"a\": 1}\n{\"a\": 2}\n", "table", 2);
  CHECK(check("name;size\nAda;1,5\nBob;\n", "table", 2)["columns"][1] ==
        json{{"name", "size"},
             {"dtype", "float64"},
             {"numbers", 1},
             {"texts", 0},
             {"missing", 1},
             {"values", 1},
             {"problem", nullptr}});
  CHECK(report({"inspect", scratch / "2", "--no-header", "--delimiter", ";"})["records"] == 3);
  CHECK(report({"inspect", scratch / "2", "--categorical", "SIZE"})["columns"][1]["dtype"] ==
        "string");
  CHECK(report({"inspect", scratch / "2", "--format", "lines"})["records"] == 3);
  CHECK_THAT(data({"inspect", scratch / "*"}).log, Contains("one format"));
}

TEST_CASE_METHOD(DataCommand, "data inspect lists damage, and fails unless told to skip it",
                 "[records]") {
  const std::string file = put("a", as_tfrecords(numbered(10)));
  flip_byte(file, 2);
  flip_byte(file, 27 * 5 + 14);
  const Exit exit = data({"inspect", file});
  CHECK(exit.status == 1);
  CHECK_THAT(exit.out, Contains("offset 0") && Contains("offset 135"));
  CHECK_THAT(exit.log, Contains("error: " + file + ", offset 0") && Contains("2 damaged"));
  const json found = report({"inspect", file, "--skip-damaged"});
  CHECK(found["records"] == 8);
  CHECK(found["damaged"] == 2);

  const std::string csv = put("b.csv", "a,b\n1,2\n3,4\n5\n6,7\n");
  CHECK_THAT(data({"inspect", csv}).log, Contains("error: " + csv + ", line 4"));
  const std::string text = put("c", "one\na line that is too long\n");
  CHECK_THAT(data({"inspect", text, "--max-record-bytes", "9"}).log,
             Contains("error: " + text + ", line 2"));
  CHECK(data({"inspect", scratch / "*.none"}).status == 1);
}

TEST_CASE_METHOD(DataCommand, "data shards reports what each worker reads", "[records]") {
  const std::string bytes = as_tfrecords(numbered(1000));
  const std::string file = put("a.tfrecord", bytes);
  const auto check = [&](const Words& words, const std::string& policy, int records, int copies) {
    const json found = report(words);
    CHECK(found["policy"] == policy);
    REQUIRE(found["workers"].size() == 4);
    for (const json& worker : found["workers"]) {
      CHECK(worker["records"] == records);
      CHECK(worker["bytes_read"].get<double>() ==
            Approx(bytes.size() * copies / 4.0).epsilon(0.05));
    }
  };
  check({"shards", file, "--workers", "4"}, "RANGE", 250, 1);
  check({"shards", file, "--workers", "4", "--policy", "data"}, "DATA", 250, 4);
  check({"shards", file, "--workers", "4", "--policy", "Off"}, "OFF", 1000, 4);
  data({"reshard", file, "--shards", "4", "--out", out});
  check({"shards", out + "*", "--workers", "4"}, "FILE", 250, 1);

  const Exit few = data({"shards", file, "--workers", "4", "--policy", "FILE"});
  CHECK(few.status == 1);
  CHECK_THAT(few.log, Contains("1 file") && Contains("4 "));
  put_gzip_file(scratch / "gz", bytes);
  CHECK_THAT(data({"shards", scratch / "gz", "--workers", "4"}).log,
             Contains("DATA") && Contains("WARNING"));
  const std::string small = put("b.tfrecord", as_tfrecords(numbered(10)));
  CHECK(report({"shards", file, small, "--workers", "2", "--policy", "FILE"})["skew"].is_string());
  const std::string csv = put("c.csv", "a,b\n1,\"x\ny\"\n2,z\nn/k,z\n4,z\n");
  CHECK(report({"shards", csv, "--workers", "2"})["workers"][1]["records"] == 2);
}

TEST_CASE_METHOD(DataCommand, "data reshard writes even shards in place of earlier ones",
                 "[records]") {
  const Strings payloads = numbered(11);
  const std::string file = put("a", as_tfrecords(payloads));
  const json first = report({"reshard", file, "--shards", "4", "--out", out + "train"});
  std::vector<int> counts;
  for (const json& shard : first["shards"])
    counts.push_back(static_cast<int>(
        WholePass{read_tfrecords(shard["path"].get<std::string>())}.elements.size()));
  CHECK(counts == std::vector{3, 3, 3, 2});
  CHECK(WholePass{read_tfrecords(out)}.values() == payloads);

  put("out/train-notes", "kept");
  CHECK(report({"reshard", file, "--shards", "2", "--out", out + "train", "--gzip"})["replaced"] ==
        4);
  const Strings names{"train-00000-of-00002.tfrecord.gz", "train-00001-of-00002.tfrecord.gz",
                      "train-notes"};
  CHECK(names_in("out") == names);

  // A run that fails changes nothing.
  fs::create_symlink(out + names[0], scratch / "link");
  CHECK_THAT(data({"reshard", scratch / "link", "--shards", "3", "--out", out + "train"}).log,
             Contains("is an input"));
  const Words again{"data", "reshard", file, "--shards", "1", "--out", out + "train"};
  CHECK(Process{again, {.file_size_limit = 200}}.wait().status == 1);
  flip_byte(file, 40);
  CHECK_THAT(run_command(again).log, Contains("offset 27"));
  CHECK(names_in("out") == names);
  CHECK(WholePass{read_tfrecords(out + "*.gz")}.values() == payloads);
  CHECK(report({"reshard", file, "--shards", "20", "--out", out, "--skip-damaged"})["skipped"] ==
        1);
  CHECK(WholePass{read_tfrecords(out + "part-*")}.elements.size() == 10);
}

TEST_CASE_METHOD(DataCommand,
                 "data reshard makes Examples of other records, and tells what it rounds",
                 "[records]") {
  const auto reshard = [&](const std::string& file, Words flags = {}) {
    flags.insert(flags.begin(), {"reshard", file, "--shards", "1", "--out", out, "--json"});
    return data(flags);
  };
  const auto written = [&] { return WholePass{read_tfrecords(out)}.values(); };
  const auto text = [](const std::string& value) { return Tensor::scalar(value); };
  const std::string csv =
      put("a.csv",
          "count,id,price,fine,zip\n3,9007199254740993,0.1,0.123456789012,01234\n,NA,2,0.5,\n");
  const Exit exit = reshard(csv);
  CHECK(exit.json()["rounded"] == json{{"fine", 1}});
  CHECK_THAT(exit.log, Contains("warning") && Contains("0.123456789012"));
  const std::vector<ExampleFeature> lists{{"count", DType::int64, {any}},
                                          {"id", DType::int64, {any}},
                                          {"price"},
                                          {"zip", DType::string, {any}}};
  const WholePass pass{read_examples(out, lists)};
  CHECK(pass.values<int64_t>(0) == std::vector<int64_t>{3});
  CHECK(pass.values<int64_t>(1) == std::vector<int64_t>{9007199254740993});
  CHECK(pass.values<float>(2) == std::vector{0.1F, 2.F});
  CHECK(pass.values(3) == Strings{"01234"});
  CHECK(reshard(csv, {"--categorical", "fine"}).json()["rounded"].empty());

  const std::string stray = put("b.csv", "a,b\n1,x\n2,x\n3,x\nn/k,x\n");
  CHECK_THAT(reshard(stray).log, Contains("error") && Contains("n/k"));
  CHECK(reshard(stray, {"--numeric", "a", "--skip-damaged"}).json()["skipped"] == 1);
  CHECK(written().back() == encode_example({{"a", Tensor::scalar(3)}, {"b", text("x")}}));
  CHECK_THAT(reshard(put("c.csv", "a,b\n1e300,1\n")).log, Contains("too large"));

  reshard(put("d", idx_bytes(Tensor::of<uint8_t>({1, 2, 3, 4}, {2, 2}))));
  CHECK(written().back() == encode_example({{"row", Tensor::of<int64_t>({3, 4})}}));
  reshard(put("e", "one\ntwo\n"));
  CHECK(written().back() == encode_example({{"line", text("two")}}));
  reshard(put("f.jsonl",
              "{\"ids\": [1, 2], \"tags\": [\"a\"]}\n{\"ids\": [3], \"tags\": [\"b\", \"?\"]}\n"));
  CHECK(written().back() ==
        encode_example({{"ids", Tensor::scalar(3)}, {"tags", Tensor::of(Strings{"b", "?"})}}));
}

TEST_CASE_METHOD(DataCommand, "wrong use of data has the status 2", "[records]") {
  const std::string file = put("a", "");
  for (const Words& words :
       std::vector<Words>{{},
                          {"inspect"},
                          {"shards", file},
                          {"shards", file, "--workers", "0"},
                          {"shards", file, "--workers", "2", "--policy", "best"},
                          {"reshard", file, "--shards", "2"},
                          {"reshard", file, "--shards", "-1", "--out", out},
                          {"inspect", file, "--delimiter", ";;"},
                          {"inspect", file, "--header", "--no-header"},
                          {"inspect", file, "--format", "xml"}}) {
    CAPTURE(words);
    CHECK(data(words).status == 2);
  }
}

}  // namespace
}  // namespace actorflow::test
