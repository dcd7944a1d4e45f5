#pragma once

#include <string>

namespace ep::daemon {

// Which process a command is for. With none of these, it is the only process that there is.
struct ProcessChoice {
  std::string pid;       // in the process's own PID namespace, or in ours
  std::string name;      // a glob
  std::string instance;  // its first characters
};

}  // namespace ep::daemon
