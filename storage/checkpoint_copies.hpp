// Second copies, against the loss of a disk. A task keeps those of each owner in a database of
// their own, `tasks/HOLDER/copies/LABEL`, file for file. The label is the owner's `part_label`, or
// a `session_label` for the checkpoints that list the parts.
#pragma once

#include "storage/part_store.hpp"
#include "storage/temporary_name.hpp"

namespace actorflow {

/// Tells a session's folder from every other, by its path. It is also the run that the folder's
/// parts belong to, unless its checkpoints name another.
uint64_t run_of(const std::filesystem::path& folder);
std::string session_label(uint64_t run_of_folder);

/// `place` is the holder's `part_folder`.
std::filesystem::path copy_folder(const std::filesystem::path& place, const std::string& label);
/// Those of all the tasks whose folders are under `folder`.
std::vector<std::filesystem::path> copies_under(const std::filesystem::path& folder,
                                                const std::string& label);

/// The highest sequence number of the files there that have a whole manifest.
std::optional<uint64_t> newest_sequence_in(const std::filesystem::path& place);
/// The checkpoints of a session's folder, to read. If it has lost them, a task's copy under it.
CheckpointDb open_session_checkpoints(const std::filesystem::path& folder);
/// If a session's folder has lost its checkpoints, puts back a task's copy that is under it.
void recover_session_checkpoints(const std::filesystem::path& folder, const WarningHandler& warn);

/// Tells a table file from any other.
struct FileMark {
  CheckpointId id;
  /// Of its manifest, which has the checksums of the rest.
  uint64_t checksum = 0;

  /// Throws `data_loss`.
  static FileMark of(const CheckpointDb& db, CheckpointId id);
};

/// The positions of the files that `place` does not have. With `verify`, it reads all that it has.
std::vector<size_t> files_lacking(const std::filesystem::path& place,
                                  const std::vector<FileMark>& files, bool verify);

/// A table file that arrives in pieces. Nothing is left of one that is not finished.
class IncomingFile {
 public:
  IncomingFile(std::shared_ptr<PartStore> store, uint64_t sequence);

  uint64_t sequence() const { return sequence_; }
  /// In any order, and from any thread.
  void write(uint64_t offset, std::string_view bytes) const;
  /// Checks every byte, and makes it durable.
  void finish() const;

 private:
  std::shared_ptr<PartStore> store_;
  uint64_t sequence_;
  TemporaryName name_;
  FileDescriptor file_;
};

}  // namespace actorflow
