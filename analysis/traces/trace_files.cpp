#include "analysis/traces/trace_files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "analysis/traces/trace_input.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace ep::analysis {
namespace {

class PathCollector {
 public:
  explicit PathCollector(Traces& traces) : traces_(traces) {}

  Status add_named(const std::string& path) {
    struct stat info{};
    if (stat(path.c_str(), &info) != 0) return os_error(path, errno);
    add(path, info);
    return {};
  }

 private:
  void add(const std::string& path, const struct stat& info) {
    // Links may lead in a circle, or twice to one file.
    if (!seen_.emplace(info.st_dev, info.st_ino).second) return;
    if (S_ISDIR(info.st_mode)) return add_folder(path);
    traces_.paths.push_back(path);
    traces_.size += static_cast<uint64_t>(info.st_size);
  }

  void add_folder(const std::string& folder) {
    const auto names = list_directory(folder);
    if (!names) return traces_.errors.push_back(names.error());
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
      if (S_ISDIR(info.st_mode) || name.ends_with(".nettrace") || name.ends_with(".nettrace.zst"))
        add(path, info);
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

  Traces& traces_;
  std::set<std::pair<dev_t, ino_t>> seen_;
};

bool is_same_process(const TraceFile& one, const TraceFile& other) {
  if (!one.process.instance.empty() || !other.process.instance.empty())
    return one.process.instance == other.process.instance;
  // The offset from the monotonic clock to UTC tells hosts and boots apart.
  return one.process.pid == other.process.pid && one.process.command_line == other.process.command_line &&
         std::abs(one.utc_offset() - other.utc_offset()) < second;
}

void add_to_its_process(TraceFile file, std::vector<TracedProcess>& processes) {
  auto process = std::ranges::find_if(
      processes, [&](const TracedProcess& known) { return is_same_process(known.files.front(), file); });
  if (process == processes.end()) process = processes.insert(process, TracedProcess{file.process, {}});
  if (process->identity.policy != file.process.policy) process->identity.policy.clear();
  process->files.push_back(std::move(file));
}

}  // namespace

Result<Traces> find_traces(const std::vector<std::string>& paths, Progress* progress) {
  Traces traces{.span = {never, -never}};
  PathCollector collector(traces);
  for (const std::string& path : paths) {
    if (const Status added = collector.add_named(path); !added) return added.error();
  }
  if (progress != nullptr) progress->begin("scanning", traces.size);

  std::vector<TraceFile> files;
  for (const std::string& path : traces.paths) {
    auto file = survey_trace(path, {}, progress);
    if (!file) {
      traces.errors.push_back(file.error());
      continue;
    }
    if (file->damage) traces.errors.push_back(*file->damage);
    traces.span = {std::min(traces.span.since, file->span().since),
                   std::max(traces.span.until, file->span().until)};
    files.push_back(std::move(*file));
  }
  if (files.empty() && !traces.errors.empty()) return traces.errors.front();
  if (files.empty()) return fail("no .nettrace or .nettrace.zst file in {}", join(paths, ", "));

  std::ranges::stable_sort(files, {}, [](const TraceFile& file) { return file.span().since; });
  for (TraceFile& file : files) add_to_its_process(std::move(file), traces.processes);
  for (TracedProcess& process : traces.processes)
    std::ranges::stable_sort(process.files, {}, &TraceFile::first);
  return traces;
}

}  // namespace ep::analysis
