#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

std::string describe_oom_kill(const analysis::Exit& exit) {
  const std::string used = size_of(static_cast<double>(exit.memory_used));
  const std::string start = fmt::format("The process was {}killed for lack of memory (OOM)",
                                        exit.oom_kill == analysis::OomKill::likely ? "probably " : "");
  if (exit.memory_limit == 0)
    return fmt::format("{} on the machine, when it was last seen using {}", start, used);
  return fmt::format("{} at its container's limit of {}, of which {} was last seen in use", start,
                     size_of(static_cast<double>(exit.memory_limit)), used);
}

// What grew, and the method behind it.
struct MemoryTaker {
  std::string_view name;
  Growth growth;
  Suspect suspect;
};

// A growth that ends in a kill is no warm-up. One that is too short for a trend is taken from the cgroup.
std::optional<MemoryTaker> find_memory_taker(const Aggregates& process) {
  const auto heap = heap_growth(process);
  const auto native = native_growth(process);
  if (heap && (!native || heap->rate() >= native->rate()))
    return MemoryTaker{"the managed heap", *heap, leak_suspect(process, *heap)};
  if (native) {
    // The counters are held back near the limit, but the samples go on.
    const Episode until_killed{native->past, {native->period.since, process.end}};
    return MemoryTaker{"native memory", *native, caller_of(Callee::native_allocator, process, until_killed)};
  }

  const std::vector<Track::Point>& points = process.history.system.memory.points();
  if (points.empty()) return std::nullopt;
  const double least_rate = static_cast<double>(process.history.system.memory_limit) / 100;
  size_t first = points.size() - 1;
  while (first > 0 && points[first].value - points[first - 1].value >=
                          least_rate * ratio(points[first].time - points[first - 1].time, second))
    --first;
  if (first + 1 == points.size()) return std::nullopt;
  const Growth growth{with_past({points[first].time, points.back().time}, process.start), points[first].value,
                      points.back().value};
  return MemoryTaker{"its memory", growth, caller_of(Callee::native_allocator, process, growth)};
}

}  // namespace

Findings find_oom_kill(const Aggregates& process) {
  if (!process.exit || !was_oom_killed(process)) return {};
  const bool is_counted = process.exit->oom_kill == analysis::OomKill::counted;
  Finding finding{
      .kind = "oom_kill",
      .text = describe_oom_kill(*process.exit),
      .meaning = is_counted ? "The kernel killed it, and its cgroup counted the kill."
                            : "It vanished when its cgroup was nearly full, and the cgroup went with it.",
      .advice = "Stop the growth, or raise the limit. The GC does not know of native memory.",
      .next = read_next(process, "convert", "--to jsonl " + since_option(process, process.end - 10 * second)),
      .confidence = is_counted ? Confidence::certain : Confidence::likely,
      .period = {process.vanished_at.value_or(process.end)},
      .cost = never};
  const std::optional<MemoryTaker> taker = find_memory_taker(process);
  if (!taker) {
    finding.text += "; the trace shows no steady growth before that.";
    return {finding};
  }
  finding.period.since = taker->growth.period.since;
  finding.text += fmt::format(", after {} grew by {} a second for {}", taker->name,
                              size_of(taker->growth.rate()), format_duration(taker->growth.period.length()));
  return {blame(std::move(finding), taker->suspect, "allocated in",
                "the trace does not show which method allocated it")};
}

}  // namespace ep::report
