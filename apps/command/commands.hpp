// The subcommands, apart from the parsing of their flags. Each throws on failure.
#pragma once

#include <actorflow/job.hpp>

namespace actorflow::command {

struct TrainArguments {
  std::string job_file;
  std::string device = "cpu";
  TrainOptions options;
  bool json = false;
};
void train(TrainArguments arguments);

struct CheckpointArguments {
  std::string folder;
  std::string choice = "newest";
  std::string out;
  bool json = false;
};
void list_checkpoints(const CheckpointArguments& arguments);
void verify_checkpoints(const CheckpointArguments& arguments);
void export_checkpoint(const CheckpointArguments& arguments);

}  // namespace actorflow::command
