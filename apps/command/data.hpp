// The `data` subcommands. Each throws on failure.
#pragma once

#include <actorflow/data_tools.hpp>
#include <actorflow/error.hpp>

namespace CLI {
class App;
}

namespace actorflow::command {

struct DataArguments {
  std::vector<std::filesystem::path> files;
  DataOptions options;
  bool json = false;

  int workers = 1;
  ShardPolicy policy = ShardPolicy::automatic;
  ReshardOptions output;
};
/// `arguments` must outlive `app`.
void add_data(CLI::App& app, DataArguments& arguments);

void run_inspect(const DataArguments& arguments);
void run_shards(const DataArguments& arguments);
void run_reshard(const DataArguments& arguments);

}  // namespace actorflow::command
