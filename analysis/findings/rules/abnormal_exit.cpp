// An end without the runtime's shutdown. The evidence is a crash report, or else the exit status and the last
// exception that reached the trace.
#include <algorithm>
#include <csignal>

#include "analysis/findings/crash_stack.hpp"
#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

using analysis::CrashReport;

constexpr Nanos just_before_exit = 2 * second;
constexpr std::string_view out_of_memory = "System.OutOfMemoryException";

std::string signal_name(uint32_t signal) {
  switch (signal) {
    case SIGSEGV:
      return "SIGSEGV";
    case SIGABRT:
      return "SIGABRT";
    case SIGKILL:
      return "SIGKILL";
    case SIGBUS:
      return "SIGBUS";
    case SIGILL:
      return "SIGILL";
    case SIGFPE:
      return "SIGFPE";
    default:
      return fmt::format("signal {}", signal);
  }
}

const LastException* last_exception_within(const Aggregates& process, Timestamp end, Nanos length) {
  const std::optional<LastException>& last = process.exceptions.last;
  return last && end - last->time <= length ? &*last : nullptr;
}

void blame_exception(Finding& finding, const ExceptionKind& thrown) {
  finding.culprit = as_in_source(thrown.method);
  finding.stack = thrown.stack;
  finding.advice = fmt::format("Fix the cause (\"{}\"). {}", thrown.message, finding.advice);
}

// The report has the stack of the last throw. After an await, only the exception's event has the first one.
void tell_of_unhandled(Finding& finding, const Aggregates& process, const std::string& type,
                       const CrashStack& stack) {
  constexpr Nanos time_to_write_report = 15 * second;
  const LastException* last = last_exception_within(process, finding.period.since, time_to_write_report);
  finding.text += "an unhandled " + type_display(type);
  if (last != nullptr && last->kind.type == type && !last->kind.method.empty() &&
      (stack.is_rethrow || stack.method.empty())) {
    blame_exception(finding, last->kind);
    finding.text += ", first thrown in " + finding.culprit;
  } else if (stack.method.empty()) {
    finding.text += stack.is_rethrow ? " from an async method, whose first throw was not recorded"
                                     : ", thrown outside the app's own methods";
  } else {
    finding.text += fmt::format(", {} in {}", stack.is_rethrow ? "thrown again" : "thrown", stack.method);
  }
}

void tell_of_fail_fast(Finding& finding, const Aggregates& process, const CrashStack& stack) {
  finding.text += "Environment.FailFast (System.ExecutionEngineException)";
  if (!stack.method.empty()) finding.text += ", called by " + stack.method;
  if (const LastException* last = last_exception_within(process, finding.period.since, just_before_exit))
    finding.text +=
        fmt::format(", after {} was thrown{}", type_display(last->kind.type), in_method(last->kind.method));
}

void tell_of_signal(Finding& finding, uint32_t signal, const CrashStack& stack) {
  finding.text += fmt::format("{} in native code", signal == 0 ? "a signal" : signal_name(signal));
  if (!stack.native_code.empty()) finding.text += fmt::format(" ({})", stack.native_code);
  finding.advice = "Check the arguments and the lifetimes of what is passed to native code.";
  if (stack.method.empty()) {
    finding.text += ", on a thread that ran none of the app's own methods";
  } else if (!stack.has_unnamed_callee) {
    finding.text += ", called by " + stack.method;
    // From .NET 11 the innermost method can be the mere declaration of the native function.
    if (!stack.caller.empty()) finding.text += fmt::format(" (called from {})", stack.caller);
  } else {
    finding.text += fmt::format(", called by {} or by a method that it calls", stack.method);
    finding.confidence = Confidence::likely;
  }
}

Finding from_crash_report(Finding finding, const Aggregates& process, const analysis::Exit& exit) {
  const CrashStack stack = read_crash_stack(exit.frames, process.own_code);
  const std::string& type = exit.exception_type;
  finding.text += ": it crashed with ";
  finding.meaning =
      fmt::format("The runtime's crash report, {}, has every thread's stack.", exit.report_note);
  finding.advice = "The app's standard error has the whole message.";
  finding.culprit = stack.method;
  finding.stack = {stack.frames, {}};
  if (type == "System.StackOverflowException") {
    finding.text += fmt::format("a stack overflow ({}){}", type, in_method(stack.method));
    finding.advice = "Give the recursion an end, or a limit on its depth.";
  } else if (type == "System.ExecutionEngineException" || stack.calls_fail_fast) {
    tell_of_fail_fast(finding, process, stack);
  } else if (!type.empty()) {
    tell_of_unhandled(finding, process, type, stack);
  } else {
    tell_of_signal(finding, exit.signal, stack);
  }
  finding.text += ".";
  if (type != out_of_memory || !heap_growth(process)) finding.cost = never;
  return finding;
}

