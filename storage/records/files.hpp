#pragma once

#include <actorflow/data_files.hpp>

#include "storage/dataset/stage.hpp"

namespace actorflow {

FileSizes sizes_of(const Files& files);

/// Tells these files from others by their names and sizes, wherever their folder is.
std::string identity_of(const Files& files, const FileSizes& sizes);

}  // namespace actorflow
