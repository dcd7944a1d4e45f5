#pragma once

#include <string>
#include <vector>

#include "base/time.hpp"

namespace ep::daemon {

// A finding of `report`, as the running daemon keeps it.
struct LiveFinding {
  std::string kind;
  std::string text;
  std::string culprit;
  bool is_certain = false;
  UtcTime since = 0;
  UtcTime until = 0;
  std::string advice;
  std::string next;
  std::vector<std::string> consequences;  // their kinds
  std::string evidence;                   // the folder of the process's traces; empty if no sink keeps one
  bool is_ongoing = false;

  std::vector<std::string> all_kinds() const {
    std::vector<std::string> kinds{kind};
    kinds.insert(kinds.end(), consequences.begin(), consequences.end());
    return kinds;
  }
};

using LiveFindings = std::vector<LiveFinding>;

}  // namespace ep::daemon
