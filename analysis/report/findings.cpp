// The thresholds lie well above what a busy, healthy web app does while it starts and serves.
// docs/reading-a-report.md lists them.
#include "analysis/report/findings.hpp"

#include <algorithm>

#include "analysis/report/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

using Findings = std::vector<Finding>;

constexpr size_t max_of_one_kind = 3;
constexpr Nanos long_pause = 200 * millisecond;

std::string in_method(const std::string& method) {
  return method.empty() ? "" : " in " + method;
}

double per_second(uint64_t amount, Nanos time) {
  return ratio(static_cast<int64_t>(amount), time) * second;
}

std::string whole_per_second(uint64_t amount, Nanos time) {
  return grouped(static_cast<uint64_t>(std::min(per_second(amount, time), 1e15)));
}

bool is_hot(const Distribution& wait, Nanos observed) {
  const bool steady = wait.count() >= 10 && wait.total() >= second && ratio(wait.total(), observed) >= 0.25;
  return steady || wait.total_from(100 * millisecond) >= 10 * second;
}

void find_hot_locks(const ProcessReport& process, Findings& findings) {
  size_t found = 0;
  for (const WaitSite& site : process.locks.sites) {
    if (!is_hot(site.wait, process.locks.observed) || ++found > max_of_one_kind) continue;
    std::string text = fmt::format("Threads waited {} for a lock{}: {}, the longest {}",
                                   format_duration(site.wait.total()), in_method(site.method),
                                   counted(site.wait.count(), "wait"), format_duration(site.wait.max()));
    if (!site.holders.empty()) text += ", held longest by " + site.holders.front().name;
    findings.push_back(
        {.kind = "hot_lock",
         .text = text + ".",
         .meaning = fmt::format("On average {} threads stood in line there. More cores will not help.",
                                rounded(ratio(site.wait.total(), process.locks.observed))),
         .advice = site.method.empty()
                       ? "Record the preset contention with `stacks: true` to see which lock it is."
                       : "Move I/O, sleeps and slow work out of the lock, or split it by key.",
         .stack = site.stack,
         .worst = site.wait.longest(),
         .cost = site.wait.total()});
  }
}

void find_starvation(const ProcessReport& process, Findings& findings) {
  const PoolSection& pool = process.pool;
  if (pool.worst_burst < 5) return;
  std::string text =
      fmt::format("The thread pool starved: it had to add threads {}, reaching {}",
                  counted(pool.starvations + pool.blockings, "time"), counted(pool.peak_workers, "worker"));
  if (!pool.blocking_method.empty()) {
    text += fmt::format(", while work items were blocked for {} in {}", format_duration(pool.blocked),
                        pool.blocking_method);
  }
  findings.push_back(
      {.kind = "thread_pool_starvation",
       .text = text + ".",
       .meaning = "Every worker was taken, so requests, timers and continuations waited in the queue.",
       .advice = pool.blocking_method.empty()
                     ? "Record the preset waits with `stacks: true` to see the blocking call."
                     : "Use await in place of .Wait(), .Result and other blocking calls, or give that work "
                       "a thread of its own.",
       .stack = pool.blocking_stack,
       .worst = pool.burst,
       .cost = std::max(pool.blocked, pool.burst.length)});
}

void find_gc_pauses(const ProcessReport& process, Findings& findings) {
  const GcSection& gc = process.gc;
  const double share = ratio(gc.collect.total(), gc.observed);
  if (gc.collect.max() < long_pause && (share < 0.25 || gc.collect.total() < second)) return;
  findings.push_back(
      {.kind = "long_gc_pause",
       .text = fmt::format("Garbage collection stopped the app for up to {} ({}); {} took {} of the time.",
                           format_duration(gc.collect.max()), gc.slowest_cause,
                           counted(gc.pause.count(), "pause"), percent(ratio(gc.pause.total(), gc.observed))),
       .meaning = fmt::format(
           "No managed code runs in a pause, which grows with the objects that survive. The heap reached {}.",
           format_size(static_cast<uint64_t>(gc.peak_heap))),
       .advice = gc.slowest_cause.find("induced") != std::string::npos
                     ? "Remove the call to GC.Collect, or keep fewer objects alive."
                     : "Keep fewer objects alive and allocate less; the preset allocations shows where.",
       .worst = gc.collect.longest(),
       .cost = gc.collect.total()});
}

