// What the daemon holds of its recordings, for `export` and for commands that are given no path.
#pragma once

#include "daemon/service/service.hpp"

namespace ep::daemon {

struct SinkHolding {
  std::string sink;
  std::string directory;
  sinks::RingCopy ring;
};

using Holdings = std::vector<SinkHolding>;

// The directories of the file and ring sinks. This needs no running daemon.
Holdings holdings_on_disk(const config::Config& config);

// The same, once the latest events are in the files, and with a copy of each ring in `ring_file`.
io::Task<Result<Holdings>> gather_holdings(Service& service, std::shared_ptr<FileDescriptor> ring_file);

}  // namespace ep::daemon
