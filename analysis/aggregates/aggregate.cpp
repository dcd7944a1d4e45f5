#include "analysis/aggregates/aggregate.hpp"

#include "analysis/aggregates/collector.hpp"
#include "analysis/aggregates/thread_groups.hpp"
#include "analysis/events/heap_events.hpp"
#include "analysis/heap/snapshots.hpp"

namespace ep::report {
namespace {

using nettrace::Kind;

// Counts each event, and hands it to the collectors that read its type.
class Dispatcher {
 public:
  explicit Dispatcher(Workspace& work) : work_(work) {
    for (const auto make : collector_makers) collectors_.push_back(make(work));
  }

  void observe(const nettrace::Event& event) {
    const Kind kind = event.type->kind;
    const Route& route = route_of(*event.type);
    if (route.is_bookkeeping && route.readers.empty()) return;
    if (analysis::is_own_pause(*event.type)) {
      work_.own_pause_at = event.time;
      return forget_unfinished();
    }
    if (kind != Kind::own_thread_name && !work_.duplicates.counts(work_.reader.file(), event)) return;
    if (analysis::is_window(*event.type)) return on_window(analysis::decode_window(event), event.time);
    work_.weight = weights_.weigh(event, work_.reader.file().process.policy);
    if (!route.is_bookkeeping) {
      ++work_.result.events;
      if (!event.stack.empty() && kind != Kind::sample) ++work_.result.events_with_stacks;
    }
    for (Collector* reader : route.readers) reader->observe(event);
    if (kind == Kind::own_gap) on_gap(nettrace::decode_gap(event));
  }

  // Counts a block without dispatching its events, if no collector reads them, and otherwise returns false.
  // This saves time, because an app's own events can be most of a trace.
  bool count_whole(const analysis::TraceFile& file, const nettrace::Block& block) {
    const auto is_only_counted = [&](nettrace::TypeCount count) {
      const nettrace::EventType& type = *(*block.types)[count.type_id];
      return type.kind == Kind::other && !analysis::is_window(type) && !analysis::is_own_pause(type) &&
             std::ranges::none_of(collectors_, [&](const CollectorPtr& one) { return one->reads(type); });
    };
    if (!work_.duplicates.counts_everything_in(file) ||
        !std::ranges::all_of(block.type_counts, is_only_counted))
      return false;
    work_.result.events += block.events;
    for (nettrace::RowReader rows(block); file.has_stacks && rows.next();) {
      const uint32_t events = 1 + rows.skip_repeats(nettrace::max_timestamp, block.rows.size()).count;
      if (!rows.row().stack.empty()) work_.result.events_with_stacks += events;
    }
    return true;
  }

  void finish() {
    for (const CollectorPtr& collector : collectors_) collector->finish();
  }

 private:
  struct Route {
    std::optional<uint64_t> type_key;
    bool is_bookkeeping = false;
    std::vector<Collector*> readers;
  };

  const Route& route_of(const nettrace::EventType& type) {
    Route& route = routes_[type.key % routes_.size()];
    if (route.type_key == type.key) return route;
    route = {type.key, nettrace::is_bookkeeping(type.kind) || type.kind == Kind::rundown_other, {}};
    for (const CollectorPtr& collector : collectors_) {
      if (collector->reads(type)) route.readers.push_back(collector.get());
    }
    return route;
  }

  void on_gap(const nettrace::Gap& gap) {
    using enum nettrace::GapReason;
    // Gaps with these reasons never include the event that ends a wait, a compilation or a pause.
    if (gap.reason == kernel_buffer || gap.reason == undecodable || gap.reason == too_large) return;
    forget_unfinished();
  }

  void forget_unfinished() {
    for (const CollectorPtr& collector : collectors_) collector->forget_unfinished();
  }

  void on_window(const analysis::Window& window, Timestamp time) {
    constexpr size_t most_named = 8;
    weights_.note(window, time, work_.reader.file().process.policy);
    std::vector<std::string>& names = work_.result.sampled_events;
    const std::string name = Names::bounded(window.event_name);
    if (names.size() < most_named && std::ranges::count(names, name) == 0) names.push_back(name);
    if (!window.closes()) return;
    const nettrace::TypePtr type = window.event_type();
    for (const CollectorPtr& collector : collectors_) {
      if (collector->reads(*type)) collector->close_window(*type, time);
    }
  }

