// Which recordings should exist. Reloads, new processes, schedules and triggers only change the inputs.
#pragma once

#include <set>

#include "config/config.hpp"
#include "daemon/process/process_facts.hpp"

namespace ep::daemon {

struct RecordingKey {
  std::string policy;
  std::string instance;
  auto operator<=>(const RecordingKey&) const = default;
};

// The latest run of a timed policy, or of a snapshot, on a process.
struct Run {
  Timestamp started = 0;
  bool cut_short = false;  // by a restart of the daemon; it counts as done
  bool finished = false;   // of a snapshot, which has no set length
};

struct RunBook {
  std::map<RecordingKey, Run> runs;
  std::set<RecordingKey> requests;  // by a reload, a trigger or the `start` command
};

struct Decision {
  enum class Action : uint8_t { record, begin_run, wait, done };

  Action action = Action::record;
  Timestamp until = never;  // when the decision changes by itself
};

bool matches(const config::Match& match, const ProcessFacts& process, const config::StringMap& labels);

// Has an entry for each policy and process that `status` should show.
std::map<RecordingKey, Decision> reconcile(const config::Config& config,
                                           const std::vector<const ProcessFacts*>& processes,
                                           const RunBook& book, Timestamp now);

}  // namespace ep::daemon