std::string advice_without_report(const analysis::Exit& exit) {
  if (exit.report == CrashReport::unreadable)
    return fmt::format("Its crash report was missed: {}.", exit.report_note);
  if (exit.report == CrashReport::absent || exit.signal == SIGKILL)
    return "Look at its exit status, at what supervises it, and in the kernel's log for an OOM kill.";
  return fmt::format(
      "Read its standard error. To have the next crash's exception and method named, start it with {}.",
      analysis::crash_report_variables);
}

// Empty if neither the exit status nor the lack of a report tells anything.
std::string manner_of_exit(const analysis::Exit& exit) {
  if (exit.signal == SIGABRT)
    return "by SIGABRT, as after an unhandled exception, FailFast or a stack overflow";
  if (exit.signal != 0) return "by " + signal_name(exit.signal);
  if (exit.code >= 0) return fmt::format("with exit status {}", exit.code);
  return exit.report == CrashReport::absent ? "by a kill, as it wrote no crash report" : "";
}

// Without the app's /proc, only its collections tell how full its container was.
std::string hint_of_oom_kill(const Aggregates& process, const analysis::Exit& exit, Timestamp end) {
  const double load = process.history.memory_load.highest({end - 10 * second});
  if (load < 90 || exit.signal != 0 || exit.code >= 0) return "";
  return fmt::format("; memory was {:.0f}% full, which suggests an OOM kill", load);
}

Finding without_crash_report(Finding finding, const Aggregates& process, const analysis::Exit& exit) {
  constexpr uint64_t routine = 4;  // throws in one method
  const Timestamp end = finding.period.since;
  const std::string manner = manner_of_exit(exit);
  finding.meaning =
      "Its last 100 ms of events are lost, and after a crash usually the fatal exception with them.";
  if (manner.empty()) finding.meaning += " From .NET 10, an unhandled SIGTERM looks the same.";
  finding.advice = advice_without_report(exit);
  const bool was_killed = exit.signal == SIGKILL || (exit.signal == 0 && exit.report == CrashReport::absent);
  const LastException* last = last_exception_within(process, end, just_before_exit);
  if (was_killed || last == nullptr) {
    finding.text += fmt::format(", {}{}{}.", manner.empty() ? "by a crash or a kill" : manner,
                                was_killed ? "" : "; no exception was recorded just before",
                                hint_of_oom_kill(process, exit, end));
    return finding;
  }
  const ExceptionKind& thrown = last->kind;
  if (!manner.empty()) finding.text += ", " + manner;
  finding.text +=
      fmt::format(", {} after {} was thrown{}", format_duration(std::max<Nanos>(end - last->time, 0)),
                  type_display(thrown.type), in_method(thrown.method));
  if (thrown.count >= routine) {
    finding.text += fmt::format(", which it had survived {} before.", counted(thrown.count - 1, "time"));
    return finding;
  }
  finding.text += ".";
  blame_exception(finding, thrown);
  finding.confidence = Confidence::likely;
  if (thrown.type != out_of_memory) finding.cost = never;
  return finding;
}

}  // namespace

Findings find_abnormal_exit(const Aggregates& process) {
  const analysis::Exit exit = process.exit.value_or(analysis::Exit());
  if (!process.vanished_at || exit.was_asked_for() || was_oom_killed(process)) return {};
  const Timestamp end = *process.vanished_at;
  // It costs nothing unless it has a cause of its own, so that what went wrong before it comes first.
  Finding finding{
      .kind = "abnormal_exit",
      .text = fmt::format("The process ended abnormally after {} of this trace",
                          format_duration(end - process.start)),
      .next = read_next(process, "convert", "--to jsonl " + since_option(process, end - just_before_exit)),
      .period = {end}};
  if (exit.report == CrashReport::found) return {from_crash_report(std::move(finding), process, exit)};
  return {without_crash_report(std::move(finding), process, exit)};
}

}  // namespace ep::report
