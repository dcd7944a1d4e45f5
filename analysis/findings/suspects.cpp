#include "analysis/findings/suspects.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

namespace ep::report {
namespace {

// Two samples at the default frequency. One could be chance.
constexpr double least_sampled_time = 35 * millisecond;

using SiteFilter = std::function<bool(const SiteTrack&)>;

struct Usage {
  double during = 0;
  double expected = 0;  // at the rate of the past
  double in_regex = 0;
  double heaviest = 0;
  const SiteTrack* heaviest_site = nullptr;
  std::map<std::string_view, double> callers;

  double excess() const { return during < 2.5 * expected ? 0 : during - expected; }
};

bool any_site(const SiteTrack& /*site*/) {
  return true;
}

// An episode, with the factors that make sums over its two parts comparable.
struct Weighing : Episode {
  double of_period = 1;
  double of_past = ratio(period.length(), past.length());
};

// Allocations may have been sampled for only a few seconds. The counter then gives each part's total, and the
// samples give only the shares.
Weighing weigh_allocations(const Aggregates& process, const Episode& episode) {
  const History& history = process.history;
  if (history.allocation_rate.empty()) return {episode};
  const Period all_past{process.start, episode.past.until};
  const auto factor = [&](const Period& counted, const Period& sampled) {
    const double bytes = history.sampled_allocation.sum(sampled);
    return bytes == 0
               ? 0
               : history.allocation_rate.mean(counted) * ratio(episode.period.length(), second) / bytes;
  };
  return {{all_past, episode.period}, factor(episode.period, episode.period), factor(episode.past, all_past)};
}

// With `for_callers`, a method's usage includes that of the app's methods that it calls itself.
std::map<std::string_view, Usage> usage_by_method(const std::vector<SiteTrack>& sites,
                                                  const Weighing& episode, const SiteFilter& counts,
                                                  bool for_callers) {
  std::map<std::string_view, Usage> usages;
  for (const SiteTrack& site : sites) {
    if (site.callee == Callee::jit || !counts(site)) continue;
    const double during = episode.of_period * site.amounts.sum({episode.period.since - site.amounts.step(),
                                                                episode.period.until});
    const auto add_to = [&](Usage& usage) {
      usage.during += during;
      usage.expected += episode.of_past * site.amounts.sum(episode.past);
      if (site.callee == Callee::regex) usage.in_regex += during;
      if (during <= usage.heaviest) return;
      usage.heaviest = during;
      usage.heaviest_site = &site;
    };
    add_to(usages[site.method]);
    if (site.caller.empty() || site.caller == site.method) continue;
    usages[site.method].callers[site.caller] += during;
    if (for_callers) add_to(usages[site.caller]);
  }
  return usages;
}

// Nobody, unless the first has at least `least` and half of all the excess.
Suspect first_among(const std::vector<SiteTrack>& sites, const Weighing& episode, const SiteFilter& counts,
                    double least, bool for_callers = false) {
  const auto usages = usage_by_method(sites, episode, counts, for_callers);
  const auto first =
      std::ranges::max_element(usages, {}, [](const auto& entry) { return entry.second.excess(); });
  if (first == usages.end()) return {};
  double all = 0;
  for (const auto& [method, usage] : usages) all += usage.excess();
  const Usage& usage = first->second;
  if (usage.heaviest_site == nullptr || usage.excess() < std::max(least, for_callers ? 0 : all / 2))
    return {};
  Suspect suspect{.method = std::string(first->first),
                  .type = usage.heaviest_site->type,
                  .stack = usage.heaviest_site->stack,
                  .excess = usage.excess(),
                  .regex_share = usage.in_regex / usage.during};
  for (const auto& [caller, amount] : usage.callers) {
    if (amount >= 0.7 * usage.during) suspect.caller = caller;
  }
  return suspect;
}

Suspect origin_of(Callee callee, const Aggregates& process, const Episode& episode) {
  const auto calls_it = [&](const SiteTrack& site) { return site.callee == callee; };
  // These events are recorded for seconds at a time, so the past has too few to compare with.
  Suspect origin = first_among(process.history.origin_sites, {episode, 1, 0}, calls_it, 1);
  if (origin && callee == Callee::gc_collect) origin.confidence = Confidence::certain;
  return origin;
}

}  // namespace

Suspect cpu_suspect(const Aggregates& process, const Episode& episode, double excess) {
  const std::vector<SiteTrack>& sites = process.history.cpu_sites;
  Suspect suspect = first_among(sites, {episode}, any_site, 0.4 * excess);
  if (!suspect) suspect = first_among(sites, {episode}, any_site, 0.6 * excess, true);
  if (!process.cpu.estimated && suspect.excess >= 0.6 * excess) suspect.confidence = Confidence::certain;
  return suspect;
}

Suspect seen_calling(Callee callee, const Aggregates& process, const Episode& episode) {
  const auto calls_it = [&](const SiteTrack& site) { return site.callee == callee; };
  Suspect seen = first_among(process.history.cpu_sites, {episode}, calls_it, least_sampled_time);
  seen.caller.clear();  // so few samples say little about it
  // Any call of GC.Collect forces a collection, whereas most callers of an allocator or a timer do no harm.
  if (callee == Callee::gc_collect) seen.confidence = Confidence::certain;
  return seen;
}

Suspect caller_of(Callee callee, const Aggregates& process, const Episode& episode) {
  Suspect seen = origin_of(callee, process, episode);
  if (!seen && callee == Callee::timer) seen = origin_of(Callee::timeout, process, episode);
  if (!seen) seen = seen_calling(callee, process, episode);
  if (seen || episode.past.length() < 3 * second) return seen;
  seen = first_among(process.history.cpu_sites, {episode}, any_site, 2 * least_sampled_time);
  seen.caller.clear();
  return seen;
}

Suspect allocation_suspect(const Aggregates& process, const Episode& episode, bool only_large) {
  const auto counts = [&](const SiteTrack& site) {
    return !only_large || site.callee == Callee::large_allocator;
  };
  Suspect suspect =
      first_among(process.history.allocation_sites, weigh_allocations(process, episode), counts, 1);
  if (suspect) {
    suspect.confidence = Confidence::certain;
    return suspect;
  }
  suspect = caller_of(Callee::allocator, process, episode);
  // A sample inside the allocator lacks the frame of a small or inlined method that called it.
  const auto is_called = [&](const SiteTrack& site) {
    return site.caller == suspect.method && site.method != suspect.method;
  };
  if (suspect)
    suspect.inner = first_among(process.history.cpu_sites, {episode}, is_called, least_sampled_time).method;
  return suspect;
}

Suspect leak_suspect(const Aggregates& process, const Growth& growth) {
  const Weighing weighing = weigh_allocations(process, growth);
  if (weighing.of_period == 0) return allocation_suspect(process, growth);
  // A method that allocates far more than stays is suspect only if it did not do so before.
  const bool knows_past = growth.follows_calm && weighing.of_past > 0;
  const auto fits = [&](const SiteTrack& site) {
    return knows_past || weighing.of_period * site.amounts.sum(growth.period) <= 4 * growth.amount();
  };
  const Suspect suspect = first_among(process.history.allocation_sites, weighing, fits, growth.amount() / 4);
  return suspect ? suspect : caller_of(Callee::allocator, process, growth);
}

Suspect descriptor_suspect(const Aggregates& process, const Episode& episode) {
  const auto holds_one = [](const SiteTrack& site) {
    const auto opens = [](const std::string& frame) { return managed_callee(frame) == Callee::descriptor; };
    return site.type.starts_with("System.Net.Sockets.") ||
           site.type.starts_with("Microsoft.Win32.SafeHandles.") ||
           site.type.find("FileStream") != std::string::npos || std::ranges::any_of(site.stack.frames, opens);
  };
  Suspect suspect =
      first_among(process.history.allocation_sites, weigh_allocations(process, episode), holds_one, 1);
  suspect.type.clear();
  if (!suspect) suspect = seen_calling(Callee::descriptor, process, episode);
  if (suspect) return suspect;
  // Opening takes so little CPU that a few new samples elsewhere are more likely chance.
  suspect = caller_of(Callee::descriptor, process, episode);
  return suspect.excess >= 6 * least_sampled_time ? suspect : Suspect();
}

std::string describe(const Suspect& suspect) {
  std::string text = suspect.method;
  if (!suspect.type.empty()) return fmt::format("{} (as {})", text, type_display(suspect.type));
  if (!suspect.inner.empty()) return fmt::format("{} or in {}, which it calls", text, suspect.inner);
  return suspect.caller.empty() ? text : fmt::format("{} (called from {})", text, suspect.caller);
}

Finding blame(Finding finding, const Suspect& suspect, std::string_view link, std::string_view unknown) {
  if (!suspect) {
    finding.text += fmt::format("; {}.", unknown);
    return finding;
  }
  if (suspect.confidence == Confidence::likely) finding.confidence = Confidence::likely;
  finding.text += fmt::format(", {}{} {}.", finding.confidence == Confidence::likely ? "most likely " : "",
                              link, describe(suspect));
  finding.culprit = suspect.method;
  finding.stack = suspect.stack;
  return finding;
}

}  // namespace ep::report
