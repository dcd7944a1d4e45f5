#pragma once

#include <optional>

#include "base/file.hpp"
#include "base/time.hpp"

namespace ep::sinks {

// An open folder. Nothing done through it follows a symbolic link or replaces a file, so another user who can
// write there cannot make the daemon write anywhere else.
class Folder {
 public:
  struct Entry {
    uint64_t bytes = 0;
    UtcTime modified = 0;
    bool regular = false;
  };

  // Only this path, which the user gave, may lead through links.
  static Result<Folder> open(const std::string& path);
  Result<Folder> child(const std::string& name) const;
  Result<Folder> make_child(const std::string& name) const;

  std::string path_of(const std::string& name) const { return path_ + "/" + name; }
  std::optional<Entry> find(const std::string& name) const;
  // Both for reading and writing. The first fails with EEXIST if the name is taken.
  Result<FileDescriptor> create_file(const std::string& name) const;
  Result<FileDescriptor> reopen_file(const std::string& name) const;
  // Syncs `file`, which is open under the name `from`, before the rename, and the folder after it.
  Status rename(const FileDescriptor& file, const std::string& from, const std::string& to) const;
  void sync() const;
  // Succeeds if it is not there.
  Status remove(const std::string& name) const;
  void remove_child_if_empty(const std::string& name) const;

 private:
  Folder(FileDescriptor descriptor, std::string path)
      : descriptor_(std::move(descriptor)), path_(std::move(path)) {}
  Status rename_unless_taken(const std::string& from, const std::string& to) const;
  Error failure(std::string_view verb, const std::string& name) const;

  FileDescriptor descriptor_;
  std::string path_;
};

}  // namespace ep::sinks
