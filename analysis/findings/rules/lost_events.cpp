#include <algorithm>

#include "analysis/aggregates/totals.hpp"
#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/wording.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

struct Explanation {
  std::string_view cause;
  std::string_view advice;
};

Explanation explain(nettrace::GapReason reason) {
  using enum nettrace::GapReason;
  switch (reason) {
    case throttled:
      return {
          "The app raised more events than the policy's `max_rate`, so the recording paused to spare the "
          "app.",
          "Look at why the app raised so many. The policy needs no change, unless you want more of them and "
          "accept the cost."};
    case runtime_buffer:
      return {"The app raised events faster than they could be taken from its buffer.",
              "Look at why the app raised so many. A larger `buffer` holds a longer burst."};
    case kernel_buffer:
      return {"CPU samples came faster than they could be taken from the kernel.",
              "Give the daemon more CPU, or lower the `frequency`."};
    case session_restart:
      return {"A session was opened again, because it broke or because a policy that shares it changed.",
              "Nothing needs to change, unless the daemon's log shows that it keeps breaking."};
    case undecodable:
      return {"Events were dropped because `redact` could not read them, or past the limit on event types.",
              "Put that provider in a policy of its own."};
    case queue_full:
      return {"The sink was slower than the events came.",
              "Check the sink's disk or receiver. A larger `queue` holds a longer burst."};
    case sink_failed:
      return {"The sink could not write or deliver.", "The daemon's log has the sink's error."};
    case no_room:
      return {"The app was near one of its limits, so tracing was held back in order not to push it over.",
              "The daemon's log names the limit. Find what uses it up, or raise it."};
    case daemon_stalled:
      return {"The daemon did not run for a while, and so did not read.",
              "Check whether the daemon was stopped, frozen or short of CPU. The policy needs no change."};
    case too_large:
      return {"The runtime drops an event of more than 64 KB.",
              "No setting helps: the app has to put less into that event."};
    default:
      return {"The trace does not say why.", "The daemon's log may have more."};
  }
}

std::string describe_loss(const Loss& loss) {
  using enum nettrace::GapReason;
  std::vector<std::string> effects;
  if (loss.off > 0) effects.push_back("was off for " + format_duration(loss.off));
  if (loss.events > 0) effects.push_back("lost " + counted(loss.events, "event"));
  if (effects.empty()) effects.emplace_back("lost events that could not be counted");
  const bool is_flood =
      (loss.reason == throttled || loss.reason == runtime_buffer) && !loss.commonest_event.empty();
  return fmt::format("{} {} ({}{})", loss.policy.empty() ? "the recording" : "the policy " + loss.policy,
                     join(effects, " and "), gap_reason_name(loss.reason),
                     is_flood ? "; its commonest event is " + loss.commonest_event : "");
}

}  // namespace

Findings find_losses(const Aggregates& process) {
  const std::vector<Loss>& causes = process.losses.causes;
  if (causes.empty()) return {};
  std::vector<std::string> parts;
  for (size_t index = 0; index < std::min(causes.size(), max_of_one_kind); ++index)
    parts.push_back(describe_loss(causes[index]));
  if (causes.size() > parts.size()) parts.push_back(counted(causes.size() - parts.size(), "more cause"));
  std::string text = "The trace is incomplete: " + join(parts, "; ");
  if (misses_exceptions(process)) {
    text += fmt::format("; it has {} of the {} that the runtime counted",
                        grouped(process.exceptions.count + process.exceptions.rethrows),
                        counted(process.counters.throws.total, "throw"));
  }
  if (misses_lock_waits(process)) {
    text += fmt::format("; it has {} of the {} that the runtime counted", grouped(process.locks.wait.count()),
                        counted(process.counters.lock_waits.total, "lock wait"));
  }
  const Explanation why = explain(causes.front().reason);
  return {{.kind = "lost_events",
           .text = text + ".",
           .meaning = fmt::format(
               "{} Totals of those events are too low. Rates leave out the time when recording was off.",
               why.cause),
           .advice = std::string(why.advice),
           .next = read_next(process, "info"),
           .period = {std::max(std::ranges::min(causes, {}, &Loss::since).since, process.start)}}};
}

}  // namespace ep::report
