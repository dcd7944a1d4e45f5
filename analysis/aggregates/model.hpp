// What one process did in a stretch of time. The rules judge this, and the views show it. Lists are sorted,
// largest first.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "analysis/aggregates/history.hpp"
#include "analysis/aggregates/request_model.hpp"
#include "analysis/aggregates/series.hpp"
#include "analysis/aggregates/snapshots.hpp"
#include "analysis/events/system_events.hpp"
#include "analysis/names/own_code.hpp"
#include "nettrace/own_events.hpp"

namespace ep::heap {
struct Summary;
}

namespace ep::report {

// What a thread spends time on.
enum class TimeCategory : uint8_t { cpu, lock, wait, gc, jit };
constexpr auto category_names = std::to_array<std::string_view>({"cpu", "lock", "wait", "gc", "jit"});
constexpr size_t category_count = category_names.size();
constexpr size_t index_of(TimeCategory category) {
  return static_cast<size_t>(category);
}

struct Tally {
  std::string name;
  int64_t amount = 0;
};

// CPU time, and the number of samples that it rests on.
struct SampledTime {
  std::string name;
  Nanos time = 0;
  uint64_t samples = 0;
};

// What one of the runtime's counters added up to. Counters are cheap, so they stay on when events are
// throttled.
struct CounterTotal {
  uint64_t total = 0;
  Nanos observed = 0;
  uint64_t peak_per_second = 0;
  Interval peak;

  // A small excess comes from the two recordings starting and ending at different moments.
  bool exceeds(uint64_t recorded) const { return total > recorded + recorded / 10; }
};

struct Counters {
  CounterTotal throws;  // rethrows included
  CounterTotal lock_waits;
  bool is_native_aot = false;  // assumed when the counter of compiled methods is 0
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
  bool slowest_is_induced = false;
  Distribution other_pauses;  // suspensions that were not for a collection
  int64_t peak_heap = 0;
  Series pause_series;
  Series heap_series;
};

struct AllocationSite {
  std::string type;
  std::string method;
  CallStack stack;
  int64_t bytes = 0;
  uint64_t samples = 0;
};

struct AllocationSection {
  int64_t bytes = 0;
  uint64_t samples = 0;
  Nanos observed = 0;
  bool is_scaled = false;      // some were recorded in windows under a budget, so the figures are estimates
  bool may_be_skewed = false;  // the ticks name objects both under and over 8 KiB
  std::vector<AllocationSite> sites;
  Series series;
};

struct WaitSite {
  std::string method;  // empty without stacks
  CallStack stack;     // of the longest wait
  Distribution wait;
  std::vector<Tally> holders;  // threads, by the time that others waited for them
  Nanos contended = 0;         // time in which the lock had waiters, where its holder was known
  Nanos holder_sampled = 0;    // the part of that which the holder's samples stand for
  Tally holder_method;         // where most of those samples were
};

// A wait for a lock that had not ended when its recording did.
struct OpenWait {
  Interval interval;
  uint64_t lock = 0;    // 0 before .NET 8
  uint64_t holder = 0;  // an OS thread id, or 0 if that is not known
  std::string method;
  CallStack stack;
};

struct WaitSection {
  Distribution wait;
  Nanos observed = 0;
  bool is_scaled = false;              // as for allocations
  bool has_unmatched_holders = false;  // known only by a managed thread id
  std::vector<WaitSite> sites;
  std::vector<OpenWait> open;
  Series series;
};

struct PoolSection {
  bool seen = false;
  uint32_t peak_workers = 0;
  uint64_t starvations = 0;  // threads added because queued work made no progress
  uint64_t blockings = 0;    // threads added because workers waited for tasks
  uint64_t worst_burst = 0;  // of both, within `burst_window`
  Interval burst;
  std::string blocking_method;  // where the workers waited when the pool had to grow, if that was seen
  CallStack blocking_stack;
  Nanos blocked = 0;
  Series worker_series;
  Series added_series;

