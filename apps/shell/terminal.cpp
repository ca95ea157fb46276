#include "apps/shell/terminal.hpp"

#include <histedit.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cwchar>
#include <filesystem>
#include <iostream>
#include <set>

namespace actorflow::shell {
namespace {

sigset_t interrupt_set() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  return signals;
}

/// While it lives, Ctrl-C breaks off a read on this thread.
class BreakableRead {
 public:
  BreakableRead() { pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr); }
  BreakableRead(const BreakableRead&) = delete;
  BreakableRead& operator=(const BreakableRead&) = delete;
  ~BreakableRead() { pthread_sigmask(SIG_BLOCK, &signals_, nullptr); }

 private:
  sigset_t signals_ = interrupt_set();
};

/// For libedit. Ctrl-C is let in only during the wait, so that none is lost just before it.
int read_key(EditLine* /*line*/, wchar_t* key) {
  sigset_t during_wait;
  pthread_sigmask(SIG_BLOCK, nullptr, &during_wait);
  sigdelset(&during_wait, SIGINT);
  pollfd input{STDIN_FILENO, POLLIN, 0};
  for (std::mbstate_t state{};;) {
    char byte = 0;
    if (ppoll(&input, 1, nullptr, &during_wait) < 0) return -1;
    if (const ssize_t count = ::read(STDIN_FILENO, &byte, 1); count <= 0)
      return static_cast<int>(count);
    const size_t used = std::mbrtowc(key, &byte, 1, &state);
    if (used <= 1) return 1;
    if (used == static_cast<size_t>(-1)) state = {};
  }
}

std::string history_path() {
  const char* home = std::getenv("HOME");
  return home == nullptr ? "" : std::filesystem::path{home} / ".actorflow_history";
}

}  // namespace

void hold_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) {};
  sigaction(SIGINT, &action, nullptr);
  const sigset_t signals = interrupt_set();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

Interruption::Interruption()
    : watcher_{[this](const std::stop_token& ended) {
        const sigset_t signals = interrupt_set();
        for (int signal = 0; sigwait(&signals, &signal) == 0 && !ended.stop_requested();) {
          // A kernel cannot be stopped midway, so a second one ends the shell.
          if (!stop_.request_stop()) std::_Exit(128 + SIGINT);
        }
      }} {}

Interruption::~Interruption() {
  watcher_.request_stop();
  pthread_kill(watcher_.native_handle(), SIGINT);
}

class Terminal::Editor {
 public:
  explicit Editor(Words words) : words_{std::move(words)} {
    std::setlocale(LC_CTYPE, "");
    line_ = el_init("actorflow", stdin, stdout, stderr);
    constexpr int remembered = 1000;
    history(history_, &event_, H_SETSIZE, remembered);
    history(history_, &event_, H_SETUNIQUE, 1);
    history(history_, &event_, H_LOAD, history_path().c_str());
    el_set(line_, EL_CLIENTDATA, this);
    el_set(line_, EL_EDITOR, "emacs");
    el_wset(line_, EL_GETCFN, read_key);
    el_set(line_, EL_HIST, history, history_);
    el_set(
        line_, EL_PROMPT, +[](EditLine* line) { return of(line).prompt_.data(); });
    el_set(
        line_, EL_ADDFN, "complete", "Complete a word",
        +[](EditLine* line, int /*key*/) { return of(line).complete(); });
    el_set(line_, EL_BIND, "^I", "complete", nullptr);
    el_set(line_, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  }
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor() {
    el_end(line_);
    history_end(history_);
  }

  std::optional<std::string> read(const std::string& prompt, bool remembers) {
    prompt_ = prompt;
    int count = 0;
    // Otherwise the prompt would come first, and a key typed just then would be cooked.
    el_set(line_, EL_PREP_TERM, 1);
    const char* typed = el_gets(line_, &count);
    if (typed == nullptr) {
      const bool was_interrupted = count < 0 && errno == EINTR;
      el_reset(line_);
      std::cout << std::endl;
      return was_interrupted ? std::optional<std::string>{""} : std::nullopt;
    }
    std::string text = typed;
    text.erase(text.find_last_not_of("\r\n") + 1);
    if (remembers && !text.empty()) {
      history(history_, &event_, H_ENTER, text.c_str());
      history(history_, &event_, H_SAVE, history_path().c_str());
    }
    return text;
  }

 private:
  static Editor& of(EditLine* line) {
    void* editor = nullptr;
    el_get(line, EL_CLIENTDATA, &editor);
    return *static_cast<Editor*>(editor);
  }

  unsigned char complete() {
    const LineInfo* info = el_line(line_);
    const std::string typed{info->buffer, info->cursor};
    const size_t start = typed.find_last_of(" \t()[],=+-*;") + 1;
    const std::string begun = typed.substr(start);
    std::set<std::string> found;
    for (std::string& word : words_(std::string_view{typed}.substr(0, start))) {
      if (word.starts_with(begun)) found.insert(std::move(word));
    }
    if (found.empty()) return CC_ERROR;
    const std::string& first = *found.begin();
    const std::string common{first.begin(), std::ranges::mismatch(first, *found.rbegin()).in1};
    if (common.size() > begun.size()) {
      el_insertstr(line_, common.substr(begun.size()).c_str());
      return CC_REFRESH;
    }
    std::cout << '\n';
    for (const std::string& word : found) std::cout << word << "  ";
    std::cout << std::endl;
    return CC_REDISPLAY;
  }

  Words words_;
  std::string prompt_;
  History* history_ = history_init();
  HistEvent event_{};
  EditLine* line_ = nullptr;
};

Terminal::Terminal(Words words) {
  if (isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0)
    editor_ = std::make_unique<Editor>(std::move(words));
}

Terminal::~Terminal() = default;

std::optional<std::string> Terminal::read_line(const std::string& prompt) {
  std::cout.flush();
  if (editor_) return editor_->read(prompt, true);
  const BreakableRead breakable;
  std::string line;
  return std::getline(std::cin, line) ? std::optional{line} : std::nullopt;
}

bool Terminal::confirm(const std::string& question) {
  const std::string prompt = question + " [y/N] ";
  std::cout.flush();
  if (!editor_) std::cerr << prompt << '\n';
  std::string answer = (editor_ ? editor_->read(prompt, false) : read_line("")).value_or("");
  std::erase_if(answer, [](unsigned char c) { return std::isspace(c) != 0; });
  return answer == "y" || answer == "Y" || answer == "yes";
}

}  // namespace actorflow::shell
