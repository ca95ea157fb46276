#include "storage/checkpoint_copies.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "schema/fail.hpp"
#include "schema/hash.hpp"
#include "storage/rocks.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

/// Nothing if there is no database, or nothing of it can be read.
std::optional<CheckpointDb> try_to_open(const fs::path& place) {
  try {
    return CheckpointDb::open_to_read(place);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found && error.code() != ErrorCode::data_loss) throw;
    return std::nullopt;
  }
}

/// Nothing unless the folder has lost its own.
std::optional<fs::path> copy_in_place_of(const fs::path& folder) {
  const std::vector<fs::path> copies = copies_under(folder, session_label(run_of(folder)));
  if (copies.empty() || newest_sequence_in(folder)) return std::nullopt;
  const fs::path newest = *std::ranges::max_element(copies, {}, newest_sequence_in);
  return newest_sequence_in(newest) ? std::optional{newest} : std::nullopt;
}

bool has_file(const CheckpointDb& db, const FileMark& file, bool verify) {
  try {
    return FileMark::of(db, file.id).checksum == file.checksum &&
           (!verify || rocks::is_whole(db.file_of(file.id).path()));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::data_loss) throw;
    return false;
  }
}

}  // namespace

uint64_t run_of(const fs::path& folder) {
  // "a/" and "a" are one folder, also while there is none.
  return hash64((fs::weakly_canonical(fs::absolute(folder)) / "").string());
}

std::string session_label(uint64_t run_of_folder) {
  return fmt::format("session.{:016x}", run_of_folder);
}

fs::path copy_folder(const fs::path& place, const std::string& label) {
  require(label.find('/') == std::string::npos && label.find_first_not_of('.') != std::string::npos,
          "{:?} is not the label of a copy", label);
  return place / "copies" / label;
}

std::vector<fs::path> copies_under(const fs::path& folder, const std::string& label) {
  std::vector<fs::path> places;
  std::error_code none_there;
  for (const auto& task : fs::directory_iterator{folder / "tasks", none_there}) {
    const fs::path place = copy_folder(task.path(), label);
    if (fs::exists(place, none_there)) places.push_back(place);
  }
  std::sort(places.begin(), places.end());
  return places;
}

std::optional<uint64_t> newest_sequence_in(const fs::path& place) {
  const std::optional<CheckpointDb> db = try_to_open(place);
  if (!db) return std::nullopt;
  for (const CheckpointId id : db->files_newest_first()) {
    if (db->whole_manifest(id)) return id.sequence;
  }
  return std::nullopt;
}

CheckpointDb open_session_checkpoints(const fs::path& folder) {
  return CheckpointDb::open_to_read(copy_in_place_of(folder).value_or(folder));
}

void recover_session_checkpoints(const fs::path& folder, const WarningHandler& warn) {
  const std::optional<fs::path> place = copy_in_place_of(folder);
  if (!place) return;
  const CheckpointDb copy = CheckpointDb::open_to_read(*place);
  PartStore store{folder, warn};
  for (const CheckpointId id : copy.files_newest_first()) {
    if (!copy.whole_manifest(id)) continue;
    const TemporaryName name{store.name_to_receive()};
    fs::copy_file(copy.file_of(id).path(), name.path());
    store.insert(name.path(), id.sequence);
  }
  if (warn) {
    warn(fmt::format("{} had lost its checkpoints, and got them back from {}", folder.string(),
                     place->string()));
  }
}

FileMark FileMark::of(const CheckpointDb& db, CheckpointId id) {
  return {id, hash64(db.file_of(id).get(id.manifest_key()))};
}

std::vector<size_t> files_lacking(const fs::path& place, const std::vector<FileMark>& files,
                                  bool verify) {
  const std::optional<CheckpointDb> db = try_to_open(place);
  std::vector<size_t> lacking;
  for (size_t i = 0; i < files.size(); ++i) {
    if (!db || !has_file(*db, files[i], verify)) lacking.push_back(i);
  }
  return lacking;
}

IncomingFile::IncomingFile(std::shared_ptr<PartStore> store, uint64_t sequence)
    : store_{std::move(store)},
      sequence_{sequence},
      name_{store_->name_to_receive()},
      file_{name_.path(), O_WRONLY | O_CREAT | O_EXCL} {}

void IncomingFile::write(uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno != EINTR) fail_from_errno("write", name_.path());
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
    offset += std::max<ssize_t>(count, 0);
  }
}

void IncomingFile::finish() const {
  if (fsync(file_.get()) != 0) fail_from_errno("sync", name_.path());
  if (!rocks::is_whole(name_.path()))
    fail(ErrorCode::data_loss, "the file that was copied to {} is damaged",
         store_->place().string());
  store_->insert(name_.path(), sequence_);
}

}  // namespace actorflow
