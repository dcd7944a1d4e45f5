// Getting files onto the disk, so that a loss of power cannot leave a final name on a part of a file.
#pragma once

#include <string>

#include "base/result.hpp"

namespace ep {

// Succeeds where the file system has no such operation. The error names `path`.
Status sync_file(int descriptor, const std::string& path);

// Makes a folder's names last. A failure is ignored: the file is whole under its old name or its new one.
void sync_folder(const std::string& path);

// Syncs the open file that is named `from`, renames it over `to`, and syncs the folder.
Status sync_and_rename(int descriptor, const std::string& from, const std::string& to);

}  // namespace ep
