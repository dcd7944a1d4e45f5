// The `stacks` command: a thread snapshot of one process, read as it is taken.
#pragma once

#include <variant>

#include "analysis/snapshots/stack_groups.hpp"
#include "daemon/service/one_process.hpp"

namespace ep::daemon {

struct Stacks {
  ProcessRow process;
  UtcTime time = 0;
  std::vector<analysis::Deadlock> deadlocks;
  std::vector<analysis::StackGroup> groups;
  std::vector<std::string> warnings;
};

using StacksResult = std::variant<Error, Candidates, Stacks>;

io::Task<StacksResult> take_stacks(Service& service, ProcessChoice choice);
// The same without a daemon. It runs a service of its own, with no policies, until the snapshot is taken.
io::Task<> take_stacks_alone(config::Discovery discovery, ProcessChoice choice, StacksResult& result);

}  // namespace ep::daemon
