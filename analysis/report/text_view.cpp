#include <algorithm>
#include <span>

#include "analysis/aggregates/totals.hpp"
#include "analysis/findings/culprit_line.hpp"
#include "analysis/findings/nearby_logs.hpp"
#include "analysis/findings/standstills.hpp"
#include "analysis/findings/wording.hpp"
#include "analysis/report/heap_view.hpp"
#include "analysis/report/speller.hpp"
#include "analysis/report/views.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

constexpr size_t text_width = 110;

template <typename T>
std::span<const T> top(const std::vector<T>& items, size_t count = 5) {
  return {items.data(), std::min(items.size(), count)};
}

std::string time_or_dash(Nanos length) {
  return length == 0 ? "-" : format_duration(length);
}

// Replicas in containers often have the same pid.
std::string describe_instance(const std::string& instance) {
  return instance.empty() ? "" : ", instance " + instance;
}

std::string describe_log(const LogLine& line) {
  return fmt::format("{} {}: {}", analysis::log_level_names.at(line.level), line.category, line.message);
}

// Where a call lies within its request.
std::string waterfall_bar(const Interval& call, const Interval& request) {
  constexpr double width = 30;
  const auto column = [&](Timestamp time) {
    return static_cast<size_t>(
        std::clamp(width * ratio(time - request.start, request.length), 0.0, width - 1));
  };
  const size_t first = column(call.start);
  return fmt::format(
      "|{:<30}|", std::string(first, ' ') + std::string(column(call.start + call.length) - first + 1, '#'));
}

// Names come last on each row, so that a long one does not push the figures out of line.
class TextView {
 public:
  Status report(const Report& report, const WriteText& write) {
    spell_ = Speller(report.has_raw_names);
    if (report.baseline) baseline(*report.baseline);
    const std::vector<Service>& services = report.fleet.services();
    for (const Service& one : services) service(one, report.is_brief);
    for (size_t rank = 0; rank < report.fleet.size(); ++rank) {
      const auto one = report.fleet.report(rank);
      if (!one) return one.error();
      process(**one, report.is_brief, std::ranges::count(services, (*one)->name, &Service::name) > 0);
      if (!write(std::exchange(out_, {}))) break;
      has_written_ = true;
    }
    return {};
  }

  std::string heap_alone(const ProcessReport& one) {
    line("{} (pid {}), .NET {}", one.name, one.pid, one.runtime_version);
    if (!one.findings.empty()) findings(one);
    heap_section(one, 20);
    return std::move(out_);
  }

 private:
  std::string or_unknown(const std::string& method) const {
    return method.empty() ? "(no stack)" : spell_.method(method);
  }

  std::string call_site(const std::string& method, const CallStack& stack) const {
    return or_unknown(method) + in_brackets(line_in(stack, method));
  }

