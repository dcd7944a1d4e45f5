#include "analysis/heap/snapshots.hpp"

#include <set>

#include "analysis/events/heap_events.hpp"
#include "analysis/heap/graph_reader.hpp"
#include "analysis/heap/summarize.hpp"
#include "analysis/traces/trace_input.hpp"
#include "base/units.hpp"

namespace ep::heap {
namespace {

using analysis::TraceFile;

bool begins_own_snapshot(const TraceFile& file) {
  return std::ranges::any_of(file.types, [](const analysis::EventCount& type) {
    return analysis::is_heap_snapshot_plan(type.provider, type.id);
  });
}

bool holds_part_of_walk(const TraceFile& file) {
  return std::ranges::any_of(file.types, [](const analysis::EventCount& type) {
    const analysis::HeapEvent part = analysis::heap_event_of(type.provider, type.id);
    return part != analysis::HeapEvent::none && part != analysis::HeapEvent::types;
  });
}

// The last file of a snapshot may hold only the end of its collection.
std::vector<const TraceFile*> files_with_walks(const analysis::TracedProcess& process) {
  std::vector<const TraceFile*> files;
  std::set<std::string_view> unended_policies;
  for (const TraceFile& file : process.files) {
    const bool follows = unended_policies.erase(file.process.policy) > 0;
    const bool holds_part = holds_part_of_walk(file) || begins_own_snapshot(file);
    if (holds_part || follows) files.push_back(&file);
    if (holds_part && file.ending == nettrace::ending_name(nettrace::Ending::continued))
      unended_policies.insert(file.process.policy);
  }
  return files;
}

// A file that has become unreadable gives fewer events, and the walk is then found to be incomplete.
EventPass pass_over(std::vector<const TraceFile*> files) {
  return [files = std::move(files)](const std::function<void(const nettrace::Event&)>& use) {
    for (const TraceFile* file : files) {
      analysis::TraceInput input(*file);
      nettrace::StreamReader stream;
      while (const nettrace::BlockPtr block = input.next_block(stream)) {
        for (nettrace::RowReader rows(*block); rows.next();) use(rows.row());
      }
    }
  };
}

std::vector<const TraceFile*> files_during(const Walk& walk, std::vector<const TraceFile*> files) {
  std::erase_if(files,
                [&](const TraceFile* file) { return file->last < walk.start || file->first > walk.end; });
  return files;
}

Summary summarize_walk(const EventPass& pass, const Walk& walk, const KnownTypes& types,
                       uint64_t spare_memory) {
  const auto incomplete = [](const std::string& cause) {
    return Summary{.problem = "the heap snapshot is incomplete: " + cause};
  };
  if (!walk.problem.empty()) return incomplete(walk.problem);
  const uint64_t needed = memory_to_summarize(walk.nodes, walk.edges + walk.roots);
  if (needed > spare_memory) {
    return {.problem = fmt::format(
                "analysing the heap snapshot's {} objects takes {} of memory, and only {} is free here",
                walk.nodes, format_size(needed), format_size(spare_memory)),
            .needs_more_memory = true};
  }
  Result<Graph> graph = read_graph(pass, walk, types);
  if (!graph) return incomplete(graph.error().message);
  Summary summary = summarize(std::move(*graph));
  // Objects start at multiples of 8, and the sizes leave out that padding.
  const int64_t used = summary.total.bytes + 4 * summary.total.count;
  summary.free_bytes =
      std::max<int64_t>(static_cast<int64_t>(std::min(walk.heap_bytes, uint64_t{1} << 48)) - used, 0);
  return summary;
}

using Summarize = std::function<Summary(const Walk&)>;

std::optional<Summary> latest_and_growth(const std::vector<Walk>& walks, const Summarize& summarize_one) {
  std::optional<Summary> latest;
  size_t at = walks.size();
  while (at > 0 && (!latest || !latest->problem.empty())) {
    Summary summary = summarize_one(walks[--at]);
    if (summary.problem.empty()) summary.later_problems = walks.size() - 1 - at;
    if (!latest || summary.problem.empty()) latest = std::move(summary);
  }
  for (size_t earlier = 0; latest && earlier < at && !latest->compared_with; ++earlier) {
    if (const Summary summary = summarize_one(walks[earlier]); summary.problem.empty())
      compare(summary, *latest);
  }
  return latest;
}

Summary with_times(Summary summary, const Walk& walk, Nanos utc_offset) {
  summary.time = walk.start;
  summary.utc = walk.start + utc_offset;
  summary.pause = walk.end - walk.start;
  return summary;
}

}  // namespace

std::optional<Summary> summarize_walks(const EventPass& pass, const Walks& walks, uint64_t spare_memory,
                                       Nanos utc_offset) {
  return latest_and_growth(walks.all, [&](const Walk& walk) {
    return with_times(summarize_walk(pass, walk, walks.types, spare_memory), walk, utc_offset);
  });
}

std::optional<Summary> summarize_snapshots(const analysis::TracedProcess& process,
                                           const analysis::TimeRange& range, uint64_t spare_memory) {
  const std::vector<const TraceFile*> files = files_with_walks(process);
  if (files.empty()) return std::nullopt;
  Walks walks = find_walks(pass_over(files));
  const auto utc_offset = [&](const Walk& walk) {
    const std::vector<const TraceFile*> during = files_during(walk, files);
    return (during.empty() ? files : during).front()->utc_offset_at(walk.start);
  };
  std::erase_if(walks.all, [&](const Walk& walk) { return !range.contains(walk.start + utc_offset(walk)); });
  return latest_and_growth(walks.all, [&](Walk walk) {
    const std::vector<const TraceFile*> during = files_during(walk, files);
    // Static fields, types and the last roots can be lost without leaving a hole in the numbers.
    if (std::ranges::any_of(during, [](const TraceFile* file) { return file->lost > 0; }))
      walk.problem = "some of its events were lost";
    return with_times(summarize_walk(pass_over(during), walk, walks.types, spare_memory), walk,
                      utc_offset(walk));
  });
}

analysis::TracedProcess without_snapshots(analysis::TracedProcess process) {
  std::set<std::string> policies;
  for (const TraceFile& file : process.files) {
    if (begins_own_snapshot(file)) policies.insert(file.process.policy);
  }
  std::set<std::string> paths;
  for (const TraceFile* file : files_with_walks(process)) {
    if (policies.contains(file->process.policy)) paths.insert(file->path);
  }
  std::erase_if(process.files, [&](const TraceFile& file) { return paths.contains(file.path); });
  return process;
}

}  // namespace ep::heap
