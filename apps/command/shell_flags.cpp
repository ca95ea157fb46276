#include "apps/command/shell_flags.hpp"

#include "apps/command/flags.hpp"

namespace actorflow::command {

void add_shell(CLI::App& app, ShellArguments& arguments) {
  CLI::App& shell = *app.add_subcommand("shell", "Try out expressions, or look into a running job");
  shell::ShellOptions& options = arguments.options;
  shell
      .add_option("--connect", options.connect,
                  "A job's folder, or the address of any of its tasks")
      ->type_name("DIR|HOST:PORT")
      ->check(check_form("a folder or an address",
                         [](const std::string& text) { return !text.empty(); }));
  shell.add_option("-c,--command", options.commands, "Run this and exit; may be repeated")
      ->type_name("COMMAND")
      ->allow_extra_args(false);
  shell.add_flag("--json", options.json, "Print each result as one line of JSON");
  shell.add_flag("--read-only", options.read_only, "Forbid the commands that change the job");
  shell.add_flag("-y,--yes", options.yes, "Do not ask before a destructive command");
  add_count(shell, "--devices", "N", options.devices, "CPU devices of the workbench (default: 1)",
            1024, 1);
  shell
      .add_option("--certificates", options.security.certificates,
                  "Those of the cluster, for HOST:PORT")
      ->type_name("DIR")
      ->envname(variable_for("--certificates"));
  shell.add_flag("--insecure", options.security.insecure, "Allow plain TCP beyond loopback");
  shell.callback([&arguments] { arguments.has_failed = !shell::run_shell(arguments.options); });
}

}  // namespace actorflow::command
