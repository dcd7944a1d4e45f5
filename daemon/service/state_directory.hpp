// What the daemon keeps between runs. docs/architecture.md has the layout, which later releases must go on
// reading.
#pragma once

#include "base/file.hpp"
#include "base/worker.hpp"
#include "config/load.hpp"

namespace ep::daemon {

constexpr int state_format_version = 1;

std::string default_state_directory();
std::string control_socket_path(const std::string& state_directory);

struct StoredRun {
  std::string policy;
  uint64_t fingerprint = 0;
  std::string instance;
  UtcTime started = 0;
};

class StateDirectory {
 public:
  // Creates the directory if it is missing, and locks it so that no other daemon can use it.
  static Result<std::unique_ptr<StateDirectory>> open(const std::string& path);
  StateDirectory(std::string path, FileDescriptor lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  const std::string& path() const { return path_; }

  // A file that cannot be read gives a warning and an empty list.
  std::vector<StoredRun> read_runs() const;
  std::vector<config::PolicyFile> read_last_good() const;

  // These write in the background.
  void save_runs(const std::vector<StoredRun>& runs);
  void save_last_good(const std::vector<config::PolicyFile>& files);
  void wait_for_writes(Nanos limit) { writer_.wait_until_idle(limit); }

 private:
  void save(const std::string& name, std::string content);

  std::string path_;
  FileDescriptor lock_;
  Worker writer_;
};

}  // namespace ep::daemon