  static constexpr Nanos burst_window = 10 * second;
};

struct ExceptionKind {
  std::string type;
  uint64_t count = 0;
  uint64_t rethrows = 0;
  std::string method;  // that threw most of them
  std::string message;
  CallStack stack;
};

struct LastException {
  Timestamp time = 0;
  ExceptionKind kind;  // `count` is of this type in this method
};

struct ExceptionSection {
  uint64_t count = 0;  // of those recorded, each once
  uint64_t rethrows = 0;
  Nanos observed = 0;
  bool is_scaled = false;  // as for allocations
  uint64_t busiest_count = 0;
  Interval busiest_second;
  std::vector<ExceptionKind> kinds;
  std::optional<LastException> last;
  Series series;
};

struct Compilation {
  std::string method;
  std::string_view tier;
  uint32_t il_bytes = 0;
  Interval interval;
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
  uint64_t samples = 0;
  analysis::Owner owner = analysis::Owner::framework;
};
using FlameGraph = std::vector<FlameNode>;

struct MethodTime {
  std::string method;
  Nanos self = 0;
  Nanos total = 0;
  uint64_t self_samples = 0;
  uint64_t total_samples = 0;
  analysis::SourceLine line;  // with most of `self`
};

struct Profile {
  Nanos total = 0;
  FlameGraph flame;
  std::vector<MethodTime> methods;
  std::vector<MethodTime> own_methods;  // `self` includes the code that is not the app's and that it calls
};

struct CpuSection {
  uint64_t samples = 0;
  bool estimated = false;  // without a CPU clock, all time outside known waits counts as CPU time
  Nanos observed = 0;
  Profile profile;
  std::vector<SampledTime> activities;
  std::vector<SampledTime> runtime_work;  // the time in the runtime's native code
  Series series;
};

struct TimeUse {
  std::array<Nanos, category_count> totals{};
  std::array<Distribution, category_count> events;  // none for the CPU, which is sampled
  Nanos cpu_in_other_uses = 0;  // CPU time that is also in another total, such as compiling

  Nanos total() const {
    Nanos sum = 0;
    for (const Nanos part : totals) accumulate(sum, part);
    return sum - cpu_in_other_uses;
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
  Interval interval;
  TimeCategory category = TimeCategory::cpu;
  std::string label;
};

struct Timeline {
  uint64_t all_spans = 0;
  std::vector<Span> spans;  // the longest of each category, then the second longest of each, and so on
};

struct StartupStep {
  enum class Type : uint8_t { assembly, library, milestone };
  Type type = Type::assembly;
  std::string name;
  Interval interval;  // a library was mapped at some point within it
  uint32_t depth = 0;
};

struct Startup {
  Nanos length = 0;
  bool served_request = false;  // if false, `length` runs to the end of the trace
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

// The gaps of one policy that have one reason.
struct Loss {
  std::string policy;  // empty for another tool's file
  nettrace::GapReason reason = nettrace::GapReason::other;
  uint64_t events = 0;
  Nanos off = 0;                // time in which nothing was collected
  std::string commonest_event;  // of that policy
  Timestamp since = never;
};

struct Losses {
  uint64_t events = 0;
  std::vector<Loss> causes;
  uint64_t cut_files = 0;
  uint64_t cut_stacks = 0;
};

struct Aggregates {
  uint32_t pid = 0;
  std::string instance;
  std::string name;
  std::string runtime_version;
  std::string path;  // of its only file, or else of the folder that holds them all
  size_t files = 0;
  size_t open_files = 0;  // still being written
  uint64_t events = 0;
  uint64_t events_with_stacks = 0;  // apart from samples
  Timestamp start = 0;
  Timestamp end = 0;
  Nanos utc_offset = 0;
  Nanos observed = 0;                    // the part of that span which some file covers
  std::optional<Timestamp> vanished_at;  // when it ended without finishing its event stream
  std::optional<analysis::Exit> exit;    // what the daemon found out about that

  analysis::OwnCode own_code;
  std::vector<std::string> lacking_pdbs;  // the app's assemblies in the stacks, whose PDB was not found
  std::vector<ThreadGroup> thread_groups;
  SnapshotSection snapshots;
  CpuSection cpu;
  Profile blocked;
  bool blocked_is_sampled = false;  // otherwise it is from the events of waits
  Counters counters;
  GcSection gc;
  AllocationSection allocations;
  WaitSection locks;
  WaitSection waits;
  PoolSection pool;
  ExceptionSection exceptions;
  RequestSection requests;
  std::vector<LogGroup> logs;  // warnings and errors
  JitSection jit;
  std::optional<Startup> startup;
  std::shared_ptr<const heap::Summary> heap;  // null without a heap snapshot
  Timeline timeline;
  Losses losses;
  std::vector<std::string> sampled_events;  // the names of those that were recorded in windows under a budget
  History history;
};

}  // namespace ep::report
