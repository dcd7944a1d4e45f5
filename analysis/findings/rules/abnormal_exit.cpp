#include <algorithm>

#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {

Findings find_abnormal_exit(const Aggregates& process) {
  constexpr Nanos just_before = 2 * second;
  constexpr uint64_t routine = 4;  // throws in one method
  if (!process.vanished_at) return {};
  const Timestamp end = *process.vanished_at;
  // It costs nothing unless it has a cause of its own, so that what went wrong before it comes first.
  Finding finding{
      .kind = "abnormal_exit",
      .text = fmt::format("The process ended abnormally after {} of this trace",
                          format_duration(end - process.start)),
      .meaning =
          "It crashed or was killed; from .NET 10, an unhandled SIGTERM looks the same. Its last 100 ms of "
          "events are lost, and usually a fatal exception with them.",
      .advice = "Read its standard error and its exit status, and look in the kernel's log for an OOM kill.",
      .next = read_next(process, "convert", "--to jsonl " + since_option(process, end - just_before)),
      .period = {end}};
  const std::optional<LastException>& last = process.exceptions.last;
  if (!last || end - last->time > just_before) {
    finding.text += ", by a crash or a kill; no exception was recorded just before.";
    return {finding};
  }
  const ExceptionKind& thrown = last->kind;
  finding.text +=
      fmt::format(", {} after {} was thrown{}", format_duration(std::max<Nanos>(end - last->time, 0)),
                  thrown.type, in_method(thrown.method));
  if (thrown.count >= routine) {
    finding.text += fmt::format(", which it had survived {} before.", counted(thrown.count - 1, "time"));
    return {finding};
  }
  finding.text += ".";
  finding.advice = fmt::format("Fix the cause (\"{}\"). The app's standard error has the fatal exception.",
                               thrown.message);
  finding.culprit = as_in_source(thrown.method);
  finding.confidence = Confidence::likely;
  finding.stack = thrown.stack;
  if (thrown.type != "System.OutOfMemoryException") finding.cost = never;
  return {finding};
}

}  // namespace ep::report
