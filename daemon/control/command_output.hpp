#pragma once

#include <sys/types.h>

#include "base/file.hpp"
#include "base/time.hpp"

namespace ep::daemon {

// The status of an export whose archive is incomplete.
constexpr int exit_cut_output = 3;

// The standard output of one of our own commands, which runs as a child process. Every call may block.
// Destroying it kills the child.
class CommandOutput {
 public:
  explicit CommandOutput(std::vector<std::string> arguments) : arguments_(std::move(arguments)) {}
  ~CommandOutput();
  CommandOutput(const CommandOutput&) = delete;
  CommandOutput& operator=(const CommandOutput&) = delete;

  // The first call starts the command. It gives an empty piece at the end. An error holds what the command
  // said, with the code EINVAL for bad usage, and ENODATA if it failed without any output.
  Result<std::string> read();

 private:
  Status start();
  Status wait_for_end();

  std::vector<std::string> arguments_;
  pid_t child_ = 0;
  FileDescriptor output_;
  FileDescriptor errors_;
  bool has_output_ = false;
};

}  // namespace ep::daemon
