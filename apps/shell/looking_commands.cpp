// The commands that look at the job, or at the workbench if there is none.
#include <condition_variable>
#include <iostream>

#include "apps/shell/commands.hpp"
#include "schema/fail.hpp"
#include "storage/file.hpp"

namespace actorflow::shell {
namespace {

using namespace std::chrono_literals;

/// Returns false if it was stopped.
bool wait_for(std::chrono::milliseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

Report ask(Context& c, const std::string& command) {
  return c.bench.subject().report(command, c.bench.stop());
}

Command listing(const std::string& name, const std::string& purpose) {
  return {name, "[TEXT]", purpose, [name](Context& c) {
            const std::string wanted = c.in.at_end() ? "" : c.in.word("a text");
            c.in.expect_end();
            Report report = ask(c, name);
            const auto has_it = [&](const Report::Cell& cell) {
              const auto* text = std::get_if<std::string>(&cell);
              return text != nullptr && text->find(wanted) != std::string::npos;
            };
            std::erase_if(report.rows, [&](const Report::Row& row) {
              return std::ranges::none_of(row, has_it);
            });
            c.out.report(report);
          }};
}

void top(Context& c) {
  const bool redraws = c.is_on_terminal && !c.out.is_json();
  const int64_t frames = c.in.integer().value_or(redraws ? INT64_MAX : 1);
  c.in.expect_end();
  try {
    for (int64_t frame = 0; frame < frames && (frame == 0 || wait_for(800ms, c.bench.stop()));
         ++frame) {
      std::vector<Report> reports;
      for (const char* part : {"status", "nodes", "devices", "queues", "input"})
        reports.push_back(ask(c, part));
      if (redraws) std::cout << "\033[H\033[2J";
      for (const Report& report : reports) {
        if (report.rows.empty() && !c.out.is_json()) continue;
        c.out.report(report);
        if (!c.out.is_json()) std::cout << '\n';
      }
      std::cout.flush();
    }
  } catch (const Error&) {
    if (!c.bench.stop().stop_requested()) throw;
  }
}

/// Until so many steps have been recorded, or ten seconds pass with none.
void await_steps(Context& c, int64_t steps) {
  int64_t recorded = 0;
  auto give_up = std::chrono::steady_clock::now() + 10s;
  while (wait_for(50ms, c.bench.stop()) && recorded < steps &&
         std::chrono::steady_clock::now() < give_up) {
    const WireMessage progress =
        c.bench.subject().ask("trace", {}, {{"phase", std::string{"poll"}}});
    const auto now_recorded = progress.fields.get<int64_t>("steps");
    if (std::exchange(recorded, now_recorded) < now_recorded)
      give_up = std::chrono::steady_clock::now() + 10s;
  }
}

void trace(Context& c) {
  const int64_t steps = c.in.integer().value_or(10);
  bool runs = c.in.take("run");
  const std::string file = runs || c.in.at_end() ? "trace.json" : c.in.word("a file");
  require(file.ends_with(".json"), "a trace's file must end in .json, which {} does not", file);
  runs = runs || c.in.take("run");
  if (!runs) c.in.expect_end();
  Connection& traced = runs ? c.bench.own() : c.bench.subject();
  require(runs || !c.is_read_only, "--read-only forbids `trace`");
  const auto phase = [&](const std::string& which) {
    return traced.ask("trace", which == "start" ? c.bench.stop() : std::stop_token{},
                      {{"phase", which}, {"steps", steps}});
  };
  phase("start");
  try {
    runs ? run_step(c) : await_steps(c, steps);
  } catch (const Error&) {
    phase("abandon");
    throw;
  }
  WireMessage result = phase("finish");
  const Tensor json = result.tensors.back();
  result.tensors.pop_back();
  Report summary = Report::from(result);
  require(!summary.notes.empty(), "no step has computed anything: {}",
          runs ? "this one is a constant" : "the job is paused or idle");
  write_file(file, json.item<std::string>());
  summary.notes.push_back(
      fmt::format("the trace is in {}, for Perfetto or chrome://tracing", file));
  c.out.report(summary);
}

}  // namespace

std::vector<Command> looking_commands() {
  return {
      listing("status", "the job's step, loss and learning rate"),
      listing("nodes", "its processes"),
      listing("devices", "their devices, and how busy each is"),
      listing("variables", "each variable's task, shape, bytes and updates"),
      listing("queues", "each queue's depth and waiters"),
      listing("containers", "what each container holds"),
      listing("actors", "each actor's mailbox and busy time"),
      listing("placement", "each node's device"),
      listing("input", "each worker's records, bytes and wait"),
      {"top", "[FRAMES]", "several of these, live, until Ctrl-C", top},
      {"why", "", "what each pending step waits for, and the root cause",
       [](Context& c) {
         c.in.expect_end();
         c.out.report(ask(c, "why"));
       }},
      {"trace", "[STEPS] [FILE] [run ...]", "records the next steps", trace},
  };
}

}  // namespace actorflow::shell