void find_slow_suspension(const ProcessReport& process, Findings& findings) {
  const GcSection& gc = process.gc;
  if (gc.suspend.max() < long_pause) return;
  findings.push_back(
      {.kind = "slow_suspension",
       .text =
           fmt::format("Stopping the threads for a collection took up to {}; the collecting itself took at "
                       "most {}.",
                       format_duration(gc.suspend.max()), format_duration(gc.collect.max())),
       .meaning =
           "One thread was slow to stop while all the others stood still. A smaller heap will not help.",
       .advice = "Look for CPU throttling or an overloaded host, long native calls marked "
                 "SuppressGCTransition, and very large array copies.",
       .worst = gc.suspend.longest(),
       .cost = gc.suspend.total()});
}

// A collection holds up a compilation too, which is not the method's fault.
Nanos paused_within(const Moment& moment, const Timeline& timeline) {
  Nanos paused = 0;
  for (const auto& [pause, use, label] : timeline.spans) {
    const Timestamp from = std::max(pause.start, moment.start);
    const Timestamp until = std::min(pause.start + pause.length, moment.start + moment.length);
    if (use == Use::gc && until > from) accumulate(paused, until - from);
  }
  return paused;
}

void find_jit_outliers(const ProcessReport& process, Findings& findings) {
  constexpr Nanos outlier = 500 * millisecond;
  size_t found = 0;
  for (const Compilation& slow : process.jit.slowest) {
    if (slow.moment.length < outlier || found == max_of_one_kind) break;
    const Nanos own_time = slow.moment.length - paused_within(slow.moment, process.timeline);
    if (own_time < outlier) continue;
    ++found;
    const std::string size = slow.il_bytes == 0 ? "" : ", " + format_size(slow.il_bytes) + " of IL";
    findings.push_back(
        {.kind = "jit_outlier",
         .text = fmt::format("Compiling {} ({}{}) took {}; the median method took {}.", slow.method,
                             slow.tier, size, format_duration(slow.moment.length),
                             format_duration(process.jit.compile.percentile(50))),
         .meaning = "The first call of a method waits for its compilation; later tiers only take CPU.",
         .advice = "Split the method, precompile it with ReadyToRun, or call it once before taking traffic.",
         .worst = slow.moment,
         .cost = own_time});
  }
}

void find_exception_storm(const ProcessReport& process, Findings& findings) {
  constexpr Nanos cost_of_one = 20 * microsecond;
  const ExceptionSection& thrown = process.exceptions;
  const bool steady = thrown.count >= 1000 && per_second(thrown.count, thrown.observed) >= 100;
  if (thrown.kinds.empty() || (!steady && thrown.busiest_count < 1000)) return;
  const ExceptionKind& top = thrown.kinds.front();
  findings.push_back(
      {.kind = "exception_storm",
       .text =
           fmt::format("{} were thrown, up to {} in one second; {} were {}{}.",
                       counted(thrown.count, "exception"), grouped(thrown.busiest_count), grouped(top.count),
                       top.type, top.method.empty() ? "" : ", chiefly" + in_method(top.method)),
       .meaning = "A throw is slow even when it is caught, and this many often hide a failing dependency.",
       .advice =
           fmt::format("Fix the cause (\"{}\"), or use a Try method where failure is expected.", top.message),
       .stack = top.stack,
       .worst = thrown.busiest_second,
       .cost = static_cast<Nanos>(thrown.count) * cost_of_one});
}

void find_top_allocators(const ProcessReport& process, Findings& findings) {
  const AllocationSection& all = process.allocations;
  size_t found = 0;
  for (const AllocationSite& site : all.sites) {
    const auto bytes = static_cast<uint64_t>(site.bytes);
    const double rate = std::min(per_second(bytes, all.observed), 1e15);
    if (bytes < gibibyte || rate < 100 * mebibyte || ++found > max_of_one_kind) break;
    findings.push_back(
        {.kind = "top_allocator",
         .text = fmt::format("{} of {} was allocated{}: {} a second, {} of all allocation.",
                             format_size(bytes), site.type, in_method(site.method),
                             format_size(static_cast<uint64_t>(rate)), percent(ratio(site.bytes, all.bytes))),
         .meaning = "The rate of allocation sets how often the collector stops the app.",
         .advice = site.method.empty()
                       ? "Record the preset allocations with `stacks: true` to see the method."
                       : "Reuse the objects (ArrayPool, a cache), or use spans in place of copies.",
         .stack = site.stack,
         .cost = site.bytes / 2});  // at about 2 GB a second
  }
}

