#include "analysis/report/analyze.hpp"

#include "analysis/report/collectors.hpp"
#include "analysis/report/findings.hpp"
#include "base/text.hpp"

namespace ep::report {
namespace {

using nettrace::Kind;

// Hands each event to its collector.
class Analysis {
 public:
  explicit Analysis(Workspace& work)
      : work_(work),
        gc_(work),
        allocations_(work),
        exceptions_(work),
        waits_(work),
        cpu_(work),
        jit_(work),
        startup_(work) {}

  void observe(const nettrace::Event& event) {
    const Kind kind = event.type->kind;
    if (kind == Kind::own_thread_name) return name_thread(event);
    if (kind != Kind::own_gap && (nettrace::is_bookkeeping(kind) || kind == Kind::rundown_other)) return;
    if (!work_.coverage.counts(work_.reader.file(), event)) return;
    if (kind == Kind::own_gap) return on_gap(nettrace::decode_gap(event));

    ++work_.report.events;
    if (!event.stack.empty() && kind != Kind::sample) ++work_.report.events_with_stacks;
    if (!startup_.is_over()) startup_.observe(event);
    dispatch(event);
  }

  // An app's own events can be most of a trace, and need only be counted.
  bool count_whole(const analysis::TraceFile& file, const nettrace::Block& block) {
    const auto is_only_counted = [&](nettrace::TypeCount count) {
      const nettrace::EventType& type = *(*block.types)[count.type_id];
      return type.kind == Kind::other && !JitCollector::ends_a_batch(type) &&
             (startup_.is_over() || !StartupCollector::reads(type));
    };
    if (!work_.coverage.counts_everything_in(file) ||
        !std::ranges::all_of(block.type_counts, is_only_counted))
      return false;
    work_.report.events += block.events;
    for (nettrace::RowReader rows(block); file.has_stacks && rows.next();) {
      const uint32_t events = 1 + rows.skip_repeats(nettrace::max_timestamp, block.rows.size()).count;
      if (!rows.row().stack.empty()) work_.report.events_with_stacks += events;
    }
    return true;
  }

  void add_loss(const nettrace::Gap& gap) {
    Losses& losses = work_.report.losses;
    ++losses.gaps;
    losses.events += gap.events;
    accumulate(losses.blind, gap.length);
    accumulate(loss_reasons_[work_.names.intern(gap_reason_name(gap.reason))],
               static_cast<int64_t>(std::min<uint64_t>(gap.events, never)));
  }

  void finish() {
    ProcessReport& report = work_.report;
    report.observed = work_.coverage.observed();
    report.losses.reasons = work_.tallies(loss_reasons_);
    name_remaining_threads();
    gc_.finish();
    allocations_.finish();
    exceptions_.finish();
    waits_.finish(cpu_.blocked());
    cpu_.finish();
    jit_.finish();
    startup_.finish();
    work_.threads.finish(report);
    report.findings = find_problems(report);
    report.missing = find_missing(report);
  }

 private:
  void dispatch(const nettrace::Event& event) {
    switch (event.type->kind) {
      case Kind::sample:
        return cpu_.on_sample(event);
      case Kind::set_activity_id:
      case Kind::activity_start:
      case Kind::activity_stop:
      case Kind::diagnostic_event:
        return cpu_.on_activity(event);
      case Kind::gc_start:
        return gc_.on_start(event);
      case Kind::gc_heap_stats:
        return gc_.on_heap_stats(event);
      case Kind::suspend_begin:
      case Kind::suspend_end:
      case Kind::restart_begin:
      case Kind::restart_end:
        return gc_.on_suspension(event);
      case Kind::allocation_tick:
        return allocations_.on_tick(event);
      case Kind::allocation_sampled:
        return allocations_.on_sample(event);
      case Kind::exception_thrown:
        return exceptions_.on_throw(event);
      case Kind::contention_start:
        return waits_.on_lock_start(event);
      case Kind::contention_stop:
        return waits_.on_lock_stop(event);
      case Kind::wait_start:
      case Kind::task_wait_begin:
        return waits_.on_wait_start(event);
      case Kind::wait_stop:
      case Kind::task_wait_end:
        return waits_.on_wait_stop(event);
      case Kind::pool_worker_start:
      case Kind::pool_worker_stop:
      case Kind::pool_worker_wait:
        return waits_.on_worker(event);
      case Kind::pool_adjustment:
        return waits_.on_adjustment(event);
      case Kind::thread_created:
        return on_thread_created(event);
      case Kind::jit_start:
        return jit_.on_start(event);
      case Kind::method_load:
        if (const auto compiled = jit_.on_load(event); compiled && !startup_.is_over())
          startup_.add_compilation(*compiled);
        return;
      default:
        if (JitCollector::ends_a_batch(*event.type)) jit_.on_batch_end(event);
        return;
    }
  }