  Workspace& work_;
  analysis::WindowWeights weights_;
  std::vector<CollectorPtr> collectors_;
  std::array<Route, 4096> routes_;  // a cache
};

// The innermost folder that holds both, or the path itself if they are equal.
std::string common_path(std::string path, const std::string& other) {
  while (path != other && !other.starts_with(path + "/")) {
    const size_t slash = path.rfind('/');
    if (slash == std::string::npos) return ".";
    path.resize(slash);
  }
  return path.empty() ? "/" : path;
}

// Fills in the identity and the stretch of time.
Aggregates describe_process(const analysis::TracedProcess& process, const analysis::TimeRange& range) {
  const nettrace::ProcessIdentity& identity = process.identity;
  Aggregates result{.pid = identity.pid,
                    .instance = Names::bounded(identity.instance),
                    .name = identity.name.empty() ? "(unnamed)" : Names::bounded(identity.name),
                    .runtime_version = Names::bounded(identity.runtime_version),
                    .start = never};
  for (const analysis::TraceFile& file : process.files) {
    if (!range.overlaps(file.span())) continue;
    result.path = result.files == 0 ? file.path : common_path(result.path, file.path);
    if (result.files++ == 0) result.utc_offset = file.utc_offset_at(file.stretch_in(range).first);
    if (file.is_open) ++result.open_files;
    if (file.truncated) ++result.losses.cut_files;
    result.start = std::min(result.start, file.stretch_in(range).first);
    result.end = std::max(result.end, file.stretch_in(range).second);
  }
  return result;
}

bool is_same_run(const analysis::TraceFile& ours, const analysis::TraceFile& other) {
  // The offset from the monotonic clock to UTC tells hosts and boots apart.
  return ours.process.pid == other.process.pid && ours.process.name == other.process.name &&
         std::abs(ours.utc_offset() - other.utc_offset()) < second && ours.span().overlaps(other.span());
}

// Other tools' files lack the runtime's instance id, so they are added to a process only if exactly one
// process matches them.
std::vector<ProcessTraces> with_other_tools_joined(const std::vector<analysis::TracedProcess>& processes) {
  std::vector<ProcessTraces> joined;
  joined.reserve(processes.size());
  for (const analysis::TracedProcess& process : processes) joined.push_back({&process});
  for (size_t index = 0; index < processes.size(); ++index) {
    const analysis::TracedProcess& foreign = processes[index];
    if (!foreign.identity.instance.empty()) continue;
    const auto fits = [&](const analysis::TracedProcess& ours) {
      return !ours.identity.instance.empty() &&
             std::ranges::find_first_of(ours.files, foreign.files, is_same_run) != ours.files.end();
    };
    if (std::ranges::count_if(processes, fits) != 1) continue;
    joined[static_cast<size_t>(std::ranges::find_if(processes, fits) - processes.begin())].push_back(
        &foreign);
    joined[index].clear();
  }
  return joined;
}

analysis::TracedProcess as_one_process(const ProcessTraces& traces) {
  analysis::TracedProcess process{traces.front()->identity, {}, traces.front()->shelved};
  for (const analysis::TracedProcess* part : traces)
    process.files.insert(process.files.end(), part->files.begin(), part->files.end());
  return analysis::unshelved(std::move(process));
}

Status collect(Aggregates& result, const analysis::TracedProcess& process, analysis::ReadOptions options,
               analysis::PdbFiles* pdbs) {
  std::unique_ptr<Dispatcher> dispatcher;
  options.takes_whole = [&](const analysis::TraceFile& file, const nettrace::Block& block) {
    return dispatcher->count_whole(file, block);
  };
  analysis::ProcessReader reader(process, options);
  const analysis::Coverage coverage(process, result.start, result.end);
  result.observed = coverage.observed();
  analysis::LineTable lines(pdbs);
  Workspace work{result, process, reader, coverage, lines};
  dispatcher = std::make_unique<Dispatcher>(work);
  while (const nettrace::Event* event = reader.next()) dispatcher->observe(*event);
  if (!reader.errors().empty()) return reader.errors().front();
  dispatcher->finish();
  result.thread_groups = group_threads(work.threads, work.names, result);
  result.timeline = work.timeline.take();
  for (const std::string& assembly : lines.lacking_pdbs())
    result.lacking_pdbs.push_back(Names::bounded(assembly));
  return {};
}

}  // namespace

Result<std::vector<ProcessTraces>> processes_in(const analysis::Traces& traces,
                                                const analysis::TimeRange& range) {
  const auto reaches_into_range = [&](const analysis::TracedProcess* part) {
    return std::ranges::any_of(
               part->shelved,
               [&](const analysis::ListedTrace& file) { return range.overlaps(file.bounds); }) ||
           std::ranges::any_of(part->files,
                               [&](const analysis::TraceFile& file) { return range.overlaps(file.span()); });
  };
  std::vector<ProcessTraces> processes = with_other_tools_joined(traces.processes);
  std::erase_if(processes,
                [&](const ProcessTraces& parts) { return std::ranges::none_of(parts, reaches_into_range); });
  if (processes.empty()) {
    return fail("no trace reaches into that time; they span {} to {}", rfc3339(traces.span.since),
                rfc3339(traces.span.until));
  }
  return processes;
}

Result<Aggregates> aggregate(const ProcessTraces& traces, const AnalysisOptions& options) {
  const analysis::TimeRange& range = options.range;
  const analysis::TracedProcess process = as_one_process(traces);
  Aggregates result = describe_process(process, range);
  result.own_code = analysis::OwnCode(process.identity.name, options.own_code);
  // Retention may have deleted the files since they were found.
  if (result.files == 0) result.start = result.end;
  if (auto summary = heap::summarize_snapshots(process, range, options.spare_memory))
    result.heap = std::make_shared<heap::Summary>(std::move(*summary));
  const analysis::TracedProcess recorded = heap::without_snapshots(process);
  if (const Status filled =
          collect(result, recorded, {.range = range, .progress = options.progress}, options.pdbs);
      !filled)
    return filled.error();
  return result;
}

}  // namespace ep::report
