#include "analysis/findings/causes.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace ep::report {
namespace {

// Lists of kinds, separated by spaces.
struct Causality {
  std::string_view kind;
  std::string_view as_effect;
  std::string_view explains;
  std::string_view explains_in_its_methods;  // if the effect has no culprit, or one that the cause names
};

// A kind explains only those below it.
// clang-format off
constexpr auto causalities = std::to_array<Causality>({
    {"deadlock", "", "thread_pool_starvation thread_leak timer_leak descriptor_leak memory_growth hang error_burst", "hot_lock blocked_finalizer"},
    {"blocked_finalizer", "a blocked finalizer", "memory_growth hang", "hot_lock thread_leak"},
    {"forced_gc", "", "long_gc_pause slow_suspension", "cpu_spike spinning_thread"},
    {"hot_lock", "long waits for locks", "thread_leak", "thread_pool_starvation cpu_spike spinning_thread hang"},
    {"exception_storm", "", "", "error_burst allocation_storm top_allocator cpu_spike spinning_thread"},
    {"runaway_regex", "", "cpu_throttling", "allocation_storm top_allocator thread_pool_starvation"},
    {"assembly_leak", "", "descriptor_leak memory_growth", "cpu_spike spinning_thread"},
    {"thread_leak", "a growing number of threads", "memory_growth", "cpu_spike hang"},
    {"large_object_churn", "", "long_gc_pause", "allocation_storm top_allocator cpu_spike spinning_thread"},
    {"allocation_storm", "an allocation storm", "long_gc_pause", "top_allocator cpu_spike spinning_thread"},
    {"spinning_thread", "a thread that runs all the time", "cpu_throttling", "thread_pool_starvation"},
    {"cpu_spike", "a CPU spike", "cpu_throttling", "thread_pool_starvation"},
    {"cpu_throttling", "CPU throttling", "long_gc_pause slow_suspension jit_outlier", "thread_pool_starvation"},
    {"thread_pool_starvation", "thread-pool starvation", "slow_dependency error_burst timer_leak", "descriptor_leak memory_growth hang"},
    {"hang", "", "timer_leak descriptor_leak memory_growth error_burst", ""},
    {"descriptor_leak", "a growing number of open descriptors", "error_burst", "memory_growth"},
    {"timer_leak", "a growing number of timers", "", "memory_growth"},
    {"memory_growth", "growing memory", "long_gc_pause", "top_allocator"},
    {"top_allocator", "heavy allocation", "", ""},
    {"long_gc_pause", "long GC pauses", "", ""},
    {"slow_suspension", "slow suspensions", "", ""},
    {"jit_outlier", "slow compilations", "", ""},
    {"connection_pool", "", "", "error_burst slow_dependency slow_route"},
    {"n_plus_one", "", "", "slow_dependency slow_route"},
    {"error_burst", "failed requests", "", ""},
    {"slow_dependency", "slow calls", "", ""},
    {"slow_route", "slow requests", "", ""},
});
// clang-format on

// Trouble in the process explains a route that got slow for no certain reason, except for these kinds.
constexpr std::string_view kinds_that_slow_no_route =
    "assembly_leak thread_leak timer_leak descriptor_leak top_allocator jit_outlier "
    "n_plus_one error_burst slow_dependency slow_route";

const Causality* causality_of(const Finding& finding) {
  return std::ranges::find(causalities, finding.kind, &Causality::kind);
}

bool explains(const Finding& cause, const Finding& effect) {
  constexpr Nanos slack = 10 * second;  // the start of a slow growth is not sharp
  const Causality* causality = causality_of(cause);
  if (causality == causalities.end() || cause.period.since - slack > effect.period.since ||
      effect.period.since - slack > cause.period.until)
    return false;
  const bool is_unexplained = effect.kind == "slow_route" ||
                              (effect.kind == "slow_dependency" && effect.confidence == Confidence::likely);
  if (is_unexplained && std::ranges::count(split(kinds_that_slow_no_route, ' '), cause.kind) == 0)
    return true;
  const auto is_among = [&](std::string_view kinds) {
    return std::ranges::count(split(kinds, ' '), effect.kind) > 0;
  };
  const bool shares_method = effect.culprit.empty() || effect.culprit == cause.culprit ||
                             std::ranges::count(cause.other_methods, effect.culprit) > 0;
  return is_among(causality->explains) || (shares_method && is_among(causality->explains_in_its_methods));
}

void mention_consequences(Finding& finding) {
  std::vector<std::string> effects;
  for (const Consequence& consequence : finding.consequences) {
    std::string effect(std::ranges::find(causalities, consequence.kind, &Causality::kind)->as_effect);
    effect += consequence.detail;
    if (!effect.empty() && std::ranges::count(effects, effect) == 0) effects.push_back(effect);
  }
  if (effects.empty()) return;
  finding.text.insert(finding.text.size() - 1, "; this led to " + join(effects, " and "));
}

}  // namespace

Findings with_effects_under_causes(Findings findings) {
  std::ranges::stable_sort(findings, {}, causality_of);
  Findings causes;
  std::vector<size_t> places;  // of each finding, or of its first cause, in `causes`
  places.reserve(findings.size());
  for (auto effect = findings.begin(); effect != findings.end(); ++effect) {
    const auto cause = std::find_if(findings.begin(), effect,
                                    [&](const Finding& other) { return explains(other, *effect); });
    if (cause == effect) {
      places.push_back(causes.size());
      causes.push_back(*effect);
      continue;
    }
    places.push_back(places[static_cast<size_t>(cause - findings.begin())]);
    Finding& root = causes[places.back()];
    root.consequences.push_back({effect->kind, effect->text, effect->detail_as_effect});
    accumulate(root.cost, effect->cost);
  }
  std::ranges::for_each(causes, mention_consequences);
  return causes;
}

}  // namespace ep::report
