#include "apps/command/data.hpp"
#include "apps/command/flags.hpp"
#include "apps/command/table_flags.hpp"

namespace actorflow::command {
namespace {

/// Adds a `data` action, with the flags that all have.
CLI::App& add_data_action(CLI::App& group, const std::string& name, const std::string& help,
                          DataArguments& arguments, void (*run)(const DataArguments&)) {
  CLI::App& action = *group.add_subcommand(name, help);
  DataOptions& options = arguments.options;
  action
      .add_option_function<std::vector<std::string>>(
          "files",
          [&arguments](const auto& files) { arguments.files.assign(files.begin(), files.end()); },
          "Files, folders or patterns in quotes")
      ->required()
      ->type_name("FILE");
  const auto set_format = [&options](const std::string& text) {
    for (const DataFormat format :
         {DataFormat::tfrecord, DataFormat::table, DataFormat::lines, DataFormat::array}) {
      if (to_string(format) == CLI::detail::to_lower(text)) return void(options.format = format);
    }
    throw CLI::ValidationError{"--format",
                               "needs tfrecord, table, lines or array, not \"" + text + "\""};
  };
  action
      .add_option_function<std::string>("--format", set_format,
                                        "What the files hold (default: detected)")
      ->type_name("tfrecord|table|lines|array");
  add_table_flags(action, options.table);
  action.add_option("--categorical", options.categorical, "Take this column for strings")
      ->type_name("NAME")
      ->allow_extra_args(false);
  action.add_option("--numeric", options.numeric, "Take this column for numbers")
      ->type_name("NAME")
      ->allow_extra_args(false);
  action.add_flag("--json", arguments.json, "Print one line of JSON");
  action.callback([&arguments, run] { run(arguments); });
  return action;
}

void add_positive_count(CLI::App& app, const std::string& flag, int& target,
                        const std::string& help, int most) {
  add_count(app, flag, "N", target, help, most);
  app.get_option(flag)->required()->check(
      check_form("a whole number above 0", [](const std::string& text) {
        return text.find_first_not_of('0') != std::string::npos && text[0] != '-';
      }));
}

}  // namespace

void add_data(CLI::App& app, DataArguments& arguments) {
  CLI::App& group = *app.add_subcommand("data", "Check data files, try out sharding, or reshard");
  group.require_subcommand(1);
  add_data_action(group, "inspect", "Count and check the records, and list their features",
                  arguments, run_inspect);

  CLI::App& shards =
      add_data_action(group, "shards", "Read as N workers would, and report each one's share",
                      arguments, run_shards);
  add_positive_count(shards, "--workers", arguments.workers, "How many workers", 100'000);
  const auto set_policy = [&arguments](const std::string& text) {
    try {
      arguments.policy = parse_shard_policy(text);
    } catch (const Error& error) {
      throw CLI::ValidationError{"--policy", error.what()};
    }
  };
  shards
      .add_option_function<std::string>("--policy", set_policy,
                                        "How to share the records out (default: AUTO)")
      ->type_name("AUTO|FILE|RANGE|DATA|OFF");

  CLI::App& reshard = add_data_action(
      group, "reshard", "Write the records as N even TFRecord files", arguments, run_reshard);
  add_positive_count(reshard, "--shards", arguments.output.shards, "How many files", 99'999);
  reshard
      .add_option_function<std::string>(
          "--out", [&arguments](const std::string& text) { arguments.output.out = text; },
          "Write PREFIX-00000-of-0000N.tfrecord and on, or such files in DIR")
      ->required()
      ->type_name("PREFIX|DIR/")
      ->check(check_form("a path", [](const std::string& text) { return !text.empty(); }));
  reshard.add_flag("--gzip", arguments.output.gzip, "Compress each file");
}

}  // namespace actorflow::command
