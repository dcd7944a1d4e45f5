// Finds runtimes through /proc, whatever their TMPDIR, mount namespace and PID namespace. It may block.
#pragma once

#include <map>
#include <vector>

#include "base/result.hpp"

namespace ep::ipc {

// The path, as we can open it, of a process's socket. Fails with ESRCH if it is not a .NET process, and
// otherwise with the cause and the fix.
Result<std::string> find_socket_of(int pid);

class HostScan {
 public:
  struct Finding {
    int pid = 0;
    Result<std::string> socket;
  };
  struct Changes {
    std::vector<Finding> found;  // .NET processes that are new, or whose finding has changed
    std::vector<int> gone;       // of those found before
    size_t hidden = 0;           // other users' processes, which we may not look into
  };

  Changes scan();

 private:
  struct Seen {
    uint64_t start_ticks = 0;
    std::string name;
    unsigned scans = 0;
    bool has_socket = false;
    bool hidden = false;
    std::string problem;
  };

  std::map<int, Seen> seen_;
};

}  // namespace ep::ipc
