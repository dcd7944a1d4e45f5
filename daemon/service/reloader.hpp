#pragma once

#include "daemon/service/policy_watch.hpp"
#include "daemon/service/state_directory.hpp"

namespace ep::daemon {

struct ConfigStatus {
  std::string path;
  UtcTime loaded = 0;  // of the policies in force; 0 if there are none
  uint64_t reloads = 0;
  uint64_t failed_reloads = 0;
  std::vector<config::Problem> errors;  // of the latest attempt
  std::vector<config::Problem> warnings;
};

// Keeps the policy files in force: it reads them at the start, when they change, and on request.
class Reloader {
 public:
  struct Options {
    std::string policy_path;                // empty for the built-in default
    std::string state_directory;            // absolute
    bool state_directory_is_fixed = false;  // set by a flag or the environment, which override the file
    bool keep_going = false;
  };
  struct Handlers {
    // Resolves the host name and the group name to numbers. It may block, so after the start it is called on
    // a worker.
    std::function<void(config::Config&)> look_up_names;
    // A failure must leave everything as it was.
    std::function<Status(const config::Config&, bool is_reload)> apply;
    std::function<void()> reloading;
    std::function<void()> reloaded;  // whether or not the files were accepted
  };

  Reloader(Options options, Handlers handlers);

  // False if the files have errors.
  bool read_first();
  // Applies what read_first() gave. With keep_going, it falls back on the last good files. `state` may be
  // null.
  Status apply_first(StateDirectory* state);
  io::Task<> reload(bool even_if_unchanged);
  void stop();

  const ConfigStatus& status() const { return status_; }
  // "3 policies, 1 sink and 0 triggers from PATH"
  std::string summary() const;

 private:
  struct Read {
    std::vector<config::PolicyFile> files;
    std::vector<config::Problem> errors;  // a file that cannot be read shows only here
    bool operator==(const Read&) const = default;
  };

  config::Loaded load() const;
  config::Config fallback_config() const;
  Status apply(const config::Config& config, bool is_reload);
  io::Task<Status> read_and_apply(bool even_if_unchanged);
  void warn_of_delayed_changes(config::Loaded& loaded) const;
  void note_problems(const config::Loaded& loaded);

  Options options_;
  Handlers handlers_;
  StateDirectory* state_ = nullptr;
  std::optional<PolicyWatch> watch_;
  config::Loaded first_;
  config::Config in_force_;
  ConfigStatus status_;
  Read latest_read_;
  Worker reader_;
  bool busy_ = false;
  bool stopped_ = false;
  io::Signal idle_;
};

}  // namespace ep::daemon
