#include <actorflow/cluster_spec.hpp>

#include <cctype>
#include <charconv>
#include <cstdlib>

#include <nlohmann/json.hpp>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

using Json = nlohmann::json;

/// Of a value that an error quotes.
constexpr size_t most_quoted = 80;
constexpr int most_nesting = 64;

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find(separator, begin), text.size());
    parts.push_back(trimmed(text.substr(begin, end - begin)));
    begin = end + 1;
  }
  return parts;
}

/// Nothing unless the text is all digits.
std::optional<int> whole_number(std::string_view text) {
  int number = -1;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  if (parsed.ptr != text.data() + text.size() || number < 0 || text[0] == '-') return std::nullopt;
  return number;
}

bool is_made_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           punctuation.find(c) != std::string_view::npos;
  });
}

void require_job_name(std::string_view job) {
  require(is_made_of(job, "_") && std::isalpha(static_cast<unsigned char>(job[0])) != 0,
          "\"{}\" cannot name a job: use a letter, and then letters, digits and _", job);
}

/// The same for two spellings of one address. Throws if it is malformed.
std::string canonical_address(std::string_view address) {
  const size_t colon = address.rfind(':');
  require(colon != std::string_view::npos && !address.ends_with(']'),
          "the address \"{}\" has no port: the form is HOST:PORT", address);
  const std::optional<int> port = whole_number(address.substr(colon + 1));
  require(port && *port >= 1 && *port <= UINT16_MAX,
          "the port of \"{}\" must be a number from 1 to 65535", address);
  std::string host{address.substr(0, colon)};
  const bool is_ipv6 = host.starts_with('[') && host.ends_with(']');
  require(is_ipv6 ? is_made_of(host.substr(1, host.size() - 2), ":.%-_") : is_made_of(host, ".-_"),
          "\"{}\" is no address: the form is HOST:PORT, or [HOST]:PORT for IPv6", address);
  for (char& c : host) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return fmt::format("{}:{}", host, *port);
}

std::string excerpt(const Json& value) {
  const std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() <= most_quoted ? text : text.substr(0, most_quoted) + "...";
}

Json parse_object(std::string_view text) {
  const auto limit_nesting = [](int depth, Json::parse_event_t, const Json&) {
    require(depth <= most_nesting, "its JSON nests over {} deep", most_nesting);
    return true;
  };
  Json json;
  try {
    json = Json::parse(text, limit_nesting);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    fail(ErrorCode::invalid_argument, "it is not JSON: {}", reason.substr(reason.find(' ') + 1));
  }
  require(json.is_object(), "it must be a JSON object, not {}", excerpt(json));
  return json;
}

/// From a list of addresses, or an object of them by index.
std::vector<std::string> addresses_of(const std::string& job, const Json& tasks) {
  require(tasks.is_array() || tasks.is_object(),
          "the job \"{}\" must be a list of addresses, not {}", job, excerpt(tasks));
  std::vector<std::string> addresses;
  for (size_t index = 0; index < tasks.size(); ++index) {
    const std::string key = std::to_string(index);
    require(tasks.is_array() || tasks.contains(key),
            "the job \"{}\" has no task {}: tasks are numbered from 0, without gaps", job, index);
    const Json& address = tasks.is_array() ? tasks[index] : tasks[key];
    require(address.is_string(), "the address of {}:{} must be a string, not {}", job, index,
            excerpt(address));
    addresses.push_back(address.get<std::string>());
  }
  return addresses;
}

ClusterSpec spec_of_json(const Json& jobs) {
  require(jobs.is_object(), "the cluster must be an object of jobs, not {}", excerpt(jobs));
  ClusterSpec spec;
  for (const auto& job : jobs.items()) spec.jobs[job.key()] = addresses_of(job.key(), job.value());
  return spec;
}

ClusterSpec spec_of_list(std::string_view text) {
  ClusterSpec spec;
  for (const std::string_view entry : split(text, ';')) {
    if (entry.empty()) continue;
    const size_t equals = entry.find('=');
    require(equals != std::string_view::npos,
            "\"{}\" names no job: the form is ps=HOST:PORT;worker=HOST:PORT,HOST:PORT", entry);
    const std::string job{trimmed(entry.substr(0, equals))};
    const std::vector<std::string_view> addresses = split(entry.substr(equals + 1), ',');
    require(spec.jobs.try_emplace(job, addresses.begin(), addresses.end()).second,
            "the job \"{}\" is given twice", job);
  }
  return spec;
}

TaskName task_of_json(const Json& task) {
  require(task.is_object() && task.contains("type") && task["type"].is_string(),
          R"(its task must be like {{"type": "worker", "index": 0}}, not {})", excerpt(task));
  const Json given = task.value("index", Json(0));
  const std::optional<int> index =
      whole_number(given.is_string() ? given.get<std::string>() : excerpt(given));
  require(index.has_value(), "its task's index must be a whole number from 0, not {}",
          excerpt(given));
  return {task["type"].get<std::string>(), index.value_or(0)};
}

