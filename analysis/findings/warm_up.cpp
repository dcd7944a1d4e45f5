#include "analysis/findings/warm_up.hpp"

#include <algorithm>

namespace ep::report {
namespace {

bool is_warm_up(const Aggregates& process, const Finding& finding) {
  constexpr uint64_t methods_of_a_cold_app = 1000;
  constexpr double least_compiling_share = 0.4;
  if (finding.kind != "hot_lock" && finding.kind != "thread_pool_starvation") return false;
  const Period period{finding.period.since, std::min(finding.period.until, process.end)};
  const double compiling = process.jit.series.sum(period) * millisecond;
  const bool is_over = process.end - period.until >= 5 * second;
  return process.jit.compile.count() >= methods_of_a_cold_app &&
         period.length() <= (is_over ? 30 : 10) * second &&
         compiling >= least_compiling_share * static_cast<double>(period.length());
}

}  // namespace

std::vector<Note> set_aside_warm_up(const Aggregates& process, Findings& findings) {
  std::vector<Note> notes;
  std::erase_if(findings, [&](const Finding& finding) {
    if (!is_warm_up(process, finding)) return false;
    notes.push_back(
        {"jit", "This was taken for warm-up, as the app was busy compiling its code: " + finding.text});
    return true;
  });
  return notes;
}

}  // namespace ep::report
