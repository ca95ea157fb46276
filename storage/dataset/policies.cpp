#include "storage/dataset/policies.hpp"

#include <numeric>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

constexpr std::array<std::string_view, 5> policy_names{"AUTO", "FILE", "DATA", "RANGE", "OFF"};

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string in_units(double bytes) {
  size_t unit = 0;
  constexpr std::array units{"bytes", "kB", "MB", "GB", "TB"};
  for (; bytes >= 1000 && unit + 1 < units.size(); ++unit) bytes /= 1000;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, units[unit]);
}

double total_of(const std::vector<uint64_t>& bytes) {
  return std::accumulate(bytes.begin(), bytes.end(), 0.0);
}

/// The least and the largest, over the mean.
struct Spread {
  static Spread of(const std::vector<uint64_t>& bytes) {
    const double mean = total_of(bytes) / static_cast<double>(bytes.size());
    if (mean == 0) return {1, 1};
    return {static_cast<double>(std::ranges::min(bytes)) / mean,
            static_cast<double>(std::ranges::max(bytes)) / mean};
  }
  bool is_even() const { return least >= 0.9 && largest <= 1.1; }
  std::string text() const {
    return fmt::format("from {:.2f} to {:.2f} times the mean of the bytes", least, largest);
  }

  double least;
  double largest;
};

Spread spread_by_file(const FileSizes& files, int replicas) {
  std::vector<uint64_t> shares(replicas);
  for (size_t i = 0; i < files.bytes.size(); ++i) shares[i % replicas] += files.bytes[i];
  return Spread::of(shares);
}

ShardPolicy decide_automatically(const FileSizes& files,
                                 const std::function<std::string()>& unseekable,
                                 Sharding& sharding) {
  const std::string count = counted(files.bytes.size(), "file");
  if (shards_evenly_by_file(files, sharding.replicas))
    return decide_policy(ShardPolicy::file, fmt::format("{} can be shared evenly", count),
                         sharding);
  const bool has_enough = std::ssize(files.bytes) >= sharding.replicas;
  const std::string against_file =
      has_enough ? "FILE would give the workers " + spread_by_file(files, sharding.replicas).text()
                 : fmt::format("FILE has only {} to share", count);
  const std::string obstacle = unseekable();
  if (obstacle.empty()) return decide_policy(ShardPolicy::range, against_file, sharding);
  const std::string against_range = fmt::format("RANGE cannot seek in {}", obstacle);
  if (has_enough && Spread::of(files.bytes).is_even()) {
    return decide_policy(ShardPolicy::file,
                         fmt::format("the {} are of even size, and {}", count, against_range),
                         sharding);
  }
  return decide_policy(ShardPolicy::data, fmt::format("{}, and {}", against_file, against_range),
                       sharding);
}

void require_possible(const FileSizes& files, const std::function<std::string()>& unseekable,
                      const Sharding& sharding) {
  require(sharding.policy != ShardPolicy::file || std::ssize(files.bytes) >= sharding.replicas,
          "FILE sharding needs a file per worker, but {} matches {} for {} workers. Use the RANGE "
          "policy, or run `actorflow data reshard`",
          files.description, counted(files.bytes.size(), "file"), sharding.replicas);
  if (sharding.policy != ShardPolicy::range) return;
  const std::string obstacle = unseekable();
  require(obstacle.empty(),
          "RANGE sharding cannot seek in {}. Use the FILE or the DATA policy, or run `actorflow "
          "data reshard`",
          obstacle);
}

}  // namespace

std::string_view to_string(ShardPolicy policy) {
  return policy_names.at(static_cast<size_t>(policy));
}

ShardPolicy parse_shard_policy(std::string_view name) {
  const auto same_letter = [](char given, char capital) {
    return given == capital || given == capital - 'A' + 'a';
  };
  for (size_t i = 0; i < policy_names.size(); ++i) {
    if (std::ranges::equal(name, policy_names[i], same_letter)) return static_cast<ShardPolicy>(i);
  }
  fail(ErrorCode::invalid_argument, "\"{}\" is not a sharding policy: use one of {}", name,
       fmt::join(policy_names, ", "));
}

ShardPolicy decide_policy(ShardPolicy policy, std::string_view reason, Sharding& sharding) {
  const bool was_asked = sharding.policy != ShardPolicy::automatic;
  sharding.decision = {
      policy,
      fmt::format("sharding for {} by {}, {}", counted(sharding.replicas, "worker"),
                  to_string(policy), was_asked ? "as asked" : fmt::format("since {}", reason))};
  return policy;
}

bool shards_evenly_by_file(const FileSizes& files, int replicas) {
  return std::ssize(files.bytes) >= replicas && spread_by_file(files, replicas).is_even();
}

ShardPolicy decide_for_files(const FileSizes& files, const std::function<std::string()>& unseekable,
                             Sharding& sharding) {
  require_possible(files, unseekable, sharding);
  const ShardPolicy policy = sharding.policy == ShardPolicy::automatic
                                 ? decide_automatically(files, unseekable, sharding)
                                 : decide_policy(sharding.policy, "", sharding);
  const int workers = sharding.replicas;
  if (policy == ShardPolicy::data && workers > 1) {
    const double total = total_of(files.bytes);
    sharding.decision.warning = fmt::format(
        "each of the {} workers reads all {}, so {} of the {} read in each epoch ({:.0f}%) is "
        "wasted. `actorflow data reshard` makes files that need no waste",
        workers, in_units(total), in_units(total * (workers - 1)), in_units(total * workers),
        100.0 * (workers - 1) / workers);
  }
  if (policy == ShardPolicy::file && !shards_evenly_by_file(files, workers)) {
    sharding.decision.warning = fmt::format(
        "the workers have {}, so some will be idle at the end of each epoch. `actorflow data "
        "reshard` makes even files",
        spread_by_file(files, workers).text());
  }
  return policy;
}

ShardPolicy decide_for_memory(Sharding& sharding) {
  require(sharding.policy != ShardPolicy::file,
          "FILE sharding needs a file per worker, but the dataset has 0 files for {}. Use the "
          "RANGE policy",
          counted(sharding.replicas, "worker"));
  const bool is_auto = sharding.policy == ShardPolicy::automatic;
  return decide_policy(is_auto ? ShardPolicy::range : sharding.policy, "the records are in memory",
                       sharding);
}

void require_batched(const Sharding& sharding) {
  require(!sharding.above_batch,
          "a dataset to distribute needs a batch or a padded_batch, after any zip or interleave");
}

Stage shard_by_data(const Stage& stage, std::string_view reason, Sharding& sharding) {
  require_batched(sharding);
  const ShardPolicy asked = sharding.policy;
  require(asked != ShardPolicy::file && asked != ShardPolicy::range,
          "{} sharding is not possible, since {}. Use the DATA policy", to_string(asked), reason);
  decide_policy(asked == ShardPolicy::off ? asked : ShardPolicy::data, reason, sharding);
  if (asked == ShardPolicy::off || sharding.replicas == 1) return stage;
  sharding.decision.warning =
      fmt::format("each of the {} workers reads every record, so {:.0f}% of the reading is wasted",
                  sharding.replicas, 100.0 * (sharding.replicas - 1) / sharding.replicas);
  return Dataset{stage}.shard(sharding.replicas, sharding.replica).stage();
}

int64_t range_start(int64_t count, int replica, int replicas) {
  return count / replicas * replica + std::min<int64_t>(count % replicas, replica);
}

}  // namespace actorflow
