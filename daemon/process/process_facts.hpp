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
};

}  // namespace ep::daemon
