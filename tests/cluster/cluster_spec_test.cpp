#include <actorflow/cluster_spec.hpp>

#include <cstdlib>

#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

TEST_CASE("a cluster reads the same from JSON and from a list", "[cluster_spec]") {
  const ClusterSpec spec = ClusterSpec::parse(" ps=a:1; worker = b:1, [::1]:2 ;chief=c-1.x_y:3;");
  CHECK(spec == ClusterSpec::parse(R"({"ps": ["a:1"], "chief": ["c-1.x_y:3"],
                                       "worker": {"1": "[::1]:2", "0": "b:1"}})"));
  CHECK(ClusterSpec::parse(spec.to_string()) == spec);
  CHECK(spec.tasks() ==
        std::vector<TaskName>{{"chief", 0}, {"ps", 0}, {"worker", 0}, {"worker", 1}});
  CHECK(spec.workers() == std::vector<TaskName>{{"chief", 0}, {"worker", 0}, {"worker", 1}});
  CHECK(spec.address(TaskName::parse("worker:1")) == "[::1]:2");
  CHECK(spec.count("evaluator") == 0);
  CHECK_THROWS_WITH(spec.address({"worker", 2}), Contains("chief:0, ps:0, worker:0 to worker:1"));

  CHECK(spec.chief() == TaskName{"chief", 0});
  CHECK(ClusterSpec::parse("ps=a:1;worker=b:1").chief() == TaskName{"worker", 0});
  CHECK(ClusterSpec::parse("ps=a:1").chief() == TaskName{"ps", 0});
  CHECK(ClusterSpec::parse(ClusterSpec{}.to_string()).empty());
  CHECK_THROWS_WITH(ClusterSpec{}.chief(), Contains("no tasks"));
}

TEST_CASE("a malformed cluster or task is refused with the reason", "[cluster_spec]") {
  const std::map<std::string, std::string> reasons{
      {"a:1", "names no job"},
      {"ps=a", "has no port"},
      {"ps=[::1]", "has no port"},
      {"ps=a:1,", "task ps:1"},
      {"ps=a:0", "from 1 to 65535"},
      {"ps=a:65536", "from 1 to 65535"},
      {"ps=:1", "is no address"},
      {"ps=::1:5", "for IPv6"},
      {"ps=grpc://a:1", "is no address"},
      {"ps=a:1;ps=b:1", "given twice"},
      {"ps=a:1;worker=A:01", "ps:0 has the address"},
      {"1ps=a:1", "cannot name a job"},
      {"chief=a:1,b:1", "one chief"},
      {R"({"ps": )", "not JSON"},
      {R"(["a:1"])", "JSON object"},
      {R"({"ps": "a:1"})", "list of addresses"},
      {R"({"ps": [1]})", "must be a string"},
      {R"({"ps": {"1": "a:1"}})", "without gaps"},
      {R"({"ps": )" + std::string(100'000, '['), "nests"}};
  for (const auto& [text, reason] : reasons) {
    CHECK_THROWS_WITH(ClusterSpec::parse(text), Contains(reason));
  }
  for (const char* text :
       {"", "worker", "worker:", "worker:-0", "worker:1x", ":1", "a:9999999999"}) {
    CHECK_THROWS_AS(TaskName::parse(text), Error);
  }
}

std::string tf_config(const std::string& task) {
  return R"({"cluster": {"master": ["m:1"], "worker": ["a:1", "b:1"]}, "environment": "cloud",
             "task": )" +
         task + "}";
}

TEST_CASE("TF_CONFIG is read as TensorFlow and Kubeflow write it", "[cluster_spec]") {
  const auto task_of = [](const char* task) { return TfConfig::parse(tf_config(task)).task; };
  CHECK(task_of(R"({"type": "worker", "index": 1, "trial": "7"})") == TaskName{"worker", 1});
  CHECK(task_of(R"({"type": "worker", "index": "1"})") == TaskName{"worker", 1});
  CHECK(task_of(R"({"type": "master"})") == TaskName{"chief", 0});
  CHECK_FALSE(task_of("{}"));
  CHECK(TfConfig::parse(tf_config("null")).cluster.address({"chief", 0}) == "m:1");

  CHECK_THROWS_WITH(task_of(R"({"type": "worker", "index": 2})"), Contains("no task worker:2"));
  CHECK_THROWS_WITH(task_of(R"({"type": "worker", "index": 0.5})"), Contains("whole number"));
  CHECK_THROWS_WITH(task_of(R"({"type": "worker", "index": -1})"), Contains("whole number"));
  CHECK_THROWS_WITH(task_of(R"({"type": "evaluator"})"), Contains(R"(add "evaluator")"));
  CHECK_THROWS_WITH(task_of("3"), Contains("TF_CONFIG") && Contains("its task must be"));
  CHECK_THROWS_WITH(TfConfig::parse(R"({"cluster": {"master": ["a:1"], "chief": ["b:1"]}})"),
                    Contains("old name"));
}

TEST_CASE("a TF_CONFIG that names no cluster counts as unset", "[cluster_spec]") {
  for (const char* text : {"", " ", "{}", R"({"cluster": {}, "task": {"type": "worker"}})"}) {
    setenv("TF_CONFIG", text, 1);
    CHECK_FALSE(TfConfig::from_environment());
  }
  setenv("TF_CONFIG", tf_config("{}").c_str(), 1);
  CHECK(TfConfig::from_environment());
  unsetenv("TF_CONFIG");
  CHECK_FALSE(TfConfig::from_environment());
}

}  // namespace
}  // namespace actorflow::test
