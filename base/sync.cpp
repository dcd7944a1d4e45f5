#include "base/sync.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/file.hpp"

namespace ep {

Status sync_file(int descriptor, const std::string& path) {
  if (fsync(descriptor) == 0 || errno == EINVAL || errno == ENOTSUP) return {};
  const int code = errno;
  return os_error("cannot write " + path, code);
}

void sync_folder(const std::string& path) {
  if (const auto folder = open_file(path, O_RDONLY | O_DIRECTORY)) fsync(folder->get());
}

Status sync_and_rename(int descriptor, const std::string& from, const std::string& to) {
  if (Status synced = sync_file(descriptor, to); !synced) return synced;
  if (rename(from.c_str(), to.c_str()) != 0) {
    const int code = errno;
    return os_error("cannot write " + to, code);
  }
  sync_folder(parent_directory(to));
  return {};
}

}  // namespace ep
