#pragma once

#include "base/time.hpp"
#include "daemon/process/process_facts.hpp"

namespace ep::daemon {

// Notices a program that keeps dying just after we attach. We may be the cause, so it is then left alone for
// a while.
class CrashGuard {
 public:
  static constexpr int deaths_in_a_row = 3;
  static constexpr Nanos just_after = 3 * second;
  static constexpr Nanos pause = 5 * minute;

  void ended(const ProcessFacts& process, Timestamp attached, Timestamp now, bool abnormally);
  // For a process that has just been found. 0 if it may be traced at once.
  Timestamp left_alone_until(const ProcessFacts& process, Timestamp now) const;

 private:
  struct Record {
    int deaths = 0;
    Timestamp last_death = 0;
  };

  std::map<std::string, Record> records_;  // by name and arguments
};

}  // namespace ep::daemon
