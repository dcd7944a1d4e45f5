#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/time.hpp"

namespace ep::daemon {

struct ProcessFacts {
  std::string instance;  // the runtime's cookie: unlike a pid, it is unique across containers
  uint32_t pid = 0;      // in its own PID namespace
  std::string name;
  std::string command_line;
  std::string version;
  int major = 0;
  std::map<std::string, std::string> environment;
  Timestamp started = 0;  // when it made its socket or, without one, when it was found
  bool starts_suspended = false;
  std::map<std::string, std::string> pod;  // its namespace, pod and container, as far as they are known

  // The policy file's labels, with the pod's in place of any of the same name.
  std::map<std::string, std::string> labels(std::map<std::string, std::string> of_file) const {
    for (const auto& [label, value] : pod) of_file[label] = value;
    return of_file;
  }
};

}  // namespace ep::daemon
