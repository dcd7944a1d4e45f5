// The options of `record` as a policy, with the meanings, precedence and defaults of dotnet-trace.
#pragma once

#include "config/config.hpp"

namespace ep::config {

// As typed; empty when not given. An entry of a list may hold several, joined by commas.
struct RecordOptions {
  std::vector<std::string> providers;
  std::vector<std::string> profiles;
  std::vector<std::string> presets;
  std::string clrevents;
  std::string clreventlevel;
  std::string buffersize;  // a number of MiB, or a size with its unit
  std::string duration;    // dd:hh:mm:ss, hh:mm:ss, or a time with its unit
  bool cpu = false;
  std::optional<bool> stacks;
  std::optional<bool> rundown;
};

// The policy is named "record", and has no sinks. An error starts with the option at fault.
Result<Policy> record_policy(const RecordOptions& options);

}  // namespace ep::config