  // All output passes through here, as any of it may hold text from the trace.
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    out_ += printable(fmt::format(format, std::forward<Args>(args)...)) + "\n";
  }

  template <typename... Args>
  void heading(fmt::format_string<Args...> format, Args&&... args) {
    if (has_written_ || !out_.empty()) out_ += "\n";
    line(format, std::forward<Args>(args)...);
  }

  void paragraph(std::string lead, std::string_view text) {
    const size_t indent = lead.size();
    for (const std::string_view word : split(text, ' ')) {
      if (lead.size() > indent && lead.size() + word.size() >= text_width) {
        line("{}", lead);
        lead.assign(indent, ' ');
      }
      lead.append(lead.size() > indent ? " " : "").append(word);
    }
    line("{}", lead);
  }

  void spread_header() {
    line("  {:>9} {:>9} {:>9} {:>9} {:>9} {:>9} {:>9}", "count", "total", "min", "avg", "p50", "p99", "max");
  }

  void spread(const Distribution& lengths, std::string_view name) {
    if (lengths.count() == 0) return;
    line("  {:>9} {:>9} {:>9} {:>9} {:>9} {:>9} {:>9}  {}", grouped(lengths.count()),
         format_duration(lengths.total()), format_duration(lengths.min()), format_duration(lengths.average()),
         format_duration(lengths.percentile(50)), format_duration(lengths.percentile(99)),
         format_duration(lengths.max()), name);
  }

  void findings(const ProcessReport& one) {
    heading("Findings");
    if (one.findings.empty()) {
      const bool judged = std::ranges::count(one.checks, Check::Verdict::well, &Check::verdict) > 0;
      line("  None: {}.",
           judged ? "nothing stands out in what could be judged" : "this trace has too little to judge");
    }
    size_t rank = 0;
    for (const Finding& found : one.findings) {
      if (rank > 0) line("");
      paragraph(fmt::format("{:>3}. ", ++rank), found.text);
      line("     Since {}Z ({:+.1f}s); {}{}.", rfc3339(found.period.since + one.utc_offset).substr(0, 19),
           ratio(found.period.since - one.start, second),
           found.confidence == Confidence::certain ? "certain" : "likely",
           found.culprit.empty()
               ? ""
               : "; culprit: " + found.culprit + in_brackets(line_in(found.stack, found.culprit)));
      for (const Consequence& effect : found.consequences) paragraph("     Led to: ", effect.text);
      paragraph("     ", found.meaning);
      for (const NearbyLog& nearby : logs_around(one, found))
        line("     Logged {}, such as: {}", counted(nearby.count, "time"), describe_log(*nearby.example));
      paragraph("     Try: ", found.advice);
      line("     Next: {}", found.next);
      const std::vector<std::string> stack = spell_.stack_with_lines(found.stack, one);
      for (const std::string& frame : top(stack, 6)) line("       at {}", frame);
      if (found.worst) line("     Worst at +{:.3f}s.", ratio(found.worst->start - one.start, second));
    }
  }

  void checks(const std::vector<Check>& all) {
    heading("What was looked for");
    std::vector<std::string> well;
    for (const Check& check : all) {
      if (check.verdict == Check::Verdict::well) well.emplace_back(check.topic);
    }
    if (!well.empty()) paragraph("  Found well: ", join(well, ", ") + ".");
    for (const Check& check : all) {
      if (check.verdict == Check::Verdict::unjudged)
        paragraph("  Not judged: ", fmt::format("{}: {}.", check.topic, check.reason));
    }
  }

  void requests(const ProcessReport& one) {
    if (one.requests.routes.empty()) return;
    heading("Requests");
    spread_header();
    for (const Route& route : top(one.requests.routes, 10)) {
      spread(route.duration, route.errors == 0
                                 ? route.name
                                 : fmt::format("{} ({} failed)", route.name, grouped(route.errors)));
      const auto total = static_cast<double>(std::max<Nanos>(route.duration.total(), 1));
      for (const RouteCalls& calls : top(route.calls, 3))
        spread(calls.duration, fmt::format("  {} {}", percent(calls.waited.sum() / total), calls.target));
      std::string parts;
      for (size_t part = 0; part < request_part_count; ++part) {
        const double share = route.parts.at(part).sum() / total;
        if (share >= 0.005)
          parts += fmt::format("{} {}, ", percent(share), request_part_names.at(part).label);
      }
      if (!route.calls.empty() || !parts.empty())
        line("{:73}  {}{} unexplained", "", parts, percent(static_cast<double>(route.remainder) / total));
    }
    for (const Route& route : top(one.requests.routes, 3))
      waterfall(route.name, route.slowest.front(), one.start);
  }

  void waterfall(const std::string& route, const SlowRequest& slow, Timestamp start) {
    if (slow.steps.empty() && slow.logs.empty()) return;
    heading("The slowest {}: {} at +{:.3f}s, status {}, {}{}", route, format_duration(slow.interval.length),
            std::max(ratio(slow.interval.start - start, second), 0.0), slow.status,
            counted(slow.calls, "call"), slow.trace_id.empty() ? "" : ", trace " + slow.trace_id);
    for (const SlowRequest::Step& step : top(slow.steps, 10))
      line("  {} {:>9}  {}", waterfall_bar(step.interval, slow.interval),
           format_duration(step.interval.length), step.target);
    for (const LogLine& said : slow.logs)
      line("  {} {:>9}  {}", waterfall_bar({said.time, 0}, slow.interval), "", describe_log(said));
  }

  void thread_groups(const std::vector<ThreadGroup>& groups) {
    if (groups.empty()) return;
    heading("Thread groups");
    line("  {:>9} {:>9} {:>9} {:>9} {:>9} {:>9} {:>9}", "threads", "idle", "CPU", "locks", "waits", "GC",
         "JIT");
    const auto row = [&](const ThreadGroup& group) {
      std::string times;
      for (const Nanos total : group.time.totals) times += fmt::format(" {:>9}", time_or_dash(total));
      line("  {:>9} {:>9}{}  {}", group.threads, group.idle, times, group.name);
    };
    constexpr size_t listed = 15;
    std::ranges::for_each(top(groups, listed), row);
    if (groups.size() <= listed) return;
    ThreadGroup rest{.name = "and " + counted(groups.size() - listed, "more group")};
    for (const ThreadGroup& group : std::span(groups).subspan(listed)) {
      rest.threads += group.threads;
      rest.idle += group.idle;
      for (size_t category = 0; category < category_count; ++category)
        accumulate(rest.time.totals.at(category), group.time.totals.at(category));
    }
    row(rest);
  }

  void snapshots(const SnapshotSection& section, Timestamp start) {
    if (section.threads.empty()) return;
    heading("Threads: {} in the latest snapshot, at {:+.1f}s", grouped(section.threads.size()),
            ratio(section.latest - start, second));
    line("  {:>9} {:>9}", "threads", "still for");
    for (const SnapshotSection::Group& group : top(section.groups, 8)) {
      const ThreadPlace& place = section.places[group.place];
      line("  {:>9} {:>9}  {} in {}", group.threads, time_or_dash(group.longest_still),
           describe(place.awaited), call_site(place.method, place.stack));
    }
  }

  void cpu(const CpuSection& section) {
    const Nanos total = section.profile.total;
    if (total == 0) return;
    heading("CPU: {} in {}, {} cores on average{}", format_duration(total),
            counted(section.profile.flame.front().samples, "sample"), rounded(ratio(total, section.observed)),
            section.estimated ? " (estimated: time outside known waits)" : "");
    method_shares(section.profile.own_methods, total, "own code; self includes the libraries that it calls");
    method_shares(section.profile.methods, total, "all code");
    time_shares(section.runtime_work, total, "CPU in the runtime itself");
    time_shares(section.activities, total, "CPU by Activity");
  }

  void method_shares(const std::vector<MethodTime>& methods, Nanos total, std::string_view title) {
    if (methods.empty()) return;
    line("  {:>9} {:>9} {:>9} {:>9}  {}", "self", "samples", "total", "samples", title);
    for (const MethodTime& row : top(methods, 10)) {
      line("  {:>9} {:>9} {:>9} {:>9}  {}", percent(ratio(row.self, total)), grouped(row.self_samples),
           percent(ratio(row.total, total)), grouped(row.total_samples),
           spell_.method(row.method) + in_brackets(row.line));
    }
  }

  void time_shares(const std::vector<SampledTime>& rows, Nanos total, std::string_view title) {
    if (rows.empty()) return;
    heading("{}", title);
    line("  {:>9} {:>9}", "share", "samples");
    for (const SampledTime& row : top(rows, 6))
      line("  {:>9} {:>9}  {}", percent(ratio(row.time, total)), grouped(row.samples), row.name);
  }

  void gc(const GcSection& section) {
    if (section.collections > 0) {
      heading("Garbage collection: {} (gen 0: {}, gen 1: {}, gen 2: {}), heap up to {}",
              counted(section.collections, "collection"), section.generations[0], section.generations[1],
              section.generations[2], format_size(static_cast<uint64_t>(section.peak_heap)));
    } else if (section.other_pauses.count() > 0) {
      heading("Suspensions");
    } else {
      return;
    }
    spread_header();
    spread(section.pause, "pause");
    spread(section.suspend, "  suspending threads");
    spread(section.collect, "  collecting");
    spread(section.other_pauses, "pauses not for GC (a sampler or debugger)");
  }

  void heap_section(const ProcessReport& one, size_t max_types) {
    if (!one.heap) return;
    line("");
    for (const std::string& text : heap_lines(*one.heap, max_types)) line("{}", text);
  }

  void allocations(const AllocationSection& section) {
    if (section.bytes == 0) return;
    heading("Allocations: about {}, from {}", format_size(static_cast<uint64_t>(section.bytes)),
            counted(section.samples, "sample"));
    for (const AllocationSite& site : top(section.sites))
      line("  {:>9}  {} in {}", format_size(static_cast<uint64_t>(site.bytes)), spell_.type(site.type),
           call_site(site.method, site.stack));
  }

  void waits(const WaitSection& section, std::string_view title) {
    if (section.sites.empty()) return;
    heading("{}: {}", title, format_duration(section.wait.total()));
    spread_header();
    for (const WaitSite& site : top(section.sites)) spread(site.wait, call_site(site.method, site.stack));
  }

  void sampled_waits(const ProcessReport& one) {
    if (one.blocked.total == 0 || (!one.blocked_is_sampled && !one.waits.sites.empty())) return;
    heading("Where threads wait: {}", format_duration(one.blocked.total));
    for (const MethodTime& row : top(one.blocked.methods))
      line("  {:>9}  {}", format_duration(row.self), spell_.method(row.method) + in_brackets(row.line));
  }

  void pool(const PoolSection& section) {
    if (!section.seen) return;
    heading("Thread pool: up to {}; grown {} for starvation, {} for blocked workers",
            counted(section.peak_workers, "worker"), counted(section.starvations, "time"),
            counted(section.blockings, "time"));
  }

  void exceptions(const ProcessReport& one) {
    const ExceptionSection& section = one.exceptions;
    const uint64_t total = all_exceptions(one).total;
    if (total == 0) return;
    heading("Exceptions: {}{}{}", grouped(total),
            total == section.count || section.is_scaled
                ? ""
                : fmt::format(", of which {} were recorded", grouped(section.count)),
            section.rethrows == 0
                ? ""
                : fmt::format(" (and {}, not counted here)", counted(section.rethrows, "rethrow")));
    for (const ExceptionKind& kind : top(section.kinds))
      line("  {:>9}  {} in {}", grouped(kind.count), spell_.type(kind.type),
           call_site(kind.method, kind.stack));
  }

  void jit(const JitSection& section) {
    if (section.compile.count() == 0) return;
    heading("JIT: {} in {}", counted(section.compile.count(), "method"),
            format_duration(section.compile.total()));
    spread_header();
    for (const JitSection::Tier& tier : section.tiers) spread(tier.compile, tier.name);
    if (section.background_batches > 0) {
      line("  tiered up in the background: {} in {}", counted(section.background_methods, "method"),
           counted(section.background_batches, "round"));
    }
    for (const Compilation& slow : top(section.slowest, 3))
      line("  slowest: {:>9}  {} ({})", format_duration(slow.interval.length), spell_.method(slow.method),
           slow.tier);
  }

  void startup(const Startup& section, Timestamp start) {
    heading("Startup: {} to {}", format_duration(section.length),
            section.served_request ? "the first finished request" : "the end of the trace");
    line("  {} compiled, {} precompiled (ReadyToRun)", counted(section.jit.count(), "method"),
         grouped(section.precompiled_methods));
    spread_header();
    spread(section.assembly_loads, "assembly loads");
    spread(section.jit, "JIT");
    spread(section.precompiled_lookups, "ReadyToRun lookups");
    for (const StartupStep& step : section.steps) {
      const std::string at = "+" + format_duration(step.interval.start + step.interval.length - start);
      if (step.type == StartupStep::Type::milestone) {
        line("  {:>9}  {}", at, step.name);
      } else if (step.type == StartupStep::Type::library) {
        line("  {:>9}  mapped {}{}", at, step.name,
             step.interval.length == 0 ? ""
                                       : " (or up to " + format_duration(step.interval.length) + " earlier)");
      } else if (step.interval.length >= section.assembly_loads.percentile(95)) {
        line("  {:>9}  loaded {} in {}", at, step.name, format_duration(step.interval.length));
      }
    }
  }

  void service(const Service& one, bool is_brief) {
    heading("== {}: {} processes together ==", one.name, grouped(one.merged->processes));
    if (one.findings.empty()) line("None has a finding.");
    for (const SharedFinding& found : one.findings) {
      line("  {} in {} of them, such as pid {}{}:", found.kind, grouped(found.processes), found.pid,
           describe_instance(found.instance));
      paragraph("    ", found.text);
    }
    if (is_brief) return;
    if (!one.measures.empty()) heading("  {:>9} {:>9} {:>9} {:>9}", "processes", "min", "median", "max");
    for (const MeasureRange& range : one.measures) {
      line("  {:>9} {:>9} {:>9} {:>9}  {} ({})", grouped(range.processes), rounded(range.min),
           rounded(range.median), rounded(range.max), range.label, range.unit);
    }
    merged_figures(*one.merged);
  }

  void merged_figures(const MergedFigures& merged) {
    if (!merged.routes.empty()) {
      heading("Requests of all");
      spread_header();
    }
    for (const auto* row : largest_rows(merged.routes, 10)) {
      const auto& [name, route] = *row;
      spread(route.duration,
             route.errors == 0 ? name : fmt::format("{} ({} failed)", name, grouped(route.errors)));
    }
    std::vector<SampledTime> methods;
    for (const auto* row : largest_rows(merged.own_methods, 10))
      methods.push_back({row->first, row->second.amount, row->second.count});
    time_shares(methods, merged.cpu_time, "CPU of all, by own code: " + format_duration(merged.cpu_time));
    if (!merged.allocations.empty()) heading("Allocations of all");
    for (const auto* row : largest_rows(merged.allocations, 5))
      line("  {:>9}  {} in {}", size_of(static_cast<double>(row->second.amount)), row->first.first,
           or_unknown(row->first.second));
    if (!merged.exceptions.empty()) heading("Exceptions of all");
    for (const auto* row : largest_rows(merged.exceptions, 5))
      line("  {:>9}  {} in {}", grouped(static_cast<uint64_t>(row->second.amount)), row->first.first,
           or_unknown(row->first.second));
  }

  void process(const ProcessReport& one, bool is_brief, bool is_replica) {
    heading("== {}, pid {}{} ==", one.name, one.pid,
            one.runtime_version.empty() ? "" : ", .NET " + one.runtime_version);
    line("{} from {}Z: {} in {}{}{}{}", format_duration(one.end - one.start),
         rfc3339(one.start + one.utc_offset).substr(0, 19), counted(one.events, "event"),
         counted(one.files, "file"),
         one.open_files == 0 ? "" : fmt::format(", {} still being written", one.open_files),
         one.losses.cut_files == 0 ? "" : fmt::format(", {} cut short", one.losses.cut_files),
         is_replica ? describe_instance(one.instance) : "");
    findings(one);
    checks(one.checks);
    if (is_brief) return;
    if (!one.caveats.empty()) heading("Limits of these figures");
    for (const Note& caveat : one.caveats) paragraph("  ", caveat.text);
    requests(one);
    thread_groups(one.thread_groups);
    snapshots(one.snapshots, one.start);
    cpu(one.cpu);
    gc(one.gc);
    heap_section(one, 10);
    allocations(one.allocations);
    waits(one.locks, "Lock waits");
    waits(one.waits, "Other waits");
    sampled_waits(one);
    pool(one.pool);
    exceptions(one);
    jit(one.jit);
    if (one.startup) startup(*one.startup, one.start);
    if (!one.missing.empty()) heading("Not in this trace (it did not happen, or was not recorded)");
    for (const Note& lack : one.missing) line("  {}", lack.text);
  }

  void baseline(const Baseline& compared) {
    constexpr auto verdicts = std::to_array({"WORSE", "better", ""});
    heading("== Against the baseline: {} ==", counted(compared.regressions(), "regression"));
    line("A change counts when it exceeds both {} and its floor.", percent(significant_change));
    for (const Comparison& pair : compared.comparisons) {
      heading("{}: {} against {}", pair.name, counted(pair.runs, "run"), pair.baseline_runs);
      line("  {:<6} {:>9} {:>9} {:>9}", "", "before", "after", "floor");
      for (const Change& change : pair.changes) {
        line("  {:<6} {:>9} {:>9} {:>9}  {} ({})", verdicts.at(static_cast<size_t>(change.verdict)),
             rounded(change.before), rounded(change.after), change.floor, change.label, change.unit);
      }
      for (const std::string& note : pair.notes) paragraph("  ", note);
    }
    if (!compared.unpaired.empty())
      heading("Not compared, because only the baseline or only the new traces have them: {}",
              join(compared.unpaired, ", "));
  }

  Speller spell_;
  std::string out_;
  bool has_written_ = false;
};

}  // namespace

std::string to_heap_text(const ProcessReport& process) {
  return TextView().heap_alone(process);
}

Status write_text(const Report& report, const WriteText& write) {
  return TextView().report(report, write);
}

}  // namespace ep::report
