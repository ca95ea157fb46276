// The actorflow command: its flags, and its exit status.
#include <CLI/CLI.hpp>

#include <charconv>
#include <csignal>
#include <iostream>

#include <actorflow/error.hpp>

#include "apps/command/commands.hpp"

namespace actorflow::command {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

/// CLI11 would take "010" as octal, and wrap a negative number into an unsigned one.
template <class Target>
void add_count(CLI::App& app, const std::string& flag, const std::string& placeholder,
               Target& target, const std::string& help, int64_t most = INT64_MAX) {
  const auto store = [&target, flag, most](const std::string& text) {
    int64_t count = -1;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, count).ptr != end || count < 0 || count > most) {
      const std::string range =
          most == INT64_MAX ? "of 0 or more" : "from 0 to " + std::to_string(most);
      throw CLI::ValidationError{flag, "needs a whole number " + range + ", not \"" + text + "\""};
    }
    target = static_cast<Target>(count);
  };
  app.add_option_function<std::string>(flag, store, help)->type_name(placeholder);
}

std::function<std::string(const std::string&)> check_form(const std::string& form,
                                                          bool (*fits)(const std::string&)) {
  return [form, fits](const std::string& text) {
    return fits(text) ? "" : "needs " + form + ", not \"" + text + "\"";
  };
}

/// The deepest command that was named, whose help lists what may follow it.
const CLI::App& named_command(const CLI::App& app) {
  return app.get_subcommands().empty() ? app : named_command(*app.get_subcommands().front());
}

std::string usage_problem(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App& command = named_command(app);
  std::string choices;
  for (const CLI::App* choice : command.get_subcommands({}))
    choices += (choices.empty() ? "" : ", ") + choice->get_name();
  return choices.empty() ? error.what()
                         : command.get_name() + " takes one of these commands: " + choices;
}

void add_train(CLI::App& app, TrainArguments& arguments) {
  CLI::App& train_app =
      *app.add_subcommand("train", "Train a model, resuming from its last checkpoint");
  TrainOptions& options = arguments.options;
  train_app.add_option("job", arguments.job_file, "A job file")->required()->type_name("JOB.toml");
  train_app.add_option("--dir", options.folder, "The folder for checkpoints (default: runs/JOB)")
      ->type_name("DIR")
      ->check(check_form("a folder", [](const std::string& text) { return !text.empty(); }));
  add_count(train_app, "--steps", "N", options.steps, "Train until N steps are done in all");
  add_count(train_app, "--epochs", "N", options.epochs, "Train until N epochs are done in all");
  add_count(train_app, "--seed", "S", options.seed, "The seed of weights, shuffling and dropout");
  add_count(train_app, "--checkpoint-every", "STEPS", options.checkpoint_every,
            "Save every so many steps, or with 0 after each epoch");
  add_count(train_app, "--threads", "N", options.threads, "The thread budget (default: every core)",
            1024);
  train_app.add_option("--device", arguments.device, "Where to compute (default: cpu)")
      ->type_name("cpu|gpu")
      ->check(check_form("cpu or gpu",
                         [](const std::string& text) { return text == "cpu" || text == "gpu"; }));
  train_app
      .add_option("--set", options.overrides,
                  "Change a setting, as in optimizer.learning_rate=0.01")
      ->type_name("KEY=VALUE")
      ->check(check_form(
          "KEY=VALUE", [](const std::string& text) { return text.find('=') != std::string::npos; }))
      ->allow_extra_args(false);
  train_app.add_flag("--json", arguments.json,
                     "End with the results as one line of JSON on stdout");
  train_app.footer("Ctrl-C or SIGTERM saves and exits. Run the same command again to go on.");
  train_app.callback([&arguments] { train(arguments); });
}

void add_checkpoint(CLI::App& app, CheckpointArguments& arguments) {
  CLI::App& group =
      *app.add_subcommand("checkpoint", "Look at a job's checkpoints, also while it runs");
  group.require_subcommand(1);
  const auto add = [&](const std::string& name, const std::string& help, auto* run) {
    CLI::App* action = group.add_subcommand(name, help);
    action->add_option("dir", arguments.folder, "The job's folder")->required()->type_name("DIR");
    action->add_flag("--json", arguments.json, "Print one line of JSON");
    action->callback([&arguments, run] { run(arguments); });
    return action;
  };
  add("list", "List the checkpoints, oldest first", list_checkpoints);
  add("verify", "Read every byte of each, and fail if any is damaged", verify_checkpoints);
  CLI::App* to_file =
      add("export", "Write one checkpoint's variables as a NumPy .npz file", export_checkpoint);
  to_file->add_option("--checkpoint", arguments.choice, "newest (the default), best, or a step")
      ->type_name("WHICH")
      ->check(check_form("newest, best or a step", [](const std::string& text) {
        return text == "newest" || text == "best" ||
               text.find_first_not_of("0123456789") == std::string::npos;
      }));
  to_file->add_option("--out", arguments.out, "The file to write (default: DIR/step-N.npz)")
      ->type_name("FILE");
}

int run(int argc, char** argv) {
  CLI::App app{"A dataflow machine-learning runtime on actors.", "actorflow"};
  app.set_version_flag("--version", "actorflow " ACTORFLOW_VERSION);
  app.require_subcommand(0, 1);
  TrainArguments train_arguments;
  CheckpointArguments checkpoint_arguments;
  add_train(app, train_arguments);
  add_checkpoint(app, checkpoint_arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::cerr << "error: " << usage_problem(app, error) << "\nRun with --help for usage.\n";
    return usage_status;
  }
  if (!app.get_subcommands().empty()) return 0;
  std::cerr << app.help();
  return usage_status;
}

}  // namespace
}  // namespace actorflow::command

int main(int argc, char** argv) {
  // A file-size limit or a closed pipe must fail a write, not end a job that has unsaved steps.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  try {
    const int status = actorflow::command::run(argc, argv);
    if (std::cout.flush()) return status;
    std::cerr << "error: cannot write to stdout\n";
  } catch (...) {
    std::cerr << "error: " << actorflow::Error::from_current_exception().what() << '\n';
  }
  return actorflow::command::failure_status;
}
