// Syncing files to the disk, so that a power loss cannot leave an incomplete file under its final name.
#pragma once

#include <string>

#include "base/result.hpp"

namespace ep {

// Succeeds where the file system has no such operation. The error names `path`.
Status sync_file(int descriptor, const std::string& path);

// Writes a folder's entries to the disk. A failure is ignored, because the file is then still whole under its
// old name or its new one.
void sync_folder(const std::string& path);

// Syncs the open file that is named `from`, renames it over `to`, and syncs the folder.
Status sync_and_rename(int descriptor, const std::string& from, const std::string& to);

}  // namespace ep
