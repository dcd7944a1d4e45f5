// What the commands that look at one running process have in common.
#pragma once

#include "daemon/cli/locations.hpp"
#include "daemon/control/control.hpp"

namespace ep::cli {

struct ProcessArguments {
  Locations locations;
  daemon::ControlRequest request;

  // -p, -n and --instance, then the command's own, then the daemon's locations.
  std::vector<Option> options(const std::vector<Option>& more);
  Status check_choice() const;
  // Asks the daemon. If none is running, it calls `alone` with the places where `ps` would look.
  daemon::ControlReply ask(const std::function<daemon::ControlReply(config::Discovery)>& alone) const;
  // The same for the verbs `heap` and `core`, whose result is written to `output`.
  daemon::ControlReply capture(int output) const;
};

// Prints the output and the errors, and gives the exit status.
int print_reply(const daemon::ControlReply& reply);

}  // namespace ep::cli
