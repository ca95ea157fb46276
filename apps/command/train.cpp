#include <actorflow/error.hpp>

#include "apps/command/commands.hpp"
#include "apps/command/json_line.hpp"
#include "apps/command/progress.hpp"
#include "apps/command/stop_signals.hpp"

namespace actorflow::command {
namespace {

Json to_json(const TrainResult& result) {
  constexpr std::array endings{"finished", "stopped_early", "interrupted"};
  return {{"step", result.step},
          {"resumed_from", result.resumed_from},
          {"records", result.records},
          {"loss", result.loss},
          {"metrics", result.metrics},
          {"unseen_categories", result.unseen},
          {"tested_step", result.tested_step},
          {"digest", result.digest},
          {"ending", endings.at(static_cast<size_t>(result.ending))},
          {"examples_per_second", result.examples_per_second},
          {"input",
           {{"records", result.input.records},
            {"bytes_read", result.input.bytes_read},
            {"skipped", result.input.skipped},
            {"wait_seconds", result.input.wait_seconds}}},
          {"dir", result.folder.string()}};
}

}  // namespace

void train(TrainArguments arguments) {
  if (arguments.device != "cpu") {
    throw Error{ErrorCode::unimplemented, "this build has no GPU back end: use --device cpu"};
  }
  const StopSignals signals;
  ProgressDisplay display;
  TrainOptions& options = arguments.options;
  options.stop = signals.token();
  options.on_start = [&](const TrainPlan& plan) { display.start(plan); };
  options.on_step = [&](const TrainProgress& progress) { display.step(progress); };
  options.on_warning = [&](const std::string& message) { display.warn(message); };
  TableJob& table = arguments.table;
  table.on_inferred = [&](const InferredTable& inferred) { display.describe(inferred); };
  table.on_job_file = [&](const std::filesystem::path& file, bool edited) {
    display.name_job_file(file, edited);
  };
  const TrainResult result = table.data.empty() ? actorflow::train(arguments.job_file, options)
                                                : train_on_table(table, options);
  display.finish(result);
  if (arguments.json) print_json_line(to_json(result));
}

}  // namespace actorflow::command
