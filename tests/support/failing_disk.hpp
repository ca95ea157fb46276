#pragma once

#include <filesystem>
#include <memory>

namespace actorflow::test {

/// While it lives, RocksDB writes through it. It must outlive the stores that are opened meanwhile.
class FailingDisk {
 public:
  enum class Fault { one_write, full };

  FailingDisk();
  FailingDisk(const FailingDisk&) = delete;
  FailingDisk& operator=(const FailingDisk&) = delete;
  ~FailingDisk();

  /// Lets so many more operations change the files under `folder`. The next fails, after half of
  /// what it appends; and on a `full` disk, so do all that follow.
  void fail_after(int operations, Fault fault, const std::filesystem::path& folder);
  /// Ends the fault, and tells whether it struck.
  bool mend();
  /// As a power cut does: of the bytes that were not synced, and if asked, of the names too.
  void drop_unsynced(bool names);

  class State;

 private:
  std::shared_ptr<State> state_;
  std::shared_ptr<void> environment_;
};

}  // namespace actorflow::test
