#include "apps/command/task_list.hpp"

#include <fcntl.h>

#include <thread>

#include "apps/command/json_line.hpp"
#include "schema/fail.hpp"

namespace actorflow::command {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

fs::path list_in(const fs::path& folder) { return folder / "tasks.json"; }
fs::path lock_in(const fs::path& folder) { return folder / "tasks.lock"; }

const fs::path& created(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  errno = error.value();
  if (error) fail_from_errno("create the folder", folder);
  return folder;
}

/// A record lock, since the kernel tells who holds one.
struct flock whole_file() {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  return lock;
}

}  // namespace

TaskList::TaskList(const fs::path& folder)
    : folder_{folder}, lock_{lock_in(created(folder)), O_RDWR | O_CREAT} {
  // A process that was just killed holds its lock until the kernel has torn it down.
  const auto give_up = std::chrono::steady_clock::now() + 300ms;
  const struct flock lock = whole_file();
  while (fcntl(lock_.get(), F_SETLK, &lock) != 0) {
    if (errno != EAGAIN && errno != EACCES) fail_from_errno("lock", lock_in(folder));
    if (std::chrono::steady_clock::now() >= give_up) {
      fail(ErrorCode::unavailable,
           "{0} is in use by another local cluster: run `actorflow cluster stop {0}`, or use "
           "another folder",
           folder.string());
    }
    std::this_thread::sleep_for(10ms);
  }
  fs::remove(list_in(folder));
}

void TaskList::write(const std::vector<LocalTask>& tasks) const {
  Json list = Json::array();
  for (const LocalTask& task : tasks) {
    list.push_back({{"job", task.name.job},
                    {"task", task.name.index},
                    {"address", task.address},
                    {"pid", task.pid}});
  }
  write_file(list_in(folder_), list.dump(2) + '\n');
}

std::optional<pid_t> TaskList::owner(const fs::path& folder) {
  if (!fs::exists(lock_in(folder))) return std::nullopt;
  const FileDescriptor file{lock_in(folder), O_RDONLY};
  struct flock lock = whole_file();
  if (fcntl(file.get(), F_GETLK, &lock) != 0) fail_from_errno("look at", lock_in(folder));
  if (lock.l_type == F_UNLCK) return std::nullopt;
  return std::max(lock.l_pid, 0);
}

ClusterSpec TaskList::read(const fs::path& folder) {
  ClusterSpec spec;
  try {
    for (const Json& task : Json::parse(read_file(list_in(folder))))
      spec.jobs[task.at("job").get<std::string>()].push_back(task.at("address").get<std::string>());
  } catch (const Json::exception& error) {
    fail(ErrorCode::data_loss, "{} is not a list of tasks: {}", list_in(folder).string(),
         error.what());
  }
  return spec;
}

}  // namespace actorflow::command
