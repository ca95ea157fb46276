// The [cluster] of a job file.
#include "actors/jobs/job_file.hpp"

namespace actorflow {
namespace {

int read_count(const Settings& table, std::string_view key, int least, int fallback) {
  const int64_t count = table.integer(key, least, fallback);
  if (count > 4096) table.reject(key, "must be at most 4096");
  return static_cast<int>(count);
}

StrategyKind read_strategy(const Settings& cluster) {
  const std::string name = cluster.choice("strategy", {"sync", "async", "allreduce"}, "sync");
  if (name == "sync") return StrategyKind::sync;
  return name == "async" ? StrategyKind::async : StrategyKind::allreduce;
}

InjectedSleep read_sleep(const Settings& sleep) {
  sleep.allow({"worker", "seconds"});
  const double seconds = sleep.number("seconds");
  if (seconds < 0 || seconds > 86'400) sleep.reject("seconds", "must be from 0 to 86400");
  return {read_count(sleep, "worker", 0, 0), seconds};
}

}  // namespace

ClusterSettings ClusterSettings::read(const Settings& cluster) {
  cluster.allow({"strategy", "replicas", "backup_workers", "staleness", "compress", "devices",
                 "steps_in_flight", "shard", "sleep"});
  StrategyOptions options{
      .kind = read_strategy(cluster),
      .devices = read_count(cluster, "devices", 1, 1),
      .replicas = read_count(cluster, "replicas", 1, 0),
      .backup_workers = read_count(cluster, "backup_workers", 0, 0),
      .steps_in_flight = read_count(cluster, "steps_in_flight", 1, 1),
      .compress = cluster.boolean("compress", false),
      .shard = located_at(cluster.place("shard"), [name = cluster.text("shard", "data")] {
        return parse_shard_policy(name);
      })};
  if (cluster.has("staleness")) options.staleness = read_count(cluster, "staleness", 0, 0);
  if (cluster.has("sleep")) options.sleep = read_sleep(cluster.table("sleep"));
  return {options, cluster.has("strategy"), cluster.has("shard"), cluster.place()};
}

}  // namespace actorflow