  void name_thread(const nettrace::Event& event) {
    const nettrace::ThreadName named = nettrace::decode_thread_name(event);
    work_.threads[named.thread].name = valid_utf8(named.name, Names::max_bytes);
  }

  // The events that name them may lie before the range.
  void name_remaining_threads() {
    const analysis::ThreadNames& names = work_.reader.thread_names();
    for (auto& [id, thread] : work_.threads.all()) {
      const auto named = names.find(id);
      if (thread.name.empty() && named != names.end())
        thread.name = valid_utf8(named->second, Names::max_bytes);
    }
  }

  void on_thread_created(const nettrace::Event& event) {
    Cursor in(event.payload);
    in.skip(16);
    const uint32_t flags = in.u32();
    in.u32();
    const uint32_t id = in.u32();
    if (id == 0) return;
    Role& role = work_.threads[id].role;
    if ((flags & 1) != 0) role = Role::gc;
    if ((flags & 2) != 0) role = Role::finalizer;
  }

  void on_gap(const nettrace::Gap& gap) {
    add_loss(gap);
    // These never take the end of a wait, a compilation or a pause.
    if (gap.reason == nettrace::GapReason::kernel_buffer || gap.reason == nettrace::GapReason::undecodable)
      return;
    waits_.on_gap();
    jit_.on_gap();
    if (work_.reader.file().holds(Kind::suspend_begin)) gc_.on_gap();
  }

