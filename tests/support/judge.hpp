// What Microsoft's TraceEvent library makes of a trace. Needs require_runtime().
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace ep::test {

struct Verdict {
  struct Type {
    std::string provider;
    int id = 0;
    std::string name;  // TraceEvent's, such as "GC/Start"
    int64_t count = 0;
    int64_t with_stacks = 0;
  };
  struct Range {
    int64_t first = 0;
    int64_t last = 0;
  };
  struct Collection {
    int number = 0;
    int generation = 0;
    std::string reason;
    std::string type;
    double pause_ms = 0;
    double suspend_ms = 0;
  };
  struct Compilation {
    std::string method;
    std::string tier;
    double ms = 0;
  };
  struct Event {
    std::string provider;
    int id = 0;
    std::string name;
    int64_t thread = 0;
    UtcTime time = 0;
    std::map<std::string, std::string> fields;  // arrays as [1,2], structs as {X=1,Y=2}, enums as numbers
    std::vector<std::string> stack;             // innermost first; an unnamed frame is empty
  };

  std::string path;
  std::string error;  // why TraceEvent could not read it
  int pid = 0;
  int64_t events = 0;
  int64_t lost = 0;
  UtcTime start = 0;  // from the header
  UtcTime end = 0;    // of the latest event
  std::vector<Type> types;

  int64_t with_stacks = 0;
  int64_t named_frames = 0;
  int64_t unnamed_frames = 0;
  std::set<std::string> methods;  // in stacks, such as "Target.Numbers.Early"
  int64_t rundown_events = 0;
  int64_t rundown_methods = 0;

  std::vector<Range> numbers;  // of Target's Numbered and Padded events, ascending
  int64_t duplicates = 0;

  std::vector<Collection> collections;
  std::vector<Compilation> compilations;
  std::vector<Event> listed;  // with JudgeOptions::list_events

  // Id -1 means any.
  int64_t count(std::string_view provider, int id = -1) const;
  int64_t count_with_stacks(std::string_view provider, int id = -1) const;
};

struct JudgeOptions {
  bool list_events = false;
  bool allow_errors = false;  // otherwise a file that will not open throws
};

// Starting the judge takes a second, so give it all files at once. It takes .zst files too.
std::vector<Verdict> judge_all(const std::vector<std::string>& paths, const JudgeOptions& options = {});
Verdict judge(const std::string& path, const JudgeOptions& options = {});

// Several files as one: counts are added, and a number found in two files is a duplicate.
Verdict combined(const std::vector<Verdict>& verdicts);

// The numbers as text, such as "0-4 6-9" or "0-9 +2 duplicates", so that a failed comparison explains itself.
std::string numbers_in(const Verdict& verdict);
std::string numbers_in(const std::vector<int64_t>& numbers);
// How many different numbers there are.
int64_t count_numbers(const Verdict& verdict);

// The judge's command line, to which a benchmark adds --time-count FILE or --time-jsonl FILE OUTPUT.
std::vector<std::string> judge_command_line();

}  // namespace ep::test
