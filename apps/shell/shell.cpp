#include "apps/shell/shell.hpp"

#include <unistd.h>

#include <iostream>

#include "apps/shell/commands.hpp"
#include "apps/shell/functions.hpp"
#include "apps/shell/terminal.hpp"

namespace actorflow::shell {
namespace {

class Shell {
 public:
  explicit Shell(const ShellOptions& options)
      : options_{options},
        job_{options.connect.empty()
                 ? nullptr
                 : std::make_unique<Connection>(options.connect, options.security)},
        bench_{options.devices, job_.get()} {}

  bool run() {
    if (!options_.commands.empty())
      return std::ranges::all_of(options_.commands,
                                 [this](const auto& line) { return run_line(line); });
    if (terminal_.is_interactive() && !options_.json)
      std::cout << (job_ ? "Attached to " + options_.connect : "A workbench")
                << ". `help` lists the commands.\n";
    while (!has_left_) {
      const std::optional<std::string> line = terminal_.read_line("> ");
      if (!line) break;
      if (!run_line(*line) && !terminal_.is_interactive()) return false;
    }
    return true;
  }

 private:
  bool run_line(std::string_view line) {
    const std::vector<std::string> typed = split_commands(line);
    interruption_.emplace();
    const bool has_worked =
        std::ranges::all_of(typed, [this](const auto& command) { return run_command(command); });
    // The terminal has echoed "^C", and the prompt needs a line of its own.
    if (interruption_->token().stop_requested() && terminal_.is_interactive()) std::cerr << '\n';
    interruption_.reset();
    for (const std::string& news : bench_.take_news()) std::cerr << news + '\n';
    return has_worked;
  }

  bool run_command(const std::string& command) {
    Scanner in{command};
    has_left_ = has_left_ || ((in.take("exit") || in.take("quit")) && in.at_end());
    if (has_left_) return true;
    in.go_to(0);
    bench_.begin_command(interruption_->token());
    const auto confirm = [&](const std::string& question) {
      if (options_.yes) return true;
      interruption_.reset();  // Ctrl-C is then for the prompt.
      const bool agrees = terminal_.confirm(question);
      bench_.begin_command(interruption_.emplace().token());
      return agrees;
    };
    Context context{in, bench_, out_, options_.read_only, isatty(STDOUT_FILENO) != 0, confirm};
    try {
      execute(context);
      return static_cast<bool>(std::cout.flush());
    } catch (const Error& error) {
      out_.error(error, command);
    } catch (...) {
      out_.error(Error::from_current_exception(), command);
    }
    return false;
  }

  std::vector<std::string> words_after(std::string_view before) {
    Scanner in{before};
    if (in.take("set")) return {"learning_rate", "default"};
    const bool wants_command = in.at_end() || in.take("help");
    bench_.begin_command({});
    std::vector<std::string> words = bench_.names();
    if (!wants_command) std::ranges::move(function_names(), std::back_inserter(words));
    for (size_t i = 0; wants_command && i < commands().size(); ++i)
      words.push_back(commands()[i].name);
    return words;
  }

  const ShellOptions& options_;
  std::unique_ptr<Connection> job_;
  Workbench bench_;
  Printer out_{options_.json};
  Terminal terminal_{[this](std::string_view before) { return words_after(before); }};
  /// While a line runs.
  std::optional<Interruption> interruption_;
  bool has_left_ = false;
};

}  // namespace

bool run_shell(const ShellOptions& options) {
  hold_interrupts();
  return Shell{options}.run();
}

}  // namespace actorflow::shell
