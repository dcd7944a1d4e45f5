// The files of one sink in a directory that others may share: how each is named, written and sealed.
//
// For each file there is a small one, its record, in the hidden folder `.eventpiped-<owner>`. Only files
// with a record are ever touched. Two stores with one owner may run side by side, as they do during a reload:
// a writer holds a lock on its file, and the other leaves that file alone.
#pragma once

#include "base/wall_clock.hpp"
#include "config/config.hpp"
#include "sinks/folder.hpp"
#include "sinks/output.hpp"

namespace ep::sinks {

struct StoredFile {
  std::string folder;  // {process}-{instance}
  std::string name;    // {policy}-{utc}-{n}.{extension}
  std::string suffix;  // what follows the name on disk: nothing, ".zst" or ".partial"
  uint64_t bytes = 0;
  UtcTime modified = 0;
  uint64_t events = 0;
  bool inherited = false;  // another store wrote it, and may still upload or delete it
  std::string subfolder;   // what the pod's fields in the directory gave. It holds `folder`

  bool whole() const { return suffix != ".partial"; }
  std::string key() const { return folder + "," + name; }
};

struct OpenFile {
  StoredFile stored;
  FileDescriptor descriptor;
};

// A name that stays the same for a sink across restarts, and differs for every other sink and daemon.
std::string owner_name(const std::string& sink_name, const std::string& state_directory);

// The name of the folder that holds a process's files.
std::string process_folder(const nettrace::ProcessIdentity& process);

// The start of the name of a file that begins at `time`, up to its number.
std::string file_stem(const nettrace::ProcessIdentity& process, UtcTime time);

// Works on one file at a time, and remembers nothing. FileStore keeps the list.
class OwnedFiles {
 public:
  struct Settings {
    std::string directory;  // the records are in the part before the first of the pod's fields
    std::string owner;
    config::Compression compression = config::Compression::none;
    bool keeps_counts = false;
  };

  OwnedFiles(Settings settings, const Ledger& ledger);

  // Raises `number` to the first that is free.
  Result<OpenFile> create(const nettrace::ProcessIdentity& process, config::Format format, UtcTime time,
                          uint64_t& number) const;
  // Writes all of it or none.
  Status append(OpenFile& file, Bytes bytes, uint64_t events) const;
  // Compresses a whole file, if the settings say so, and gives it its final name.
  Status seal(OpenFile& file) const;
  // Repairs and seals a file that was cut short. Fails with ENOENT when there is nothing to keep.
  Status recover(OpenFile& file) const;
  // Fails with EWOULDBLOCK if another store is using the file, and with ENOENT if it has gone.
  Result<FileDescriptor> lock(const StoredFile& file) const;
  Status erase(const StoredFile& file) const;

  // The subfolder, folder and name of each file that has a record.
  Result<std::vector<StoredFile>> list() const;
  // Call it for a record whose file is missing.
  void remove_record_if_old(const StoredFile& file) const;
  uint64_t saved_count(const StoredFile& file) const;
  std::string path_of(const StoredFile& file) const;
  Result<Folder> folder_of(const StoredFile& file) const;

 private:
  std::string records_name() const { return ".eventpiped-" + settings_.owner; }
  Result<FileDescriptor> open_record(const StoredFile& file) const;
  void save_count(const StoredFile& file) const;
  void sync_record(const StoredFile& file) const;

  Settings settings_;
  std::string subfolder_pattern_;
  const Ledger& ledger_;
};

}  // namespace ep::sinks
