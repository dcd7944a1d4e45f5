// Keeps the list of one sink's files: finds those that earlier runs left, and applies retention.
#pragma once

#include <deque>
#include <functional>

#include "sinks/owned_files.hpp"

namespace ep::sinks {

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

  FileStore(Settings settings, Ledger& ledger);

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
  std::string path_of(const StoredFile& file) const { return disk_.path_of(file); }
  // Fails with EWOULDBLOCK if another store is using the file, and with ENOENT if it has gone.
  Result<FileDescriptor> lock(const StoredFile& file) const { return disk_.lock(file); }
  Status remove(const std::string& key);

 private:
  void follow_clock_step();
  void keep(StoredFile file);
  void lose(const StoredFile& file) const;
  void scan(Timestamp now);
  void scan_one(StoredFile file, bool& unsettled);
  void apply_retention(Timestamp now);
  bool too_large() const { return closed_bytes_ + open_bytes_ + foreign_bytes_ > settings_.retain.size; }

  Settings settings_;
  Ledger& ledger_;
  OwnedFiles disk_;
  std::deque<StoredFile> files_;
  std::vector<std::string> open_keys_;
  std::deque<std::string> removed_keys_;  // the latest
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
