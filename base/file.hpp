#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace ep {

class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int fd) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(other.release()) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor();

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

// As open(2), close-on-exec. A file that it creates is private (0600).
Result<FileDescriptor> open_file(const std::string& path, int flags);
// For a path that another process chooses. Opens it for reading only if it is a regular file, and has
// `inode` if that is given. `flags` may be O_NOFOLLOW.
FileDescriptor open_if_regular(const std::string& path, int flags = 0,
                               std::optional<uint64_t> inode = std::nullopt);
// Returns 0 at the end of the file.
Result<size_t> read_some(int fd, std::span<uint8_t> into);
Result<size_t> read_at(int fd, uint64_t offset, std::span<uint8_t> into);
// Gives less at the end of the file, and nothing if the read fails.
std::string read_part(const FileDescriptor& file, uint64_t offset, size_t size);
Status write_all(int fd, Bytes bytes);
// A private file in `folder` that has no name, so it is gone once it is closed.
Result<FileDescriptor> make_unnamed_file(const std::string& folder);

// Fails with EFBIG past max_bytes.
Result<std::string> read_file(const std::string& path, size_t max_bytes);
// For a path that another process chooses. Empty unless it is a regular file of at most max_bytes.
std::string read_regular_file(const std::string& path, size_t max_bytes);
// Readers see the old content or the new, never a part.
Status replace_file(const std::string& path, Bytes content);

// Creates what is missing of the path, private (0700).
Status make_directories(const std::string& path);
// Names in a folder, sorted, without "." and "..".
Result<std::vector<std::string>> list_directory(const std::string& path);
// "." for a bare name.
std::string parent_directory(const std::string& path);

}  // namespace ep
