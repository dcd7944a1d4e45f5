// Where an app writes its core, and how the daemon reaches that file. Everything here may block.
#pragma once

#include "base/file.hpp"
#include "config/config.hpp"
#include "daemon/process/limits.hpp"

namespace ep::daemon {

// An upper bound for most apps. It is too low if `limits` could not be read.
uint64_t estimate_core_bytes(config::CoreType type, const Limits& limits);

// One folder, which the app and the daemon may know by different paths.
class CorePlace {
 public:
  CorePlace(std::string apps_folder, std::string our_folder);
  ~CorePlace() { remove_file(); }
  CorePlace(const CorePlace&) = delete;
  CorePlace& operator=(const CorePlace&) = delete;

  // In the form that the runtime takes, where `%` begins a template.
  std::string apps_path() const;
  // Fails if the daemon could not remove the file afterwards.
  Status check_access(uint32_t apps_user) const;
  // Fails with ENOSPC. A folder that is kept in memory also needs the app's spare memory.
  Status check_space(uint64_t bytes, const Limits& limits) const;
  // Opens the finished file and removes its name, so that nothing is left whatever happens next.
  Result<FileDescriptor> take_file(uint32_t apps_user) const;
  // If the app is still writing, the space is freed when it has finished.
  void remove_file() const;

 private:
  std::string our_path() const { return our_folder_ + "/" + name_; }

  std::string apps_folder_;
  std::string our_folder_;
  std::string name_;
};

}  // namespace ep::daemon
