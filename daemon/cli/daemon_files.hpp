#pragma once

#include "analysis/traces/trace_list.hpp"
#include "daemon/cli/locations.hpp"
#include "daemon/service/holdings.hpp"

namespace ep::cli {

struct DaemonFiles {
  daemon::Holdings holdings;
  analysis::TraceList list;
};

// The files and rings of the running daemon. If none is running, the files that its policies left.
Result<DaemonFiles> list_daemon_files(const Locations& locations);

}  // namespace ep::cli
