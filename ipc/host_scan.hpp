// Finds runtimes through /proc, whatever their TMPDIR, mount namespace and PID namespace.
#pragma once

#include <map>
#include <vector>

#include "base/result.hpp"
#include "ipc/procfs.hpp"

namespace ep::ipc {

// The path, as we can open it, of a process's socket. Fails with ESRCH if it is not a .NET process, and
// otherwise with the cause and the fix. It may block.
Result<std::string> find_socket_of(int pid);

// Decides which processes to inspect, and which results are new. Only list() reads /proc, so that the caller
// can give each inspection its own deadline.
class HostScan {
 public:
  using Listing = std::map<int, procfs::Stat>;
  struct Changes {
    std::vector<int> due;   // call find_socket_of() for each, and give the result to is_news()
    std::vector<int> gone;  // of the .NET processes found before
  };

  // It may block.
  static Listing list();
  Changes update(const Listing& processes);
  // True for a .NET process that is new, or whose problem has changed.
  bool is_news(int pid, const Result<std::string>& socket);
  // The number of other users' processes, which we may not look into.
  size_t hidden() const;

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
