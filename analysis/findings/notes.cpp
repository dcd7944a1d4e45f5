#include "analysis/findings/notes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/aggregates/totals.hpp"
#include "analysis/events/stack_depth.hpp"
#include "analysis/findings/wording.hpp"
#include "base/text.hpp"

namespace ep::report {

std::string how_to_get_stacks(const Aggregates& process, std::string_view preset) {
  if (process.counters.is_native_aot)
    return "A Native AOT app gives no stacks with its events, whatever the policy says; only `cpu` samples "
           "have them.";
  // Any of these shows that the runtime is not Native AOT.
  const bool can_give_stacks = process.events_with_stacks > 0 || process.jit.compile.count() > 0 ||
                               process.counters.throws.observed > 0;
  return fmt::format("Record the preset {} with `stacks: true` to see the method{}.", preset,
                     can_give_stacks ? "" : ", unless the app is Native AOT, which gives no stacks");
}

std::vector<Note> find_missing(const Aggregates& process) {
  std::vector<Note> missing;
  const auto need = [&](std::string_view section, std::string_view what, std::string_view preset) {
    missing.push_back({section, fmt::format("No {}. The preset {} collects them.", what, preset)});
  };
  const auto need_with_stacks = [&](std::string_view section, std::string_view what, std::string_view preset,
                                    const auto& sites) {
    if (sites.empty()) return need(section, what, preset);
    if (std::ranges::all_of(sites, [](const auto& site) { return site.method.empty(); })) {
      missing.push_back(
          {section, fmt::format("The {} have no stacks. {}", what, how_to_get_stacks(process, preset))});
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
  if (const std::vector<std::string>& lacking = process.lacking_pdbs; !lacking.empty()) {
    missing.push_back(
        {"lines", fmt::format("No source lines for {}{}: no portable PDB of that build was found. "
                              "`--symbols FOLDER` says where to look.",
                              lacking.front(),
                              lacking.size() == 1 ? "" : fmt::format(" and {} more", lacking.size() - 1))});
  }
  if (process.counters.is_native_aot) return missing;  // it compiles nothing, and loads no assemblies
  if (process.jit.compile.count() == 0) need("jit", "compilation times", "jit");
  if (!process.startup) {
    missing.push_back(
        {"startup", "No start of the process. `record --preset startup -- COMMAND` collects it."});
  } else if (process.startup->libraries == 0) {
    need("startup", "native library loads", "startup");
  }
  return missing;
}

std::vector<Note> find_caveats(const Aggregates& process) {
  std::vector<Note> caveats;
  if (!process.sampled_events.empty()) {
    caveats.push_back(
        {"budget",
         fmt::format("To keep to a budget, some events were recorded only in windows: {}. Figures of "
                     "requests, exceptions, allocations and waits from that time are scaled estimates.",
                     join(process.sampled_events, ", "))});
  }
  if (process.requests.has_guessed_calls) {
    caveats.push_back({"requests",
                       "The app gives its requests no trace ids, as it has no logging provider. So a call is "
                       "given to the first request that ended around it, which may be the wrong one."});
  }
  if (process.allocations.may_be_skewed) {
    caveats.push_back({"allocations",
                       "The total of allocations is right, but the sites' shares may be far off: each tick "
                       "gives 100 KB to one object, and this app mixes small objects with ones of 8 KiB or "
                       "more. On .NET 10 the keyword `allocationsampling` gives true shares."});
  }
  const ExceptionSection& thrown = process.exceptions;
  if (misses_exceptions(process)) {
    const std::string detail = thrown.is_scaled ? "The counts of their types are estimates."
                               : thrown.count == 0
                                   ? "No exception was recorded, so their types and methods are unknown."
                                   : fmt::format("Types and methods are shown only for the {} in the trace.",
                                                 counted(thrown.count, "exception"));
    caveats.push_back({"exceptions", "The number of exceptions is from the runtime's counter. " + detail});
  }
  const auto has_no_stack = [](const ExceptionKind& kind) { return kind.method.empty(); };
  if (all_exceptions(process).total > 0 && std::ranges::all_of(thrown.kinds, has_no_stack))
    caveats.push_back(
        {"exceptions", "Without stacks, an exception is counted again at each await that it passes."});
  if (misses_lock_waits(process)) {
    const uint64_t recorded = process.locks.wait.count();
    const std::string detail =
        process.locks.is_scaled ? "Their times are estimates."
        : recorded == 0         ? "No wait was recorded, so their times and call sites are unknown."
                                : fmt::format("Times and call sites are shown only for the {} in the trace.",
                                              counted(recorded, "wait"));
    caveats.push_back(
        {"locks", fmt::format("The runtime counted {}. {}",
                              counted(process.counters.lock_waits.total, "lock wait"), detail)});
  }
  if (process.locks.has_unmatched_holders) {
    caveats.push_back({"locks",
                       "From .NET 11 a lock's holder is known by its managed thread id. It has a name only "
                       "if the preset thread-pool recorded the thread's start."});
  }
  if (process.losses.cut_stacks > 0) {
    caveats.push_back(
        {"stacks",
         fmt::format("{} reached the limit of {} frames ({} for the kernel's samples). Their root is \"{}\".",
                     counted(process.losses.cut_stacks, "stack"), analysis::runtime_frame_limit,
                     analysis::kernel_frame_limit, analysis::cut_stack_frame)});
  }
  return caveats;
}

}  // namespace ep::report
