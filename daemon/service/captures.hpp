// The `heap` and `core` commands: something large, taken from one process and written to the command's file.
#pragma once

#include <variant>

#include "daemon/service/one_process.hpp"

namespace ep::daemon {

struct Capture {
  ProcessChoice process;
  std::optional<config::CoreType> core;  // absent for a heap snapshot
  bool force = false;
  std::shared_ptr<FileDescriptor> output;
};

struct Captured {
  std::vector<std::string> warnings;
};

using CaptureResult = std::variant<Error, Candidates, Captured>;

io::Task<CaptureResult> take_capture(Service& service, Capture capture);
// The same without a daemon.
io::Task<> take_capture_alone(config::Discovery discovery, Capture capture, CaptureResult& result);

}  // namespace ep::daemon
