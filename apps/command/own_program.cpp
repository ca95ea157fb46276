#include "apps/command/own_program.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <set>

#include "apps/command/cluster.hpp"
#include "storage/file.hpp"

namespace actorflow::command {
namespace {

using Texts = std::vector<std::string>;

constexpr auto passive_setting = "OMP_WAIT_POLICY=passive";

/// Resolved, so that the process is listed under the program's name.
std::string program_path() { return std::filesystem::read_symlink("/proc/self/exe"); }

bool is_waiting_chosen() {
  return std::getenv("OMP_WAIT_POLICY") != nullptr || std::getenv("GOMP_SPINCOUNT") != nullptr;
}

Texts passive_environment() {
  Texts settings;
  for (char** setting = environ; *setting != nullptr; ++setting) settings.emplace_back(*setting);
  if (!is_waiting_chosen()) settings.emplace_back(passive_setting);
  return settings;
}

Texts child_environment() {
  std::set<std::string> left_out{"TF_CONFIG", variable_for("--task")};
  for (const auto* flag : link_flags) left_out.insert(variable_for(flag));
  for (const auto* flag : place_flags) left_out.insert(variable_for(flag));
  for (const auto* flag : node_flags) left_out.insert(variable_for(flag));
  Texts settings = passive_environment();
  std::erase_if(settings, [&](const std::string& setting) {
    return left_out.contains(setting.substr(0, setting.find('=')));
  });
  return settings;
}

std::vector<char*> as_pointers(Texts& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::string host_of(const std::string& address) {
  const std::string host = address.substr(0, address.rfind(':'));
  return host.starts_with("127.") || host == "[::1]" ? "localhost" : host;
}

}  // namespace

bool shares_its_machine(const ClusterOptions& options) {
  const ClusterSpec& spec = options.spec;
  const std::string host = options.task ? host_of(spec.address(*options.task)) : "localhost";
  return std::ranges::any_of(spec.tasks(), [&](const TaskName& task) {
    return task != options.task && host_of(spec.address(task)) == host;
  });
}

void wait_passively() {
  if (is_waiting_chosen()) return;
  Texts arguments;
  std::ifstream line{"/proc/self/cmdline"};
  for (std::string word; std::getline(line, word, '\0');) arguments.push_back(word);
  if (arguments.empty()) return;
  Texts settings = passive_environment();
  // If this fails, the process is only slower.
  execve(program_path().c_str(), as_pointers(arguments).data(), as_pointers(settings).data());
}

pid_t start_child(std::vector<std::string> arguments, int socket) {
  const std::string program = program_path();
  arguments.insert(arguments.begin(), program);
  Texts settings = child_environment();
  const std::vector<char*> argv = as_pointers(arguments);
  const std::vector<char*> envp = as_pointers(settings);
  const FileDescriptor nothing{"/dev/null", O_RDONLY};
  // A parent may have left it ignored, and the child's end would then leave no status.
  std::signal(SIGCHLD, SIG_DFL);

  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) fail_from_errno("start", program);
  if (child > 0) return child;

  // Other threads may have held locks, so the child makes only system calls.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() == parent) {
    setpgid(0, 0);
    // Outside the terminal's process group, a warning might otherwise suspend it.
    std::signal(SIGTTOU, SIG_IGN);
    dup2(nothing.get(), STDIN_FILENO);
    fcntl(socket, F_SETFD, 0);
    execve(argv[0], argv.data(), envp.data());
  }
  constexpr int could_not_start = 127;
  _exit(could_not_start);
}

}  // namespace actorflow::command
