// From policy files to a Config, or to every error in them.
#pragma once

#include <functional>

#include "config/config.hpp"

namespace ep::config {

struct Problem {
  std::string file;
  int line = 0;     // from 1; 0 when it concerns the whole file
  std::string key;  // such as policies.orders.buffer
  std::string message;

  std::string text() const;  // file:line: key: message
  bool operator==(const Problem&) const = default;
};

// A file's text before variables are expanded, so it holds no secret that comes from a variable.
struct PolicyFile {
  std::string path;
  std::string text;
  bool operator==(const PolicyFile&) const = default;
};

struct Loaded {
  std::optional<Config> config;  // present exactly when there are no errors
  std::vector<Problem> errors;
  std::vector<Problem> warnings;
  std::vector<PolicyFile> files;
};

using Environment = std::function<std::optional<std::string>(const std::string& name)>;
std::optional<std::string> process_environment(const std::string& name);

Loaded parse(std::vector<PolicyFile> files, const Environment& environment = process_environment);
// A file, or a folder's *.yaml and *.yml in name order.
Loaded load(const std::string& path, const Environment& environment = process_environment);

// The built-in default, writing to ./traces.
PolicyFile builtin_default();

// `state_directory` alone, even from files that are otherwise invalid. Empty if it is not there.
std::string peek_state_directory(const std::string& path,
                                 const Environment& environment = process_environment);

// The same for `discovery.listen`, on which suspended apps wait.
std::optional<Listener> peek_listener(const std::string& path,
                                      const Environment& environment = process_environment);

// A hash of the policy's settings. It is stored in the state directory, so it must not change between
// releases. A setting at its default is left out, so that adding a new setting changes no hash.
uint64_t fingerprint(const Policy& policy);

}  // namespace ep::config
