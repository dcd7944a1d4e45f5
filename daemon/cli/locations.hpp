// Where the policy file and the state directory are: the options that the daemon's commands share.
#pragma once

#include "config/load.hpp"
#include "daemon/cli/command.hpp"

namespace ep::cli {

struct Locations {
  std::string config;
  std::string state;

  std::vector<Option> options();

  // Empty for the built-in default.
  std::string policy_path() const;
  config::Loaded load() const;
  // From the command line or the environment; empty if neither has one.
  std::string fixed_state_directory() const;
  // Absolute. It works even when the policy file is invalid.
  std::string state_directory() const;
};

}  // namespace ep::cli