  Workspace& work_;
  GcCollector gc_;
  AllocationCollector allocations_;
  ExceptionCollector exceptions_;
  WaitCollector waits_;
  CpuCollector cpu_;
  JitCollector jit_;
  StartupCollector startup_;
  std::map<NameId, int64_t> loss_reasons_;
};

// Who it is, and which stretch of its life the report is of. It has no files if that is none.
ProcessReport describe_process(const analysis::TracedProcess& process, const analysis::TimeRange& range) {
  const nettrace::ProcessIdentity& identity = process.identity;
  ProcessReport report{
      .pid = identity.pid,
      .instance = valid_utf8(identity.instance, Names::max_bytes),
      .name = identity.name.empty() ? "(unnamed)" : valid_utf8(identity.name, Names::max_bytes),
      .runtime_version = valid_utf8(identity.runtime_version, Names::max_bytes),
      .start = never};
  for (const analysis::TraceFile& file : process.files) {
    if (!range.overlaps(file.span())) continue;
    if (report.files++ == 0) report.utc_offset = file.utc_offset();
    if (file.truncated) ++report.losses.cut_files;
    report.start = std::min(report.start, std::max(file.span().since, range.since) - file.utc_offset());
    report.end = std::max(report.end, std::min(file.span().until, range.until) - file.utc_offset());
  }
  return report;
}

bool is_same_run(const analysis::TraceFile& ours, const analysis::TraceFile& other) {
  // The offset from the monotonic clock to UTC tells hosts and boots apart.
  return ours.process.pid == other.process.pid && ours.process.name == other.process.name &&
         std::abs(ours.utc_offset() - other.utc_offset()) < second && ours.span().overlaps(other.span());
}

// Other tools' files lack the runtime's instance id, so they join a process only when just one fits.
std::vector<analysis::TracedProcess> with_other_tools_joined(std::vector<analysis::TracedProcess> processes) {
  for (analysis::TracedProcess& foreign : processes) {
    if (!foreign.identity.instance.empty()) continue;
    const auto fits = [&](const analysis::TracedProcess& ours) {
      return !ours.identity.instance.empty() &&
             std::ranges::find_first_of(ours.files, foreign.files, is_same_run) != ours.files.end();
    };
    if (std::ranges::count_if(processes, fits) != 1) continue;
    std::vector<analysis::TraceFile>& files = std::ranges::find_if(processes, fits)->files;
    files.insert(files.end(), foreign.files.begin(), foreign.files.end());
    std::ranges::stable_sort(files, {}, &analysis::TraceFile::first);
    foreign.files.clear();
  }
  return processes;
}

Status fill_report(ProcessReport& report, const analysis::TracedProcess& process,
                   analysis::ReadOptions options) {
  std::unique_ptr<Analysis> analysis;
  options.takes_whole = [&](const analysis::TraceFile& file, const nettrace::Block& block) {
    return analysis->count_whole(file, block);
  };
  analysis::ProcessReader reader(process, options);
  analysis::Coverage coverage(process, report.start, report.end);
  Workspace work{report, reader, coverage};
  analysis = std::make_unique<Analysis>(work);
  while (const nettrace::Event* event = reader.next()) analysis->observe(*event);
  if (!reader.errors().empty()) return reader.errors().front();
  for (const analysis::TraceFile& file : process.files) {
    // Our own files tell of their losses in events.
    if (!file.is_ours && file.lost > 0 && options.range.overlaps(file.span()))
      analysis->add_loss({nettrace::GapReason::runtime_buffer, file.lost});
  }
  analysis->finish();
  return {};
}

}  // namespace

StackId Workspace::stack_of(const nettrace::Event& event, Thread& thread) {
  constexpr size_t runtime_frame_limit = 100;  // it cuts off the outermost frames
  const StackId stack = tree.intern(event, reader.namer(), &reader.file());
  if (thread.entry == Names::none && event.stack.size() < runtime_frame_limit)
    thread.entry = tree[stack].entry;
  return stack;
}

Nanos Workspace::time_covered(Kind kind) const {
  // A recording of rare events spans only those, which would make a short burst look like a steady state.
  return std::max(coverage.observed({kind}), std::min(report.observed, 10 * second));
}

std::vector<Tally> Workspace::tallies(const std::map<NameId, int64_t>& amounts) const {
  std::vector<Tally> rows;
  rows.reserve(amounts.size());
  for (const auto& [name, amount] : amounts) rows.push_back({names[name], amount});
  keep_largest(rows, &Tally::amount);
  return rows;
}

Result<std::vector<ProcessReport>> analyze(const analysis::Traces& traces, const analysis::TimeRange& range,
                                           analysis::Progress* progress) {
  if (progress != nullptr) progress->begin("analysing", traces.size);
  std::vector<ProcessReport> reports;
  for (const analysis::TracedProcess& process : with_other_tools_joined(traces.processes)) {
    ProcessReport report = describe_process(process, range);
    if (report.files == 0) continue;
    if (const Status filled = fill_report(report, process, {.range = range, .progress = progress}); !filled)
      return filled.error();
    reports.push_back(std::move(report));
  }
  if (reports.empty()) {
    return fail("no trace reaches into that time; they span {} to {}", rfc3339(traces.span.since),
                rfc3339(traces.span.until));
  }
  std::ranges::stable_partition(reports,
                                [](const ProcessReport& report) { return !report.findings.empty(); });
  return reports;
}

}  // namespace ep::report
