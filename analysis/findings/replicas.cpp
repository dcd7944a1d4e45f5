#include "analysis/findings/replicas.hpp"

#include <algorithm>

#include "analysis/aggregates/totals.hpp"
#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

using Figure = std::optional<double>;

constexpr Nanos shortest_compared_run = 10 * second;
constexpr size_t fewest_other_replicas = 2;
constexpr size_t nearest_replicas = 100;  // on each side in time
constexpr double odd_factor = 2.5;
constexpr uint64_t fewest_compared_requests = 20;

// The method with the most of a measure, and its amount in the measure's unit.
struct ChiefSite {
  std::string method;
  CallStack stack;
  double amount = 0;
};

ChiefSite busiest_method(const Aggregates& process) {
  std::map<std::string_view, double> times;
  for (const SiteTrack& site : process.history.cpu_sites) times[site.method] += site.amounts.sum();
  const auto rank = [&](const SiteTrack& site) {
    return std::pair(times.at(site.method), site.amounts.sum());
  };
  const auto top = std::ranges::max_element(process.history.cpu_sites, {}, rank);
  if (top == process.history.cpu_sites.end() || process.cpu.observed == 0) return {};
  return {top->method, top->stack, times.at(top->method) / static_cast<double>(process.cpu.observed)};
}

ChiefSite chief_allocator(const Aggregates& process) {
  if (process.allocations.sites.empty()) return {};
  const AllocationSite& site = process.allocations.sites.front();
  return {as_in_source(site.method), site.stack,
          ratio(site.bytes, process.allocations.observed) * second / mebibyte};
}

ChiefSite chief_lock(const Aggregates& process) {
  if (process.locks.sites.empty()) return {};
  const WaitSite& site = process.locks.sites.front();
  return {as_in_source(site.method), site.stack, 1000 * ratio(site.wait.total(), process.locks.observed)};
}

ChiefSite chief_thrower(const Aggregates& process) {
  if (process.exceptions.kinds.empty()) return {};
  const ExceptionKind& kind = process.exceptions.kinds.front();
  return {as_in_source(kind.method), kind.stack, per_second(kind.count, process.exceptions.observed)};
}

Figure allocation_figure(const Aggregates& process) {
  if (!process.history.allocation_rate.empty()) return process.history.allocation_rate.mean() / mebibyte;
  if (process.allocations.bytes == 0) return {};
  return ratio(process.allocations.bytes, process.allocations.observed) * second / mebibyte;
}

Figure lock_figure(const Aggregates& process) {
  const bool had_none = process.counters.lock_waits.observed > 0 && !misses_lock_waits(process);
  if (process.locks.wait.count() == 0 && !had_none) return {};
  return 1000 * ratio(process.locks.wait.total(), process.locks.observed);
}

Figure exception_figure(const Aggregates& process) {
  if (process.exceptions.count == 0 && process.counters.throws.observed == 0) return {};
  const CounterTotal all = all_exceptions(process);
  return all.total == 0 ? 0 : per_second(all.total, all.observed);
}

Distribution all_requests(const Aggregates& process) {
  Distribution all;
  for (const Route& route : process.requests.routes) all.merge(route.duration);
  return all;
}

Figure failure_figure(const Aggregates& process) {
  const uint64_t requests = all_requests(process).count();
  if (requests < fewest_compared_requests) return {};
  double errors = 0;
  for (const Route& route : process.requests.routes) errors += static_cast<double>(route.errors);
  return 100 * errors / static_cast<double>(requests);
}

struct ReplicaMeasure {
  std::string_view key;
  std::string_view label;
  std::string_view unit;
  double floor;  // a smaller difference is never odd
  Figure (*read)(const Aggregates&);
  ChiefSite (*chief_site)(const Aggregates&) = nullptr;
  bool low_is_odd = false;
};

// clang-format off
constexpr std::array<ReplicaMeasure, replica_measure_count> replica_measures{{
    {"cpu", "CPU use", "cores", 0.25, [](const Aggregates& p) {
       return p.cpu.samples == 0 ? Figure{} : ratio(p.cpu.profile.total, p.cpu.observed); }, busiest_method},
    {"working_set", "working set", "MiB", 200, [](const Aggregates& p) {
       return p.history.working_set.empty() ? Figure{} : p.history.working_set.mean() / mebibyte; }},
    {"allocation", "allocation", "MiB/s", 50, allocation_figure, chief_allocator},
    {"gc_paused", "time paused for GC", "ms/s", 50, [](const Aggregates& p) {
       return p.gc.collections == 0 ? Figure{} : 1000 * ratio(p.gc.pause.total(), p.gc.observed); }},
    {"lock_waiting", "time waiting for locks", "ms/s", 100, lock_figure, chief_lock},
    {"exceptions", "rate of exceptions", "a second", 20, exception_figure, chief_thrower},
    {"requests", "rate of requests", "a second", 10, [](const Aggregates& p) {
       return p.requests.routes.empty() ? Figure{} : per_second(all_requests(p).count(), p.requests.observed); },
     nullptr, true},
    {"request_p50", "median request", "ms", 50, [](const Aggregates& p) {
       const Distribution all = all_requests(p);
       return all.count() < fewest_compared_requests ? Figure{} : ratio(all.percentile(50), millisecond); }},
    {"failed_requests", "share of failed requests", "percent", 5, failure_figure},
}};
// clang-format on

