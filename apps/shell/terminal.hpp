#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace actorflow::shell {

/// Call it before any thread is started. Ctrl-C then reaches only the two classes below.
void hold_interrupts();

/// While it lives, Ctrl-C is a request to stop.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  std::stop_token token() const { return stop_.get_token(); }

 private:
  std::stop_source stop_;
  std::jthread watcher_;
};

/// Lines from stdin. On a terminal they can be edited, completed and recalled.
class Terminal {
 public:
  /// Is given the line before the word that is being typed.
  using Words = std::function<std::vector<std::string>(std::string_view before)>;

  explicit Terminal(Words words);
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  bool is_interactive() const { return editor_ != nullptr; }
  /// Nothing at the end. On a terminal, Ctrl-C gives an empty line.
  std::optional<std::string> read_line(const std::string& prompt);
  /// Asks on stderr, and takes the next line for the answer.
  bool confirm(const std::string& question);

 private:
  class Editor;
  std::unique_ptr<Editor> editor_;
};

}  // namespace actorflow::shell
