#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace ep::daemon {

struct ProcessFacts {
  std::string instance;  // the runtime's cookie: unlike a pid, it is unique across containers
  uint32_t pid = 0;      // in its own PID namespace
  std::string name;
  std::string command_line;
  std::string version;
  int major = 0;
  std::map<std::string, std::string> environment;
};

}  // namespace ep::daemon
