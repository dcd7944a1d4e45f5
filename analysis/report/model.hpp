// What a report says. The text, the JSON and the page are views of this. Lists are sorted, largest first.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "analysis/report/series.hpp"

namespace ep::report {

// What a thread spends time on.
enum class Use : uint8_t { cpu, lock, wait, gc, jit };
constexpr auto use_names = std::to_array<std::string_view>({"cpu", "lock", "wait", "gc", "jit"});
constexpr size_t use_count = use_names.size();
constexpr size_t index_of(Use use) {
  return static_cast<size_t>(use);
}

struct Finding {
  std::string_view kind;
  std::string text;  // one sentence, with the figures
  std::string meaning;
  std::string advice;
  std::vector<std::string> stack;
  std::optional<Moment> worst;
  Nanos cost = 0;  // roughly the time that it took from the app, for ranking
};

// What the trace lacks, and how to collect it.
struct Missing {
  std::string_view section;
  std::string text;
};

struct Tally {
  std::string name;
  int64_t amount = 0;
};

struct GcSection {
  uint64_t collections = 0;
  Nanos observed = 0;
  std::array<uint64_t, 3> generations{};
  std::vector<Tally> reasons;
  Distribution pause;    // from the request to stop until all threads run again
  Distribution suspend;  // its first part: waiting for threads to stop
  Distribution collect;  // the rest
  std::string slowest_cause;
  Distribution other_pauses;  // suspensions that were not for a collection
  int64_t peak_heap = 0;
  Series pause_series;
  Series heap_series;
};

struct AllocationSite {
  std::string type;
  std::string method;
  std::vector<std::string> stack;
  int64_t bytes = 0;
};

struct AllocationSection {
  int64_t bytes = 0;
  Nanos observed = 0;
  std::vector<AllocationSite> sites;
  Series series;
};

struct WaitSite {
  std::string method;              // empty without stacks
  std::vector<std::string> stack;  // of the longest wait
  Distribution wait;
  std::vector<Tally> holders;  // threads, by the time that others waited for them
};

struct WaitSection {
  Distribution wait;
  Nanos observed = 0;
  std::vector<WaitSite> sites;
  Series series;
};

struct PoolSection {
  bool seen = false;
  uint32_t peak_workers = 0;
  uint64_t starvations = 0;  // threads added because queued work made no progress
  uint64_t blockings = 0;    // threads added because workers waited for tasks
  uint64_t worst_burst = 0;  // of both, within `burst_window`
  Moment burst;
  std::string blocking_method;  // where work items waited longest
  std::vector<std::string> blocking_stack;
  Nanos blocked = 0;
  Series worker_series;
  Series added_series;

  static constexpr Nanos burst_window = 10 * second;
};

struct ExceptionKind {
  std::string type;
  uint64_t count = 0;
  std::string method;  // that threw most of them
  std::string message;
  std::vector<std::string> stack;
};

struct ExceptionSection {
  uint64_t count = 0;
  Nanos observed = 0;
  uint64_t busiest_count = 0;
  Moment busiest_second;
  std::vector<ExceptionKind> kinds;
  Series series;
};

struct Compilation {
  std::string method;
  std::string_view tier;
  uint32_t il_bytes = 0;
  Moment moment;
};

struct JitSection {
  struct Tier {
    std::string_view name;
    Distribution compile;
  };
  Distribution compile;
  std::vector<Tier> tiers;
  std::vector<Compilation> slowest;
  uint64_t background_batches = 0;  // in which hot methods were compiled again
  uint64_t background_methods = 0;
  Series series;
};

// Node 0 is the root. Parents come before their children and heavy nodes before light ones, so that any
// first part of the list is a tree.
struct FlameNode {
  uint32_t parent = 0;
  std::string name;
  Nanos total = 0;
  Nanos baseline = 0;  // in a differential graph
};
using FlameGraph = std::vector<FlameNode>;

struct MethodTime {
  std::string method;
  Nanos self = 0;
  Nanos total = 0;
};

struct Profile {
  Nanos total = 0;
  FlameGraph flame;
  std::vector<MethodTime> methods;
};

struct CpuSection {
  uint64_t samples = 0;
  bool estimated = false;  // no CPU clock: time outside known waits
  Nanos observed = 0;
  Profile profile;
  std::vector<Tally> activities;
  Series series;
};

struct TimeUse {
  std::array<Nanos, use_count> totals{};
  std::array<Distribution, use_count> events;  // none for the CPU, which is sampled

  Nanos total() const {
    Nanos sum = 0;
    for (const Nanos part : totals) accumulate(sum, part);
    return sum;
  }
};

struct ThreadRow {
  uint64_t id = 0;
  std::string name;
  TimeUse time;
  Series cpu_series;
};

struct ThreadGroup {
  std::string name;
  size_t threads = 0;
  size_t idle = 0;  // of those
  TimeUse time;
  std::vector<ThreadRow> busiest;
};

struct Span {
  Moment moment;
  Use use = Use::cpu;
  std::string label;
};

struct Timeline {
  uint64_t all_spans = 0;
  std::vector<Span> spans;  // the longest of each use, in turns
};

struct StartupStep {
  enum class Type : uint8_t { assembly, library, milestone };
  Type type = Type::assembly;
  std::string name;
  Moment moment;  // a library was mapped at some point within it
  uint32_t depth = 0;
};

struct Startup {
  Nanos length = 0;
  bool served_request = false;  // otherwise it runs to the end of the trace
  Distribution assembly_loads;
  Distribution jit;
  uint64_t precompiled_methods = 0;
  Distribution precompiled_lookups;
  uint64_t libraries = 0;
  Nanos library_uncertainty = 0;
  std::vector<StartupStep> steps;  // in time order
  Series jit_series;               // methods
  Series precompiled_series;
};

struct Losses {
  uint64_t events = 0;
  Nanos blind = 0;  // time in which a recording collected nothing
  uint64_t gaps = 0;
  std::vector<Tally> reasons;
  uint64_t cut_files = 0;
};

struct ProcessReport {
  uint32_t pid = 0;
  std::string instance;
  std::string name;
  std::string runtime_version;
  size_t files = 0;
  uint64_t events = 0;
  uint64_t events_with_stacks = 0;  // apart from samples
  Timestamp start = 0;
  Timestamp end = 0;
  Nanos utc_offset = 0;
  Nanos observed = 0;  // the part of that span which some file covers

  std::vector<Finding> findings;
  std::vector<Missing> missing;
  std::vector<ThreadGroup> thread_groups;
  CpuSection cpu;
  Profile blocked;
  GcSection gc;
  AllocationSection allocations;
  WaitSection locks;
  WaitSection waits;
  PoolSection pool;
  ExceptionSection exceptions;
  JitSection jit;
  std::optional<Startup> startup;
  Timeline timeline;
  Losses losses;
};

struct Change {
  enum class Verdict : uint8_t { worse, better, same };
  std::string_view key;
  std::string_view label;
  std::string_view unit;
  double before = 0;
  double after = 0;
  double floor = 0;
  Verdict verdict = Verdict::same;
};

struct Comparison {
  std::string name;
  size_t runs = 0;
  size_t baseline_runs = 0;
  std::vector<Change> changes;
  std::vector<std::string> notes;
  FlameGraph cpu;  // CPU time in each second
};

struct Baseline {
  std::vector<Comparison> comparisons;
  std::vector<std::string> unpaired;

  size_t regressions() const;
};

struct Report {
  std::vector<ProcessReport> processes;
  std::optional<Baseline> baseline;
};

}  // namespace ep::report
