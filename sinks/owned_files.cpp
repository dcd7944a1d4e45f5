#include "sinks/owned_files.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/log.hpp"
#include "base/pod_fields.hpp"
#include "base/text.hpp"
#include "sinks/finishing.hpp"

namespace ep::sinks {
namespace {

constexpr std::string_view record_suffix = ".own";
constexpr int max_name_attempts = 10'000;
// A record starts with this much room for its count. The file's subfolder follows, if it has one.
constexpr size_t count_bytes = 20;
constexpr size_t max_record_bytes = 4096;

// The folders on the way from the directory to the file. None leads upwards, whatever a record says.
std::vector<std::string> way_to(const StoredFile& file) {
  std::vector<std::string> names;
  for (const std::string_view name : split(file.subfolder, '/')) {
    if (!name.empty() && name != "." && name != "..") names.emplace_back(name);
  }
  names.push_back(file.folder);
  return names;
}

using FolderStep = Result<Folder> (Folder::*)(const std::string& name) const;

Result<Folder> descend(const Folder& root, std::span<const std::string> names, FolderStep step) {
  Result<Folder> child = (root.*step)(names.front());
  if (!child || names.size() == 1) return child;
  return descend(*child, names.subspan(1), step);
}

void remove_empty_folders(const Folder& root, std::span<const std::string> names) {
  if (names.size() > 1) {
    if (const auto child = root.child(names.front())) remove_empty_folders(*child, names.subspan(1));
  }
  root.remove_child_if_empty(names.front());
}

std::string_view extension_of(config::Format format) {
  if (format == config::Format::nettrace) return ".nettrace";
  if (format == config::Format::core) return ".core";
  return format == config::Format::jsonl ? ".jsonl" : ".pb.gz";
}

// The format comes from the name, because a leftover file may be from before the sink's format was changed.
config::Format format_of(const StoredFile& file) {
  if (file.name.ends_with(".nettrace")) return config::Format::nettrace;
  if (file.name.ends_with(".core")) return config::Format::core;
  return file.name.ends_with(".jsonl") ? config::Format::jsonl : config::Format::pprof;
}

std::string record_of(const StoredFile& file) {
  return file.key() + std::string(record_suffix);
}

std::optional<StoredFile> parse_record(std::string_view record) {
  if (!record.ends_with(record_suffix)) return std::nullopt;
  record.remove_suffix(record_suffix.size());
  const std::vector<std::string_view> parts = split(record, ',');
  const auto is_odd = [](std::string_view part) { return part.empty() || part.starts_with('.'); };
  if (parts.size() != 2 || std::ranges::any_of(parts, is_odd)) return std::nullopt;
  return StoredFile{.folder = std::string(parts[0]), .name = std::string(parts[1])};
}

Status create_record(const Folder& records, const StoredFile& file) {
  const auto record = records.create_file(record_of(file));
  if (!record) return record.error();
  if (file.subfolder.empty()) return {};
  const std::string content = std::string(count_bytes, ' ') + file.subfolder;
  const Status written = write_all(record->get(), as_bytes(content));
  if (written) return {};
  (void)records.remove(record_of(file));
  return os_error("cannot write " + records.path_of(record_of(file)), written.error().code);
}

bool is_deleted(const FileDescriptor& file) {
  struct stat info{};
  return fstat(file.get(), &info) == 0 && info.st_nlink == 0;
}

// This also succeeds on a file system that has no locks.
bool try_lock(const FileDescriptor& file) {
  return flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

// Fails with EEXIST when the name is taken, in any of its forms.
Result<FileDescriptor> claim(const Folder& records, const Folder& folder, const StoredFile& file) {
  const auto has_final = [&] { return folder.find(file.name) || folder.find(file.name + ".zst"); };
  const std::string partial = file.name + ".partial";
  const Error taken = os_error("cannot create " + folder.path_of(partial), EEXIST);
  if (has_final() || folder.find(partial)) return taken;
  // The record comes first, so that a crash cannot leave a file that nobody will ever delete.
  if (const Status recorded = create_record(records, file); !recorded) return recorded.error();
  auto descriptor = folder.create_file(partial);
  if (descriptor && try_lock(*descriptor) && !is_deleted(*descriptor) && !has_final()) return descriptor;
  if (descriptor) (void)folder.remove(partial);
  (void)records.remove(record_of(file));
  return descriptor ? taken : descriptor.error();
}

Status compress_in(const Folder& folder, const OpenFile& file, const Ledger& ledger) {
  const std::string partial = file.stored.name + ".zst.partial";
  (void)folder.remove(partial);
  const auto packed = folder.create_file(partial);
  if (!packed) return packed.error();
  Status done = compress_file(file.descriptor, *packed, ledger);
  if (done) done = folder.rename(*packed, partial, file.stored.name + ".zst");
  (void)folder.remove(done ? file.stored.name + ".partial" : partial);
  return done;
}

}  // namespace

std::string owner_name(const std::string& sink_name, const std::string& state_directory) {
  const std::string daemon = state_directory.substr(0, state_directory.find_last_not_of('/') + 1);
  const uint64_t hash = stable_hash(as_bytes(sink_name + '\0' + daemon));
  return fmt::format("{}-{:016x}", path_component(sink_name), hash);
}

OwnedFiles::OwnedFiles(Settings settings, const Ledger& ledger)
    : settings_(std::move(settings)), ledger_(ledger) {
  std::string& directory = settings_.directory;
  const size_t field = find_pod_field(directory);
  if (field == std::string::npos) return;
  const size_t slash = directory.rfind('/', field);
  subfolder_pattern_ = slash == std::string::npos ? directory : directory.substr(slash + 1);
  directory = slash == std::string::npos ? "." : directory.substr(0, slash + 1);
}

std::string OwnedFiles::path_of(const StoredFile& file) const {
  const std::string_view separator = settings_.directory.ends_with('/') ? "" : "/";
  return fmt::format("{}{}{}/{}{}", settings_.directory, separator, join(way_to(file), "/"), file.name,
                     file.suffix);
}

Result<Folder> OwnedFiles::folder_of(const StoredFile& file) const {
  const auto root = Folder::open(settings_.directory);
  if (!root) return root.error();
  return descend(*root, way_to(file), &Folder::child);
}

Result<FileDescriptor> OwnedFiles::open_record(const StoredFile& file) const {
  const auto records = folder_of({.folder = records_name()});
  if (!records) return records.error();
  return records->reopen_file(record_of(file));
}

// The count only grows, so its digits overwrite all of the previous count's. If the write fails, only the
// count is lost.
void OwnedFiles::save_count(const StoredFile& file) const {
  const std::string digits = std::to_string(file.events);
  if (const auto record = open_record(file)) (void)write_all(record->get(), as_bytes(digits));
}

// After a loss of power, a spooled file without its record would never be sent.
void OwnedFiles::sync_record(const StoredFile& file) const {
  if (const auto record = open_record(file)) fsync(record->get());
  if (const auto records = folder_of({.folder = records_name()})) records->sync();
}

uint64_t OwnedFiles::saved_count(const StoredFile& file) const {
  const auto record = open_record(file);
  std::array<char, count_bytes> digits{};
  const ssize_t length = record ? pread(record->get(), digits.data(), digits.size(), 0) : 0;
  uint64_t events = 0;
  if (length > 0) std::from_chars(digits.data(), digits.data() + length, events);
  return events;
}

std::string process_folder(const nettrace::ProcessIdentity& process) {
  return path_component(process.name) + "-" + path_component(process.instance);
}

std::string file_stem(const nettrace::ProcessIdentity& process, UtcTime time) {
  return fmt::format("{}-{}-", path_component(process.policy), compact_utc(time));
}

Result<OpenFile> OwnedFiles::create(const nettrace::ProcessIdentity& process, config::Format format,
                                    UtcTime time, uint64_t& number) const {
  if (const Status made = make_directories(settings_.directory); !made) return made.error();
  const auto root = Folder::open(settings_.directory);
  if (!root) return root.error();
  const auto records = root->make_child(records_name());
  if (!records) return records.error();

  StoredFile file{.folder = process_folder(process),
                  .suffix = ".partial",
                  .subfolder = fill_pod_fields(subfolder_pattern_, process.labels)};
  for (int attempt = 0;; ++attempt) {
    const auto folder = descend(*root, way_to(file), &Folder::make_child);
    file.name = fmt::format("{}{}{}", file_stem(process, time), ++number, extension_of(format));
    auto descriptor = folder ? claim(*records, *folder, file) : folder.error();
    if (descriptor) return OpenFile{std::move(file), std::move(*descriptor)};
    // ENOENT: another sink's retention has just removed the empty folder.
    const int code = descriptor.error().code;
    if (code != EEXIST) --number;
    if ((code == EEXIST && attempt < max_name_attempts) || (code == ENOENT && attempt < 3)) continue;
    remove_empty_folders(*root, way_to(file));
    return descriptor.error();
  }
}

Status OwnedFiles::append(OpenFile& file, Bytes bytes, uint64_t events) const {
  if (is_deleted(file.descriptor))
    return Error{path_of(file.stored) + " was deleted while it was open", ENOENT};
  if (const Status written = write_all(file.descriptor.get(), bytes); !written) {
    (void)cut_file(file.descriptor, file.stored.bytes);
    return os_error("cannot write " + path_of(file.stored), written.error().code);
  }
  file.stored.bytes += bytes.size();
  file.stored.events += events;
  if (settings_.keeps_counts && events > 0) save_count(file.stored);
  return {};
}

Status OwnedFiles::seal(OpenFile& file) const {
  StoredFile& stored = file.stored;
  const auto folder = folder_of(stored);
  if (!folder) return folder.error();
  if (settings_.keeps_counts || !stored.subfolder.empty()) sync_record(stored);
  bool compressed = false;
  if (settings_.compression == config::Compression::zstd && format_of(stored) != config::Format::pprof) {
    const Status done = compress_in(*folder, file, ledger_);
    compressed = static_cast<bool>(done);
    if (!done)
      log::warning("sink {}: {} stays uncompressed: {}", ledger_.sink_name(), stored.name,
                   done.error().message);
  }
  if (!compressed) {
    if (Status renamed = folder->rename(file.descriptor, stored.name + ".partial", stored.name); !renamed)
      return renamed;
  }
  stored.suffix = compressed ? ".zst" : "";
  if (const auto entry = folder->find(stored.name + stored.suffix)) stored.bytes = entry->bytes;
  return {};
}

Status OwnedFiles::recover(OpenFile& file) const {
  const auto usable = repair_file(file.descriptor, format_of(file.stored), ledger_);
  if (!usable) return fail("cannot repair {}: {}", path_of(file.stored), usable.error().message);
  if (!*usable) return Error{"it is empty", ENOENT};
  if (const auto folder = folder_of(file.stored)) (void)folder->remove(file.stored.name + ".zst.partial");
  Status sealed = seal(file);
  if (sealed) log::info("sink {}: repaired {}", ledger_.sink_name(), path_of(file.stored));
  return sealed;
}

Result<FileDescriptor> OwnedFiles::lock(const StoredFile& file) const {
  const auto folder = folder_of(file);
  if (!folder) return folder.error();
  auto descriptor = folder->reopen_file(file.name + file.suffix);
  if (!descriptor) return descriptor;
  if (!try_lock(*descriptor)) return os_error("cannot lock " + path_of(file), EWOULDBLOCK);
  // Whoever had the lock until now may have renamed or deleted it.
  if (!folder->find(file.name + file.suffix)) return os_error("cannot open " + path_of(file), ENOENT);
  return descriptor;
}

Status OwnedFiles::erase(const StoredFile& file) const {
  const auto root = Folder::open(settings_.directory);
  if (!root) return root.error().code == ENOENT ? Status{} : root.error();
  if (const auto folder = descend(*root, way_to(file), &Folder::child)) {
    if (Status removed = folder->remove(file.name + file.suffix); !removed) return removed;
    if (!file.whole()) (void)folder->remove(file.name + ".zst.partial");
    remove_empty_folders(*root, way_to(file));
  }
  if (const auto records = root->child(records_name())) (void)records->remove(record_of(file));
  return {};
}

Result<std::vector<StoredFile>> OwnedFiles::list() const {
  const auto root = Folder::open(settings_.directory);
  const auto records = root ? list_directory(root->path_of(records_name())) : root.error();
  if (!records && records.error().code != ENOENT) return records.error();
  std::vector<StoredFile> files;
  if (!records) return files;
  for (const std::string& record : *records) {
    std::optional<StoredFile> file = parse_record(record);
    if (!file) continue;
    const std::string path = root->path_of(records_name() + "/" + record);
    struct stat info{};
    if (lstat(path.c_str(), &info) == 0 && static_cast<size_t>(info.st_size) > count_bytes) {
      const std::string content = read_regular_file(path, max_record_bytes);
      // Without its subfolder the file would seem to have gone, and its record would be deleted.
      if (content.size() <= count_bytes) continue;
      file->subfolder = content.substr(count_bytes);
    }
    files.push_back(std::move(*file));
  }
  return files;
}

// A new record may be another store's, which is about to create the file.
void OwnedFiles::remove_record_if_old(const StoredFile& file) const {
  const auto records = folder_of({.folder = records_name()});
  const auto record = records ? records->find(record_of(file)) : std::nullopt;
  if (record && record->modified < utc_now() - minute) (void)records->remove(record_of(file));
}

}  // namespace ep::sinks
