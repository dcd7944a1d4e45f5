#include "sinks/folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/sync.hpp"

namespace ep::sinks {

Error Folder::failure(std::string_view verb, const std::string& name) const {
  const int code = errno;
  return os_error(fmt::format("cannot {} {}", verb, path_of(name)), code);
}

Result<Folder> Folder::open(const std::string& path) {
  auto descriptor = open_file(path, O_PATH | O_DIRECTORY);
  if (!descriptor) return descriptor.error();
  return Folder(std::move(*descriptor), path.substr(0, path.find_last_not_of('/') + 1));
}

Result<Folder> Folder::child(const std::string& name) const {
  FileDescriptor inner(
      openat(descriptor_.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (inner) return Folder(std::move(inner), path_of(name));
  if (errno == ENOTDIR)
    return Error{path_of(name) + " is a link or a file, not a folder; remove it", ENOTDIR};
  return failure("open", name);
}

Result<Folder> Folder::make_child(const std::string& name) const {
  if (mkdirat(descriptor_.get(), name.c_str(), 0700) != 0 && errno != EEXIST) return failure("create", name);
  return child(name);
}

std::optional<Folder::Entry> Folder::find(const std::string& name) const {
  struct stat info{};
  if (fstatat(descriptor_.get(), name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return Entry{static_cast<uint64_t>(info.st_size), info.st_mtim.tv_sec * second + info.st_mtim.tv_nsec,
               S_ISREG(info.st_mode)};
}

Result<FileDescriptor> Folder::create_file(const std::string& name) const {
  FileDescriptor file(openat(descriptor_.get(), name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return failure("create", name);
  return file;
}

Result<FileDescriptor> Folder::reopen_file(const std::string& name) const {
  FileDescriptor file(openat(descriptor_.get(), name.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file) return failure("open", name);
  return file;
}

Status Folder::rename(const FileDescriptor& file, const std::string& from, const std::string& to) const {
  Status done = sync_file(file.get(), path_of(from));
  if (done) done = rename_unless_taken(from, to);
  if (done) sync();
  return done;
}

void Folder::sync() const {
  // The descriptor that is kept has O_PATH, which fsync() refuses.
  const FileDescriptor readable(openat(descriptor_.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (readable) fsync(readable.get());
}

Status Folder::rename_unless_taken(const std::string& from, const std::string& to) const {
  const int folder = descriptor_.get();
  if (renameat2(folder, from.c_str(), folder, to.c_str(), RENAME_NOREPLACE) == 0) return {};
  // Network file systems lack the flag.
  if (errno == EINVAL || errno == ENOSYS) {
    if (find(to)) return os_error("cannot create " + path_of(to), EEXIST);
    if (renameat(folder, from.c_str(), folder, to.c_str()) == 0) return {};
  }
  return failure("rename", from);
}

Status Folder::remove(const std::string& name) const {
  if (unlinkat(descriptor_.get(), name.c_str(), 0) == 0 || errno == ENOENT) return {};
  return failure("delete", name);
}

void Folder::remove_child_if_empty(const std::string& name) const {
  unlinkat(descriptor_.get(), name.c_str(), AT_REMOVEDIR);
}

}  // namespace ep::sinks
