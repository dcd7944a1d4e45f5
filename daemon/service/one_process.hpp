// What the commands that look at one process have in common.
#pragma once

#include "daemon/service/process_choice.hpp"
#include "daemon/service/status.hpp"

namespace ep::daemon {

// The choice fits several processes, or it is empty and there is none.
struct Candidates {
  std::vector<ProcessRow> processes;
};

// Gives one candidate if the choice is clear. A process that cannot be reached counts only if none can.
Result<Candidates> find_candidates(const Service& service, const ProcessChoice& choice);

// For a command without a daemon: a service with no policies, which has looked for the process. It is never
// destroyed, because tasks that are still waiting refer to it.
io::Task<Result<Service*>> start_own_service(config::Discovery discovery, ProcessChoice choice);

}  // namespace ep::daemon
