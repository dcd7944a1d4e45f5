#include "sinks/file_store.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/log.hpp"

namespace ep::sinks {
namespace {

// After a reload, the replaced store has written its last file within this time, so a second scan finds them
// all.
constexpr Nanos second_scan_delay = 15 * second;

}  // namespace

FileStore::FileStore(Settings settings, Ledger& ledger)
    : settings_(std::move(settings)),
      ledger_(ledger),
      disk_({settings_.directory, settings_.owner, settings_.compression, settings_.keeps_counts}, ledger) {}

Result<OpenFile> FileStore::create(const nettrace::ProcessIdentity& process, config::Format format,
                                   UtcTime time, uint64_t& number) {
  // A recording can start in the same second as one whose file has been uploaded and removed. With the same
  // name, its file would replace that one on the server.
  const std::string stem = StoredFile{process_folder(process), file_stem(process, time)}.key();
  for (const std::string& key : removed_keys_) {
    if (key.starts_with(stem))
      number = std::max<uint64_t>(number, std::strtoull(&key[stem.size()], nullptr, 10));
  }
  Result<OpenFile> file = disk_.create(process, format, time, number);
  if (file) open_keys_.push_back(file->stored.key());
  return file;
}

Status FileStore::append(OpenFile& file, Bytes bytes, uint64_t events) {
  Status written = disk_.append(file, bytes, events);
  if (written) open_bytes_ += bytes.size();
  return written;
}

void FileStore::keep(StoredFile file) {
  closed_bytes_ += file.bytes;
  files_.push_back(std::move(file));
}

// Retention orders and ages files by the wall clock. Without this, a step back would make new files seem the
// oldest, and a step forward would delete files early.
void FileStore::follow_clock_step() {
  const Nanos offset = utc_offset_now();
  if (!is_clock_step(offset, utc_offset_)) return;
  const Nanos step = offset - std::exchange(utc_offset_, offset);
  // Files of earlier runs are only moved back, never forward. The step may be a correction, and their times
  // may already be right.
  for (StoredFile& file : files_) file.modified += file.inherited ? std::min<Nanos>(step, 0) : step;
}

void FileStore::forget_open_files() {
  if (open_keys_.empty()) return;
  open_keys_.clear();
  open_bytes_ = 0;
  next_scan_ = 0;
}

Result<std::string> FileStore::close(OpenFile file) {
  follow_clock_step();
  open_bytes_ -= file.stored.bytes;
  std::erase(open_keys_, file.stored.key());
  const Status sealed = disk_.seal(file);
  file.stored.modified = utc_now();
  keep(file.stored);
  if (sealed) return path_of(file.stored);
  next_scan_ = std::min(next_scan_, monotonic_now() + rescans_.next());
  return sealed.error();
}

std::optional<std::string> FileStore::abandon(OpenFile file) {
  follow_clock_step();
  open_bytes_ -= file.stored.bytes;
  std::erase(open_keys_, file.stored.key());
  const Status recovered = disk_.recover(file);
  if (!recovered && recovered.error().code == ENOENT) {
    (void)disk_.erase(file.stored);
    lose(file.stored);
    return std::nullopt;
  }
  file.stored.modified = utc_now();
  keep(file.stored);
  if (recovered) return path_of(file.stored);
  next_scan_ = std::min(next_scan_, monotonic_now() + rescans_.next());
  return std::nullopt;
}

void FileStore::lose(const StoredFile& file) const {
  if (settings_.on_lost && file.bytes > 0) settings_.on_lost(file);
}

Status FileStore::remove(const std::string& key) {
  const auto file = std::ranges::find(files_, key, &StoredFile::key);
  if (file == files_.end()) return {};
  constexpr size_t remembered_keys = 64;
  removed_keys_.push_back(key);
  if (removed_keys_.size() > remembered_keys) removed_keys_.pop_front();
  Status erased = disk_.erase(*file);
  closed_bytes_ -= file->bytes;
  files_.erase(file);
  return erased;
}

void FileStore::scan_one(StoredFile file, bool& unsettled) {
  const auto folder = disk_.folder_of(file);
  if (!folder && folder.error().code != ENOENT) return;
  std::optional<Folder::Entry> entry;
  // The suffixes are in the order that a file gets them, so that a file renamed meanwhile is not missed.
  for (const char* suffix : {".partial", ".zst", ""}) {
    file.suffix = suffix;
    if (folder) entry = folder->find(file.name + suffix);
    if (entry) break;
  }
  if (!entry || !entry->regular) return disk_.remove_record_if_old(file);
  file.bytes = entry->bytes;
  file.modified = entry->modified;
  file.inherited = true;  // scan() corrects this for the files that it knows
  if (settings_.keeps_counts) file.events = disk_.saved_count(file);
  if (file.whole()) return keep(std::move(file));

  auto descriptor = lock(file);
  if (!descriptor && (descriptor.error().code == EWOULDBLOCK || descriptor.error().code == ENOENT)) {
    foreign_bytes_ += file.bytes;
    unsettled = true;
    return;
  }
  if (const auto packed = folder->find(file.name + ".zst"); descriptor && packed && packed->regular) {
    // The writer died between giving the compressed file its name and deleting this one.
    if (folder->remove(file.name + ".partial")) return scan_one(std::move(file), unsettled);
  }
  OpenFile leftover{std::move(file), descriptor ? std::move(*descriptor) : FileDescriptor()};
  const Status recovered = descriptor ? disk_.recover(leftover) : descriptor.error();
  if (!recovered && recovered.error().code == ENOENT) return (void)disk_.erase(leftover.stored);
  if (!recovered) log::debug("sink {}: {}", ledger_.sink_name(), recovered.error().message);
  unsettled = unsettled || !recovered;
  keep(std::move(leftover.stored));
}

void FileStore::scan(Timestamp now) {
  next_scan_ = last_scan_ ? never : now + second_scan_delay;
  last_scan_ = now;
  auto recorded = disk_.list();
  if (!recorded) return;

  std::map<std::string, StoredFile> known;
  for (StoredFile& file : std::exchange(files_, {})) known.emplace(file.key(), std::move(file));
  closed_bytes_ = foreign_bytes_ = 0;
  bool unsettled = false;
  for (StoredFile& file : *recorded) {
    if (std::ranges::count(open_keys_, file.key()) == 0) scan_one(std::move(file), unsettled);
  }
  for (StoredFile& file : files_) {
    if (auto before = known.extract(file.key())) {
      file.events = before.mapped().events;
      file.inherited = before.mapped().inherited;
      file.modified = before.mapped().modified;
    }
  }
  for (const auto& [key, file] : known) {
    if (!file.inherited && file.events > 0) lose(file);
  }
  // File times are coarse. Of two with the same time, the shorter name has the lower number.
  const auto age_order = [](const StoredFile& file) { return std::pair(file.modified, file.name.size()); };
  std::ranges::stable_sort(files_, {}, age_order);
  if (unsettled) {
    next_scan_ = std::min(next_scan_, monotonic_now() + rescans_.next());
  } else {
    rescans_.reset();
  }
}

void FileStore::apply_retention(Timestamp now) {
  const Nanos age = settings_.retain.age;
  while (!files_.empty() && (too_large() || (age > 0 && utc_now() - files_.front().modified >= age))) {
    if (const Status erased = disk_.erase(files_.front()); !erased) {
      ledger_.problem(erased.error().message);
      retention_paused_until_ = now + 10 * second;
      return;
    }
    if (std::exchange(retention_paused_until_, 0) != 0) ledger_.recovered();
    lose(files_.front());
    closed_bytes_ -= files_.front().bytes;
    files_.pop_front();
  }
}

Timestamp FileStore::tick(Timestamp now) {
  follow_clock_step();
  // A user may have removed files. A scan finds that out before others are deleted to make room.
  const bool stale = too_large() && now - last_scan_.value_or(0) > minute;
  if (now >= next_scan_ || stale) scan(now);
  if (now >= retention_paused_until_) apply_retention(now);
  if (now < retention_paused_until_) return std::min(next_scan_, retention_paused_until_);
  if (files_.empty() || settings_.retain.age == 0) return next_scan_;
  return std::min(next_scan_, monotonic_now() + (files_.front().modified - utc_now()) + settings_.retain.age);
}

}  // namespace ep::sinks
