#include "analysis/traces/trace_list.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <set>

#include "analysis/traces/tar.hpp"
#include "analysis/traces/trace_input.hpp"
#include "base/text.hpp"

namespace ep::analysis {
namespace {

// A file server's clock may be behind the clock of the events.
constexpr Nanos file_clock_slack = 30 * second;

bool is_trace_name(std::string_view name) {
  return name.ends_with(".nettrace") || name.ends_with(".nettrace.zst") ||
         name.ends_with(".nettrace.partial");
}

ListedTrace listed_file(const std::string& path, const struct stat& info) {
  const UtcTime modified = std::clamp<int64_t>(info.st_mtime, 0, never / second / 2) * second;
  return {{path, static_cast<uint64_t>(info.st_size)}, bounds_of(path, modified)};
}

class Lister {
 public:
  Status add_named(const std::string& path) {
    struct stat info{};
    if (stat(path.c_str(), &info) != 0) return os_error(path, errno);
    if (!S_ISDIR(info.st_mode) && !S_ISREG(info.st_mode)) {
      list.errors.push_back(
          fail("{}: not a regular file; a trace is read more than once, so save it to a file first", path));
    } else if (auto file = open_file(path, O_RDONLY); file && begins_as_tar(file->get())) {
      if (is_new(info)) add_tar(path, std::move(*file));
    } else {
      add(path, info);
    }
    return {};
  }

  TraceList list;

 private:
  // A part of a profile or of a core cannot be read.
  static bool is_usable(std::string_view name) {
    return !name.ends_with(".partial") || name.ends_with(".jsonl.partial");
  }

  // Sinks keep a record of each file, under a like name, in such a folder.
  static bool is_hidden(const std::string& folder) { return file_name(folder).starts_with(".eventpiped-"); }

  // Links may lead in a circle, or twice to one file.
  bool is_new(const struct stat& info) { return seen_.emplace(info.st_dev, info.st_ino).second; }

  void add(const std::string& path, const struct stat& info) {
    if (!is_new(info)) return;
    if (S_ISDIR(info.st_mode)) return add_folder(path);
    list.paths.push_back(path);
    if (!S_ISREG(info.st_mode)) return list.errors.push_back(fail("{}: not a regular file", path));
    list.traces.push_back(listed_file(path, info));
  }

  void add_tar(const std::string& path, FileDescriptor file) {
    list.paths.push_back(path);
    TarListing listing = list_tar(path, std::move(file));
    if (listing.damage) list.errors.push_back(*listing.damage);
    for (TarMember& member : listing.members) {
      const TimeRange bounds = bounds_of(member.source.path, member.modified);
      if (is_trace_name(member.source.path)) list.traces.push_back({std::move(member.source), bounds});
    }
  }

  void add_folder(const std::string& folder) {
    const auto names = list_directory(folder);
    if (!names) return list.errors.push_back(names.error());
    for (const std::string& name : *names) {
      const std::string path = fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name);
      struct stat info{};
      if (name.ends_with(".nettrace.partial")) {
        const auto is_listed = [&](const std::string& twin) {
          return std::ranges::binary_search(*names, twin);
        };
        if (std::ranges::none_of(finished_names(name), is_listed)) add_unfinished(path);
        continue;
      }
      if (stat(path.c_str(), &info) != 0) continue;  // retention has just deleted it
      if (S_ISDIR(info.st_mode) || is_trace_name(name)) {
        add(path, info);
      } else if (S_ISREG(info.st_mode) && is_usable(name) && !is_hidden(folder)) {
        if (ListedTrace other = listed_file(path, info); !other.bounds.is_everything())
          list.others.push_back(std::move(other));
      }
    }
  }

  void add_unfinished(const std::string& path) {
    constexpr off_t min_useful_bytes = 128;  // a header, and too little for a block
    struct stat info{};
    if (stat(path.c_str(), &info) == 0) {
      if (info.st_size >= min_useful_bytes) add(path, info);
      return;
    }
    for (const std::string& finished : finished_names(path)) {
      if (stat(finished.c_str(), &info) == 0) return add(finished, info);
    }
  }

  std::set<std::pair<dev_t, ino_t>> seen_;
};

}  // namespace

TimeRange bounds_of(std::string_view path, UtcTime modified) {
  // A sink's names are like "gc-20260301T143000Z-7.nettrace".
  const std::vector<std::string_view> parts = split(file_name(path), '-');
  if (parts.size() < 3) return {};
  const std::string stamp(parts[parts.size() - 2]);
  tm date{};
  const char* rest = strptime(stamp.c_str(), "%Y%m%dT%H%M%SZ", &date);
  if (rest == nullptr || *rest != 0 || date.tm_year < 70 || date.tm_year > 250) return {};
  const UtcTime begun = timegm(&date) * second;
  // Copying makes the time of a file later. Only a tool that resets it makes it earlier than the name.
  return {begun, modified >= begun ? modified + file_clock_slack : never};
}

Result<TraceList> list_traces(const std::vector<std::string>& paths) {
  Lister lister;
  for (const std::string& path : paths) {
    if (const Status added = lister.add_named(path); !added) return added.error();
  }
  return std::move(lister.list);
}

}  // namespace ep::analysis
