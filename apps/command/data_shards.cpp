#include <fmt/format.h>

#include "apps/command/data.hpp"
#include "apps/command/describe.hpp"
#include "apps/command/json_line.hpp"
#include "apps/command/stop_signals.hpp"

namespace actorflow::command {
namespace {

DataOptions with_warnings(DataOptions options) {
  options.on_warning = [](const std::string& message) {
    std::cerr << "warning: " + message + '\n';
  };
  return options;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

void print_as_json(const ShardReport& report) {
  Json workers = Json::array();
  for (const InputStats& share : report.workers) {
    workers.push_back({{"records", share.records},
                       {"bytes_read", share.bytes_read},
                       {"skipped", share.skipped},
                       {"wait_seconds", share.wait_seconds}});
  }
  print_json_line({{"policy", to_string(report.decision.policy)},
                   {"reason", report.decision.reason},
                   {"warning", text_or_null(report.decision.warning)},
                   {"skew", text_or_null(report.skew)},
                   {"workers", workers}});
}

void print_as_text(const ShardReport& report) {
  TextTable table{{"worker", "records", "bytes read", "skipped", "waited s"}};
  const auto add = [&](const std::string& name, const InputStats& share) {
    table.push_back({name, with_commas(share.records), with_commas(share.bytes_read),
                     with_commas(share.skipped), fmt::format("{:.3f}", share.wait_seconds)});
  };
  InputStats all;
  for (const InputStats& share : report.workers) {
    add(std::to_string(table.size() - 1), share);
    all.records += share.records;
    all.bytes_read += share.bytes_read;
    all.skipped += share.skipped;
    all.wait_seconds += share.wait_seconds;
  }
  add("all", all);
  std::cout << aligned(table, 1);
}

}  // namespace

void run_shards(const DataArguments& arguments) {
  const ShardReport report = measure_shards(arguments.files, arguments.workers, arguments.policy,
                                            with_warnings(arguments.options));
  std::cerr << report.decision.reason << '\n';
  arguments.json ? print_as_json(report) : print_as_text(report);
  // They come last, where a terminal still shows them.
  for (const std::string& warning : {report.decision.warning, report.skew}) {
    if (!warning.empty()) std::cerr << "\nWARNING: " << warning << '\n';
  }
}

void run_reshard(const DataArguments& arguments) {
  const StopSignals signals;
  DataOptions options = with_warnings(arguments.options);
  options.stop = signals.token();
  const ReshardReport report = reshard(arguments.files, arguments.output, options);
  std::cerr << fmt::format("wrote {} records to {}", with_commas(report.records),
                           report.shards.front().path.string());
  if (report.shards.size() > 1) std::cerr << fmt::format(" and {} more", report.shards.size() - 1);
  if (report.replaced > 0)
    std::cerr << fmt::format(", in place of {} from an earlier run", report.replaced);
  if (report.skipped > 0)
    std::cerr << fmt::format("; skipped {} damaged", with_commas(report.skipped));
  std::cerr << '\n';
  if (!arguments.json) return;
  Json shards = Json::array();
  for (const ReshardReport::Shard& shard : report.shards)
    shards.push_back({{"path", shard.path.string()}, {"records", shard.records}});
  print_json_line({{"records", report.records},
                   {"skipped", report.skipped},
                   {"replaced", report.replaced},
                   {"rounded", report.rounded},
                   {"shards", shards}});
}

}  // namespace actorflow::command