/// "master" is what the chief was called before TensorFlow 1.4.
void rename_master(TfConfig& config) {
  auto& jobs = config.cluster.jobs;
  if (!jobs.contains("master")) return;
  require(!jobs.contains("chief"), R"(it has both "chief" and "master", the old name of that job)");
  auto job = jobs.extract("master");
  job.key() = "chief";
  jobs.insert(std::move(job));
  if (config.task && config.task->job == "master") config.task->job = "chief";
}

TfConfig config_of_json(const Json& json) {
  const auto has = [&](const char* key) { return json.contains(key) && !json[key].is_null(); };
  TfConfig config;
  if (has("cluster")) config.cluster = spec_of_json(json["cluster"]);
  if (has("task") && json["task"] != Json::object()) config.task = task_of_json(json["task"]);
  rename_master(config);
  config.cluster.validate();
  if (!config.task || config.cluster.empty()) return config;
  require(config.task->job != "evaluator" || config.cluster.count("evaluator") > 0,
          R"(the other tasks must reach the evaluator: add "evaluator": ["HOST:PORT"] to )"
          R"("cluster", on every task)");
  config.cluster.address(*config.task);
  return config;
}

}  // namespace

TaskName TaskName::parse(std::string_view text) {
  const size_t colon = text.find(':');
  const std::optional<int> index =
      colon == std::string_view::npos ? std::nullopt : whole_number(text.substr(colon + 1));
  require(index.has_value(), "\"{}\" is no task: the form is JOB:INDEX, such as worker:0", text);
  require_job_name(text.substr(0, colon));
  return {std::string{text.substr(0, colon)}, index.value_or(0)};
}

std::string TaskName::to_string() const { return fmt::format("{}:{}", job, index); }

ClusterSpec ClusterSpec::parse(std::string_view text) try {
  const bool is_json = trimmed(text).starts_with('{') || trimmed(text).starts_with('[');
  ClusterSpec spec = is_json ? spec_of_json(parse_object(text)) : spec_of_list(text);
  spec.validate();
  return spec;
} catch (const Error& error) {
  throw error.at("bad cluster");
}

std::string ClusterSpec::to_string() const {
  return Json(jobs).dump(-1, ' ', false, Json::error_handler_t::replace);
}

void ClusterSpec::validate() const {
  for (const auto& job : jobs) require_job_name(job.first);
  require(count("chief") <= 1, "there can be one chief, not {}", count("chief"));
  std::map<std::string, TaskName> by_address;
  for (const TaskName& task : tasks()) {
    try {
      const auto [other, is_new] = by_address.emplace(canonical_address(address(task)), task);
      require(is_new, "{} has the address {} too", other->second.to_string(), address(task));
    } catch (const Error& error) {
      throw error.at("task " + task.to_string());
    }
  }
}

int ClusterSpec::count(const std::string& job) const {
  const auto found = jobs.find(job);
  return found == jobs.end() ? 0 : static_cast<int>(found->second.size());
}

std::vector<TaskName> ClusterSpec::tasks() const {
  std::vector<TaskName> all;
  for (const auto& [job, addresses] : jobs) {
    for (int index = 0; index < std::ssize(addresses); ++index) all.push_back({job, index});
  }
  return all;
}

std::vector<TaskName> ClusterSpec::workers() const {
  std::vector<TaskName> all = tasks();
  std::erase_if(all,
                [](const TaskName& task) { return task.job != "chief" && task.job != "worker"; });
  return all;
}

TaskName ClusterSpec::chief() const {
  const std::vector<TaskName> training = workers();
  if (!training.empty()) return training.front();
  if (empty()) fail(ErrorCode::not_found, "the cluster has no tasks, and so no chief");
  return tasks().front();
}

const std::string& ClusterSpec::address(const TaskName& task) const {
  if (task.index >= 0 && task.index < count(task.job)) return jobs.at(task.job)[task.index];
  std::vector<std::string> ranges;
  for (const auto& [job, addresses] : jobs) {
    if (addresses.size() == 1) ranges.push_back(job + ":0");
    if (addresses.size() > 1)
      ranges.push_back(fmt::format("{0}:0 to {0}:{1}", job, addresses.size() - 1));
  }
  if (ranges.empty()) ranges.emplace_back("none");
  fail(ErrorCode::not_found, "the cluster has no task {}; it has {}", task.to_string(),
       fmt::join(ranges, ", "));
}

TfConfig TfConfig::parse(std::string_view json) try {
  return config_of_json(parse_object(json));
} catch (const Error& error) {
  throw error.at("bad TF_CONFIG");
}

std::optional<TfConfig> TfConfig::from_environment() {
  const char* text = std::getenv("TF_CONFIG");
  if (text == nullptr || trimmed(text).empty()) return std::nullopt;
  TfConfig config = parse(text);
  if (config.cluster.empty()) return std::nullopt;
  return config;
}

}  // namespace actorflow
