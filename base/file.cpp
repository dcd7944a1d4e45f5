#include "base/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/sync.hpp"

namespace ep {

FileDescriptor::~FileDescriptor() {
  if (fd_ >= 0) close(fd_);
}

Result<FileDescriptor> open_file(const std::string& path, int flags) {
  FileDescriptor file(open(path.c_str(), flags | O_CLOEXEC, 0600));
  if (!file) {
    const int code = errno;
    return os_error(((flags & O_CREAT) != 0 ? "cannot create " : "cannot open ") + path, code);
  }
  return file;
}

Result<size_t> read_some(int fd, std::span<uint8_t> into) {
  while (true) {
    const ssize_t count = read(fd, into.data(), into.size());
    if (count >= 0) return static_cast<size_t>(count);
    if (errno != EINTR) return os_error("cannot read", errno);
  }
}

Result<size_t> read_at(int fd, uint64_t offset, std::span<uint8_t> into) {
  while (true) {
    const ssize_t count = pread(fd, into.data(), into.size(), static_cast<off_t>(offset));
    if (count >= 0) return static_cast<size_t>(count);
    if (errno != EINTR) return os_error("cannot read", errno);
  }
}

std::string read_part(const FileDescriptor& file, uint64_t offset, size_t size) {
  std::string part(size, '\0');
  const auto count = read_at(file.get(), offset, {reinterpret_cast<uint8_t*>(part.data()), size});
  part.resize(count ? *count : 0);
  return part;
}

Result<FileDescriptor> make_unnamed_file(const std::string& folder) {
  std::string path = folder + "/.eventpiped-XXXXXX";
  FileDescriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file) {
    const int code = errno;
    return os_error("cannot create a temporary file in " + folder, code);
  }
  unlink(path.c_str());
  return file;
}

Status write_all(int fd, Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return os_error("cannot write", errno);
    if (count > 0) bytes = bytes.subspan(static_cast<size_t>(count));
  }
  return {};
}

static Result<std::string> read_all(const FileDescriptor& file, const std::string& path, size_t max_bytes) {
  std::string content;
  std::array<uint8_t, 4096> chunk;
  while (content.size() <= max_bytes) {
    const auto count = read_some(file.get(), chunk);
    if (!count) return os_error("cannot read " + path, count.error().code);
    if (*count == 0) return content;
    content += as_text(Bytes(chunk).first(*count));
  }
  return Error{fmt::format("{} is larger than the limit of {} bytes", path, max_bytes), EFBIG};
}

Result<std::string> read_file(const std::string& path, size_t max_bytes) {
  const auto file = open_file(path, O_RDONLY);
  if (!file) return file.error();
  return read_all(*file, path, max_bytes);
}

FileDescriptor open_if_regular(const std::string& path, int flags, std::optional<uint64_t> inode) {
  // Opening a FIFO or a device could block or act on it, so the path is looked at first.
  const auto node = open_file(path, O_PATH | flags);
  struct stat info{};
  if (!node || fstat(node->get(), &info) != 0 || !S_ISREG(info.st_mode) || (inode && info.st_ino != *inode))
    return {};
  auto file = open_file(fmt::format("/proc/self/fd/{}", node->get()), O_RDONLY);
  return file ? std::move(*file) : FileDescriptor();
}

std::string read_regular_file(const std::string& path, size_t max_bytes) {
  const FileDescriptor file = open_if_regular(path);
  if (!file) return {};
  auto content = read_all(file, path, max_bytes);
  return content ? std::move(*content) : std::string();
}

Status replace_file(const std::string& path, Bytes content) {
  const std::string partial = path + ".partial";
  const auto file = open_file(partial, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (!file) return file.error();
  Status written = write_all(file->get(), content);
  if (written) written = sync_and_rename(file->get(), partial, path);
  if (written) return {};
  unlink(partial.c_str());
  return os_error("cannot write " + path, written.error().code);
}

Status make_directories(const std::string& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) == 0) {
    if (S_ISDIR(info.st_mode)) return {};
    return os_error("cannot use " + path, ENOTDIR);
  }
  if (const std::string parent = parent_directory(path); parent != path) {
    if (Status made = make_directories(parent); !made) return made;
  }
  if (mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return {};
  const int code = errno;
  return os_error("cannot create " + path, code);
}

Result<std::vector<std::string>> list_directory(const std::string& path) {
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) {
    const int code = errno;
    return os_error("cannot list " + path, code);
  }
  std::vector<std::string> names;
  while (const dirent* entry = readdir(directory)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(directory);
  std::ranges::sort(names);
  return names;
}

std::string parent_directory(const std::string& path) {
  const size_t slash = path.rfind('/', path.find_last_not_of('/'));
  if (slash == std::string::npos) return ".";
  return slash == 0 ? "/" : path.substr(0, slash);
}

}  // namespace ep