// One that has just started is not compared with those that have long been warm.
bool ran_together(const Replica& one, const Replica& other) {
  const auto length = [](const analysis::TimeRange& span) {
    return static_cast<double>(span.until) - static_cast<double>(span.since);
  };
  const double shared =
      length({std::max(one.span.since, other.span.since), std::min(one.span.until, other.span.until)});
  return shared >= shortest_compared_run && 2 * shared >= std::max(length(one.span), length(other.span));
}

double middle_of(const std::vector<double>& sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

// In floors, or 0 if it is not odd. A fifth of the others may lie as far out, so that two odd ones do not
// hide each other.
double distance_from(const std::vector<double>& sorted, double value, const ReplicaMeasure& measure) {
  const size_t outer = sorted.size() / 5;
  const double high = sorted[sorted.size() - 1 - outer];
  const double low = sorted[outer];
  double distance = 0;
  if (value >= odd_factor * high) distance = value - high;
  if (measure.low_is_odd && value * odd_factor <= low) distance = low - value;
  return distance >= measure.floor ? distance / measure.floor : 0;
}

}  // namespace

Replica::Replica(const Aggregates& process)
    : span{process.start + process.utc_offset, process.end + process.utc_offset} {
  for (size_t measure = 0; measure < readings.size(); ++measure) {
    if (const Figure figure = replica_measures.at(measure).read(process))
      readings.at(measure) = static_cast<float>(*figure);
  }
}

std::optional<Oddity> find_oddity(std::span<const Replica> replicas, size_t index) {
  const Replica& one = replicas[index];
  std::vector<const Replica*> others;
  const size_t end = std::min(replicas.size(), index + nearest_replicas + 1);
  for (size_t other = index - std::min(index, nearest_replicas); other < end; ++other) {
    if (other != index && ran_together(one, replicas[other])) others.push_back(&replicas[other]);
  }
  std::optional<Oddity> oddest;
  double furthest = 0;
  for (size_t measure = 0; measure < replica_measure_count; ++measure) {
    std::vector<double> values;
    for (const Replica* other : others) {
      if (const auto value = other->readings.at(measure)) values.push_back(*value);
    }
    const auto value = one.readings.at(measure);
    if (!value || values.size() < fewest_other_replicas) continue;
    std::ranges::sort(values);
    const double distance = distance_from(values, *value, replica_measures.at(measure));
    if (distance <= furthest) continue;
    furthest = distance;
    oddest = Oddity{measure, *value, middle_of(values), values.size()};
  }
  return oddest;
}

std::vector<MeasureRange> ranges_of(std::span<const Replica> replicas) {
  std::vector<MeasureRange> ranges;
  for (size_t index = 0; index < replica_measure_count; ++index) {
    std::vector<double> values;
    for (const Replica& replica : replicas) {
      if (const auto value = replica.readings.at(index)) values.push_back(*value);
    }
    if (values.empty()) continue;
    std::ranges::sort(values);
    const ReplicaMeasure& measure = replica_measures.at(index);
    ranges.push_back({measure.key, measure.label, measure.unit, values.size(), values.front(),
                      middle_of(values), values.back()});
  }
  return ranges;
}

std::string describe(const Oddity& oddity) {
  const ReplicaMeasure& measure = replica_measures.at(oddity.measure);
  return fmt::format("This replica's {} was {} {}, against {} in the {} others", measure.label,
                     rounded(oddity.value), measure.unit, rounded(oddity.usual), oddity.others);
}

Finding odd_replica(const Aggregates& process, const Oddity& oddity) {
  Finding finding{
      .kind = odd_replica_kind,
      .text = describe(oddity),
      .meaning =
          "Replicas run the same code, so this one has other traffic, other settings, another host or a "
          "state of its own.",
      .advice =
          "See whether the load balancer, a partition or a role gives it other work. If not, keep its "
          "traces and restart it.",
      .next = stacks_next(process),
      .confidence = Confidence::likely,
      .period = {process.start, process.end}};
  const ReplicaMeasure& measure = replica_measures.at(oddity.measure);
  ChiefSite site = measure.chief_site == nullptr ? ChiefSite() : measure.chief_site(process);
  // Even if the others spent all of theirs in that method, it has half of the difference.
  if (!site.method.empty() && site.amount - oddity.usual >= (oddity.value - oddity.usual) / 2) {
    finding.text += ", mostly in " + site.method;
    finding.culprit = std::move(site.method);
    finding.stack = std::move(site.stack);
  }
  finding.text += ".";
  return finding;
}

}  // namespace ep::report
