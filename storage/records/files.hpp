#pragma once

#include <actorflow/data_files.hpp>

#include "storage/dataset/stage.hpp"

namespace actorflow {

/// `folder / pattern`, in which no character of `folder` is a wildcard.
std::filesystem::path pattern_in(const std::filesystem::path& folder,
                                 const std::filesystem::path& pattern);

FileSizes sizes_of(const Files& files);

/// Tells these files from others by their names and sizes, wherever their folder is.
std::string identity_of(const Files& files, const FileSizes& sizes);

}  // namespace actorflow
