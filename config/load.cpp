// Policy files from the disk.
#include "config/load.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdlib>

#include "base/file.hpp"
#include "base/text.hpp"
#include "config/sections.hpp"

namespace ep::config {
namespace {

struct FilesRead {
  std::vector<PolicyFile> files;
  std::vector<Problem> errors;
};

Result<std::string> read_policy_text(const std::string& path) {
  // Without O_NONBLOCK, opening a FIFO waits for a writer.
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat info{};
  if (!file || fstat(file.get(), &info) != 0) return os_error("cannot open", errno);
  if (!S_ISREG(info.st_mode)) return fail("is not a regular file");
  std::string text;
  std::array<uint8_t, 16384> chunk{};
  while (text.size() <= max_file_bytes) {
    const Result<size_t> count = read_some(file.get(), chunk);
    if (!count) return count.error();
    if (*count == 0) return text;
    text += as_text(Bytes(chunk).first(*count));
  }
  return fail("the file is larger than the limit of {}", format_size(max_file_bytes));
}

void add_policy_file(FilesRead& read, const std::string& shown_path, const std::string& path) {
  Result<std::string> text = read_policy_text(path);
  if (text) {
    read.files.push_back({shown_path, std::move(*text)});
  } else {
    read.errors.push_back({shown_path, 0, "", text.error().message});
  }
}

// Empty if it is no link.
std::string link_target(const std::string& path) {
  std::array<char, PATH_MAX> target{};
  const ssize_t length = readlink(path.c_str(), target.data(), target.size());
  return length > 0 ? std::string(target.data(), static_cast<size_t>(length)) : "";
}

// Reads the files in `source`, and names them as files of `folder`. Both end in a slash.
FilesRead read_policy_folder(const std::string& folder, const std::string& source) {
  const auto refusal = [&](std::string message) {
    return FilesRead{{}, {{folder, 0, "", std::move(message)}}};
  };
  Result<std::vector<std::string>> names = list_directory(source);
  if (!names) return refusal(names.error().message);
  std::erase_if(*names, [](const std::string& name) {
    const std::string lowered = lowercase(name);
    return name.starts_with('.') || !(lowered.ends_with(".yaml") || lowered.ends_with(".yml"));
  });
  if (names->empty()) return refusal("the folder has no *.yaml or *.yml file");
  if (names->size() > max_files)
    return refusal(fmt::format("more than the limit of {} policy files", max_files));

  FilesRead read;
  size_t bytes = 0;
  for (const std::string& name : *names) {
    const size_t files_before = read.files.size();
    add_policy_file(read, folder + name, source + name);
    if (read.files.size() > files_before) bytes += read.files.back().text.size();
    if (bytes > max_total_bytes) {
      return refusal(
          fmt::format("the policy files pass the limit of {} together", format_size(max_total_bytes)));
    }
  }
  return read;
}

FilesRead read_policy_files(const std::string& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0 || !S_ISDIR(info.st_mode)) {
    FilesRead read;
    add_policy_file(read, path, path);
    return read;
  }
  // Kubernetes updates a ConfigMap by pointing ..data at a new folder. The files are read again if the link
  // changed during the read, so that old and new files are never mixed.
  const std::string folder = path.ends_with('/') ? path : path + "/";
  const std::string data_link = folder + "..data";
  constexpr int attempts = 20;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const std::string version = link_target(data_link);
    FilesRead read = read_policy_folder(folder, version.empty() ? folder : data_link + "/");
    if (link_target(data_link) == version) return read;
  }
  return {{}, {{path, 0, "", "the folder kept changing while it was read"}}};
}

// The file with only the lines of one top-level key, for when the rest is not even YAML.
PolicyFile lines_of_key(const PolicyFile& file, const std::string& key) {
  PolicyFile part{file.path, ""};
  for (std::string_view line : split(file.text, '\n')) {
    if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
    const bool continues = trim(line).empty() || line.starts_with(' ') || line.starts_with('#');
    if (!part.text.empty() && !continues) break;
    if (!part.text.empty() || line.starts_with(key + ":")) part.text += fmt::format("{}\n", line);
  }
  return part;
}

// The first result that `read` gives for a top-level key, whatever else is wrong with the files.
template <typename T, typename Read>
std::optional<T> peek(const std::string& path, const Environment& environment, const std::string& key,
                      Read read) {
  Reading reading{.environment = environment};
  for (const PolicyFile& file : read_policy_files(path).files) {
    Extent extent;
    auto documents = read_documents(file, extent, reading.errors);
    if (documents.empty()) documents = read_documents(lines_of_key(file, key), extent = {}, reading.errors);
    for (const auto& document : documents) {
      if (std::optional<T> found = read(Value(reading, file.path, *document)[key])) return found;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> process_environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

Loaded load(const std::string& path, const Environment& environment) {
  FilesRead read = read_policy_files(path);
  if (!read.errors.empty()) return {.errors = std::move(read.errors), .files = std::move(read.files)};
  return parse(std::move(read.files), environment);
}

std::string peek_state_directory(const std::string& path, const Environment& environment) {
  return peek<std::string>(path, environment, "state_directory",
                           [](const Value& value) { return value.text(); })
      .value_or("");
}

std::optional<Listener> peek_listener(const std::string& path, const Environment& environment) {
  return peek<Listener>(path, environment, "discovery",
                        [](const Value& discovery) -> std::optional<Listener> {
                          const Value listen = discovery["listen"];
                          const Listener listener = listen ? read_listener(listen) : Listener();
                          return listener.path.empty() ? std::nullopt : std::optional(listener);
                        });
}

PolicyFile builtin_default() {
  return {"(built-in default)", R"(policies:
  runtime:
    presets: [gc, thread-pool, jit, counters]
    budget: 1%
    min_age: 2s
    sinks: [disk]
  stacks:
    presets: [contention, exceptions]
    stacks: true
    budget: 1%
    min_age: 2s
    sinks: [disk]
  requests:
    presets: [requests]
    budget: 0.3%
    min_age: 2s
    sinks: [disk]
  cpu:
    cpu: true
    budget: 1%
    min_age: 2s
    sinks: [disk]
  threads:
    snapshot: threads
    every: 10s
    min_age: 2s
    sinks: [disk]
  allocations:
    presets: [allocations]
    stacks: true
    budget: 1%
    duration: 3s
    every: 10m
    min_age: 5s
    sinks: [disk]
  origins:
    presets: [origins]
    stacks: true
    budget: 1%
    start: trigger
    duration: 3s
    sinks: [disk]
  waits:
    presets: [waits]
    stacks: true
    budget: 1%
    start: trigger
    duration: 3s
    sinks: [disk]

triggers:
  who-allocates:
    when: {symptom: [allocation, memory, gc, descriptors]}
    start: allocations
    cooldown: 15s
    max_per_hour: 600
  who-creates:
    when: {symptom: [gc, timers, assemblies, threads]}
    start: origins
    cooldown: 15s
    max_per_hour: 600
  who-waits:
    when: {symptom: pool}
    start: waits
    cooldown: 15s
    max_per_hour: 600
  where-threads-stand:
    when: {symptom: [locks, pool, stall, threads]}
    start: threads
    cooldown: 5s
    max_per_hour: 600

sinks:
  disk:
    type: file
    directory: ./traces
    rotate: {size: 64MiB, age: 5m}
    retain: {size: 1GiB, age: 24h}
)"};
}

}  // namespace ep::config