void find_losses(const ProcessReport& process, Findings& findings) {
  const Losses& lost = process.losses;
  if (lost.events == 0 && lost.gaps == 0) return;
  std::string text = lost.events > 0 ? fmt::format("The trace lacks {}", counted(lost.events, "event"))
                                     : fmt::format("The trace has {}", counted(lost.gaps, "gap"));
  if (lost.blind > 0) text += fmt::format(", and a recording was off for {}", format_duration(lost.blind));
  std::string reasons;
  for (const Tally& reason : lost.reasons) reasons += (reasons.empty() ? "" : ", ") + reason.name;
  findings.push_back({.kind = "lost_events",
                      .text = fmt::format("{} ({}).", text, reasons),
                      .meaning = "Counts and totals here are too low, most of all for the busiest moments.",
                      .advice = "Collect fewer events or no stacks, or raise the limit that was hit: the "
                                "policy's `buffer` or `max_rate`, or the sink's `queue`."});
}

void find_tracing_cost(const ProcessReport& process, Findings& findings) {
  const Distribution& pauses = process.gc.other_pauses;
  if (pauses.count() >= 200 && ratio(pauses.total(), process.observed) >= 0.01) {
    findings.push_back(
        {.kind = "tracing_cost",
         .text =
             fmt::format("A sampling profiler stopped the app {}, for {} of the time.",
                         counted(pauses.count(), "time"), percent(ratio(pauses.total(), process.observed))),
         .meaning =
             "The runtime's sampler, which dotnet-trace turns on by default, suspends every thread about "
             "once a millisecond. The app was slower than it is untraced.",
         .advice = "Stop that tool, and sample with a `cpu` policy or `eventpiped record --cpu`.",
         .worst = pauses.longest(),
         .cost = pauses.total()});
  }
  const uint64_t walks = process.events_with_stacks;
  if (walks >= 100'000 && per_second(walks, process.observed) >= 20'000) {
    findings.push_back(
        {.kind = "tracing_cost",
         .text = fmt::format("Tracing walked {} stacks a second.", whole_per_second(walks, process.observed)),
         .meaning = "The thread that raises an event spends microseconds on its stack.",
         .advice = "Put the frequent events in a policy with `stacks: false`."});
  }
}

}  // namespace

std::vector<Finding> find_problems(const ProcessReport& process) {
  Findings findings;
  for (const auto find : {find_hot_locks, find_starvation, find_gc_pauses, find_slow_suspension,
                          find_jit_outliers, find_exception_storm, find_top_allocators}) {
    find(process, findings);
  }
  std::ranges::stable_sort(findings, std::greater{}, &Finding::cost);
  find_losses(process, findings);
  find_tracing_cost(process, findings);
  return findings;
}

std::vector<Missing> find_missing(const ProcessReport& process) {
  std::vector<Missing> missing;
  const auto need = [&](std::string_view section, std::string_view what, std::string_view preset) {
    missing.push_back({section, fmt::format("No {}. The preset {} collects them.", what, preset)});
  };
  const auto need_with_stacks = [&](std::string_view section, std::string_view what, std::string_view preset,
                                    const auto& sites) {
    if (sites.empty()) return need(section, what, preset);
    if (std::ranges::all_of(sites, [](const auto& site) { return site.method.empty(); })) {
      missing.push_back(
          {section, fmt::format("The {} have no stacks. Give the preset {} `stacks: true`.", what, preset)});
    }
  };
  if (process.cpu.samples == 0) {
    missing.push_back(
        {"cpu", "No CPU samples. A policy with `cpu: true`, or `record --cpu`, collects them."});
  } else if (process.cpu.activities.empty()) {
    need("activities", "Activity names on the samples", "activities");
  }
  if (process.gc.collections == 0) need("gc", "garbage collections", "gc");
  need_with_stacks("allocations", "allocations", "allocations", process.allocations.sites);
  need_with_stacks("locks", "lock waits", "contention", process.locks.sites);
  need_with_stacks("waits", "blocking waits", "waits", process.waits.sites);
  if (!process.pool.seen) need("thread_pool", "thread-pool events", "thread-pool");
  need_with_stacks("exceptions", "exceptions", "exceptions", process.exceptions.kinds);
  if (process.jit.compile.count() == 0) need("jit", "compilation times", "jit");
  if (!process.startup) {
    missing.push_back(
        {"startup", "No start of the process. `record --preset startup -- COMMAND` collects it."});
  } else if (process.startup->libraries == 0) {
    need("startup", "native library loads", "startup");
  }
  return missing;
}

}  // namespace ep::report
