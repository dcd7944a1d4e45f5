#include <algorithm>

#include "analysis/aggregates/totals.hpp"
#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/notes.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/standstills.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

bool is_hot(const Distribution& wait, Nanos observed) {
  const bool steady = wait.count() >= 10 && wait.total() >= second && ratio(wait.total(), observed) >= 0.25;
  return steady || wait.total_from(100 * millisecond) >= 10 * second;
}

std::string lock_advice(const Aggregates& process, const std::string& method) {
  return method.empty() ? how_to_get_stacks(process, "contention")
                        : "Move I/O, sleeps and slow work out of the lock, or split it by key.";
}

// Where most snapshots showed the holder, or null.
const ThreadPlace* holders_place(const Aggregates& process, const WaitSite& site) {
  const SnapshotSection& snapshots = process.snapshots;
  const auto seen = std::ranges::find(snapshots.holders, site.method, &HolderSighting::waiting_method);
  return seen == snapshots.holders.end() ? nullptr : &snapshots.places[seen->place];
}

// What the holder did while others waited. CPU samples are many, but miss a holder that is not running.
std::string describe_holding(const Aggregates& process, const WaitSite& site) {
  const ThreadPlace* place = holders_place(process, site);
  const double running = site.contended < second ? 0 : ratio(site.holder_method.amount, site.contended);
  if (place != nullptr && running < (place->awaited == Awaited::nothing ? 0.1 : 0.5))
    return fmt::format(", while the holder was {}{}", describe(place->awaited), in_method(place->method));
  if (site.contended < second || site.holders.empty()) return "";
  if (!site.holder_method.name.empty() && running >= 0.1)
    return ", while the holder was" + in_method(site.holder_method.name);
  const bool was_sampled = process.cpu.observed >= process.locks.observed / 2 && !process.blocked_is_sampled;
  return was_sampled && ratio(site.holder_sampled, site.contended) < 0.05
             ? ", while the holder was not running but asleep, blocked or waiting for I/O"
             : "";
}

std::string describe_waits(const WaitSite& site) {
  std::string text = fmt::format("{} for a lock{}: {}, the longest {}", format_duration(site.wait.total()),
                                 in_method(site.method), counted(site.wait.count(), "wait"),
                                 format_duration(site.wait.max()));
  if (!site.holders.empty()) text += ", held longest by " + site.holders.front().name;
  return text;
}

std::string describe_counter(const CounterTotal& counter) {
  return fmt::format("Threads waited for locks {}, up to {} in one second", counted(counter.total, "time"),
                     grouped(counter.peak_per_second));
}

Finding hot_site(const Aggregates& process, const WaitSite& site) {
  const Nanos observed = process.locks.observed;
  const ThreadPlace* holder = holders_place(process, site);
  const bool is_partial = misses_lock_waits(process) && !process.locks.is_scaled;
  std::string lead =
      is_partial ? fmt::format("{}; lock events cover {} of the trace, and in that time threads",
                               describe_counter(process.counters.lock_waits), format_duration(observed))
                 : "Threads";
  if (process.locks.is_scaled) {
    lead = misses_lock_waits(process)
               ? describe_counter(process.counters.lock_waits) + "; by a sample of the waits, they"
               : "By a sample of the waits, threads";
  }
  const double unseen = is_partial ? std::max(ratio(process.counters.lock_waits.observed, observed), 1.0) : 1;
  return {.kind = "hot_lock",
          .text = fmt::format("{} waited {}{}.", lead, describe_waits(site), describe_holding(process, site)),
          .meaning = fmt::format(
              "On average {} threads were waiting for this lock at once. More cores will not help.",
              rounded(ratio(site.wait.total(), observed))),
          .advice = lock_advice(process, site.method),
          .next = site.method.empty() ? record_next(process, "--preset contention") : stacks_next(process),
          .culprit = as_in_source(site.method),
          .period = around_peak(process.locks.series),
          .stack = site.stack,
          .worst = site.wait.longest(),
          .cost = static_cast<Nanos>(std::min(static_cast<double>(site.wait.total()) * unseen, 1e18)),
          .other_methods = {as_in_source(site.holder_method.name),
                            holder != nullptr ? as_in_source(holder->method) : ""}};
}

Finding counted_waits(const Aggregates& process) {
  constexpr Nanos least_cost_of_one = 20 * microsecond;
  const CounterTotal& counter = process.counters.lock_waits;
  const WaitSite top = process.locks.sites.empty() ? WaitSite{} : process.locks.sites.front();
  const std::string lead = process.locks.is_scaled ? "by a sample of the waits, they waited "
                                                   : "the recorded waits alone add up to ";
  const std::string recorded = top.wait.count() == 0 ? "no wait was recorded" : lead + describe_waits(top);
  return {
      .kind = "hot_lock",
      .text = fmt::format("{}; {}.", describe_counter(counter), recorded),
      .meaning =
          "The count is the runtime's own. Each wait puts a thread to sleep, and more cores will not help.",
      .advice = lock_advice(process, top.method),
      .next = record_next(process, "--preset contention"),
      .culprit = as_in_source(top.method),
      .confidence = top.method.empty() ? Confidence::certain : Confidence::likely,
      .period = {top.wait.count() == 0 ? counter.peak.start : around_peak(process.locks.series).since},
      .stack = top.stack,
      .worst = counter.peak,
      .cost = cost_of(counter.total, static_cast<double>(std::max(top.wait.average(), least_cost_of_one)))};
}

}  // namespace

Findings find_hot_locks(const Aggregates& process) {
  Findings found;
  for (const WaitSite& site : process.locks.sites) {
    if (found.size() < max_of_one_kind && is_hot(site.wait, process.locks.observed))
      found.emplace_back(hot_site(process, site));
  }
  const CounterTotal& counter = process.counters.lock_waits;
  // The counter is used only if waits are missing. If all were recorded, is_hot() has already judged them by
  // their lengths.
  // Windows cut long waits short, so the counter is used for a sampled storm too.
  if (found.empty() && misses_lock_waits(process) && counter.total >= 5000 && counter.peak_per_second >= 1000)
    found.emplace_back(counted_waits(process));
  return found;
}

}  // namespace ep::report
