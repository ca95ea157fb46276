#include "storage/records/files.hpp"

#include <glob.h>
#include <sys/stat.h>

#include <set>

#include "schema/fail.hpp"
#include "storage/file.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

struct stat status_of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) fail_from_errno("open", path);
  return status;
}

std::set<fs::path> files_in(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry{folder, error}, end; !error && entry != end;
       entry.increment(error)) {
    const char initial = entry->path().filename().native()[0];
    if (initial != '.' && initial != '_') files.insert(entry->path());
  }
  errno = error.value();
  if (error) fail_from_errno("list", folder);
  return files;
}

std::set<fs::path> glob_matches(const fs::path& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> release{&found, globfree};
  // A folder that cannot be read may hold matches, unlike one that is not there.
  const auto is_fatal = [](const char* /*folder*/, int error) {
    return error == ENOENT || error == ENOTDIR ? 0 : 1;
  };
  const int status = glob(pattern.c_str(), GLOB_NOSORT, is_fatal, &found);
  if (status == GLOB_NOMATCH) return {};
  if (status != 0) fail_from_errno("list", pattern);
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

bool has_wildcard(const fs::path& path) {
  return path.native().find_first_of("*?[") != std::string::npos;
}

/// A path that exists is never a pattern, whatever characters it has.
std::set<fs::path> matches_of(const fs::path& pattern) {
  std::error_code ignored;
  const bool is_pattern = has_wildcard(pattern) && !fs::exists(pattern, ignored);
  if (!is_pattern && !S_ISDIR(status_of(pattern).st_mode)) return {pattern};
  std::set<fs::path> matches = is_pattern ? glob_matches(pattern) : files_in(pattern);
  std::erase_if(matches, [&](const fs::path& path) { return fs::is_directory(path, ignored); });
  if (matches.empty()) fail(ErrorCode::not_found, "\"{}\" matches no file", pattern.string());
  return matches;
}

}  // namespace

Files::Files(const std::vector<fs::path>& patterns) {
  require(!patterns.empty(), "the list of files is empty");
  std::set<fs::path> listed;
  for (const fs::path& pattern : patterns) {
    for (const fs::path& path : matches_of(pattern)) {
      require(S_ISREG(status_of(path).st_mode),
              "{} is a pipe or a device, which cannot be read twice: save its data to a file",
              path.string());
      if (listed.insert(fs::absolute(path).lexically_normal()).second) paths_.push_back(path);
    }
  }
  description_ = fmt::format("\"{}\"", patterns[0].string());
  if (patterns.size() > 1) description_ += fmt::format(" with {} more", patterns.size() - 1);
}

fs::path pattern_in(const fs::path& folder, const fs::path& pattern) {
  std::error_code ignored;
  if (!has_wildcard(pattern) || fs::exists(folder / pattern, ignored)) return folder / pattern;
  std::string escaped;
  for (const char c : folder.native()) {
    if (std::string_view{"*?[]\\"}.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped / pattern;
}

FileSizes sizes_of(const Files& files) {
  FileSizes sizes{files.description(), {}};
  for (const fs::path& path : files.paths()) sizes.bytes.push_back(status_of(path).st_size);
  return sizes;
}

std::string identity_of(const Files& files, const FileSizes& sizes) {
  std::string identity;
  for (size_t i = 0; i < sizes.bytes.size(); ++i)
    identity += fmt::format("{}/{}/", files.paths()[i].filename().string(), sizes.bytes[i]);
  return identity;
}

}  // namespace actorflow
