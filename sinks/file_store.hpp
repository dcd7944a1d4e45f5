// The files of one sink in a directory that others may share: their names, their repair and their retention.
//
// For each file there is a small one, its record, in the hidden folder `.eventpiped-<owner>`. Only files
// with a record are ever touched. Two stores with one owner may run side by side, as they do during a reload:
// a writer holds a lock on its file, and the other leaves that file alone.
#pragma once

#include <deque>
#include <functional>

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

  bool whole() const { return suffix != ".partial"; }
  std::string key() const { return folder + "," + name; }
};

struct OpenFile {
  StoredFile stored;
  FileDescriptor descriptor;
};

// A name that stays the same for a sink across restarts, and differs for every other sink and daemon.
std::string owner_name(const std::string& sink_name, const std::string& state_directory);

class FileStore {
 public:
  struct Settings {
    std::string directory;
    std::string owner;
    config::SizeAndAge retain;  // an age of 0 is no limit
    config::Compression compression = config::Compression::none;
    std::function<void(const StoredFile&)> on_lost;  // deleted by retention, or by someone else
    bool keeps_counts = false;  // each record holds its file's number of events, for the next store
  };

  FileStore(Settings settings, Ledger& ledger) : settings_(std::move(settings)), ledger_(ledger) {}

  // Raises `number` to the first that is free.
  Result<OpenFile> create(const nettrace::ProcessIdentity& process, config::Format format, UtcTime time,
                          uint64_t& number);
  // Writes all of it or none. After a failure, abandon() the file.
  Status append(OpenFile& file, Bytes bytes, uint64_t events);
  // Gives a whole file its final name, and returns its path.
  Result<std::string> close(OpenFile file);
  // Repairs a file that could not be finished, now or when the disk allows. Returns its path, if it is whole.
  std::optional<std::string> abandon(OpenFile file);

  // Call it when an exception has destroyed the OpenFile objects. The next tick() repairs their files.
  void forget_open_files();

  // Finds and repairs what earlier runs left, and applies retention. Returns when it is next due.
  Timestamp tick(Timestamp now);
  // True when open files alone exceed the limit on size.
  bool overfull() const { return open_bytes_ > settings_.retain.size; }

  // Those that are not open, oldest first.
  const std::deque<StoredFile>& files() const { return files_; }
  std::string path_of(const StoredFile& file) const;
  // Fails with EWOULDBLOCK if another store is using the file, and with ENOENT if it has gone.
  Result<FileDescriptor> lock(const StoredFile& file) const;
  Status remove(const std::string& key);

 private:
  std::string records_name() const { return ".eventpiped-" + settings_.owner; }
  Result<Folder> folder_of(const StoredFile& file) const;
  Result<FileDescriptor> open_record(const StoredFile& file) const;
  void save_count(const StoredFile& file) const;
  uint64_t saved_count(const StoredFile& file) const;
  void sync_record(const StoredFile& file) const;
  void follow_clock_step();
  Status seal(OpenFile& file);
  Status recover(OpenFile& file);
  void keep(StoredFile file);
  Status erase(const StoredFile& file) const;
  void lose(const StoredFile& file) const;
  void scan(Timestamp now);
  void scan_one(StoredFile file, bool& unsettled);
  void apply_retention(Timestamp now);
  bool too_large() const { return closed_bytes_ + open_bytes_ + foreign_bytes_ > settings_.retain.size; }

  Settings settings_;
  Ledger& ledger_;
  std::deque<StoredFile> files_;
  std::vector<std::string> open_keys_;
  uint64_t closed_bytes_ = 0;
  uint64_t open_bytes_ = 0;
  uint64_t foreign_bytes_ = 0;  // in files that another store has open
  std::optional<Timestamp> last_scan_;
  Timestamp next_scan_ = 0;
  Timestamp retention_paused_until_ = 0;
  Nanos utc_offset_ = utc_offset_now();
  Backoff rescans_{500 * millisecond, minute};
};

}  // namespace ep::sinks
