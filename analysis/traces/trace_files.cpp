#include "analysis/traces/trace_files.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "analysis/traces/version6_file.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/thread.hpp"

namespace ep::analysis {
namespace {

constexpr size_t files_per_round = 16;
constexpr unsigned max_survey_threads = 4;

// A version 6 file holds several traces.
using Surveyed = Result<std::vector<TraceFile>>;

Surveyed survey_any_version(const TraceSource& source, Progress* progress) {
  Result<TraceFile> file = survey_trace(source, {}, progress);
  if (!file) return is_version6(source) ? survey_version6(source) : file.error();
  std::vector<TraceFile> files;
  files.push_back(std::move(*file));
  return files;
}

std::vector<Surveyed> survey_side_by_side(std::span<const ListedTrace> listed, Progress* progress) {
  std::vector<Surveyed> results(listed.size(), Error{});
  std::atomic<size_t> next = 0;
  std::atomic<uint64_t> unreported_bytes = 0;
  const auto work = [&](Progress* own_progress) {
    for (size_t index = next++; index < listed.size(); index = next++) {
      const TraceSource& source = listed[index].source;
      const Status ran = catch_exceptions([&] { results[index] = survey_any_version(source, own_progress); });
      if (!ran) results[index] = fail("{}: {}", source.path, ran.error().message);
      if (own_progress == nullptr) unreported_bytes += source.size;
    }
  };
  std::vector<std::thread> helpers;
  while (helpers.size() + 1 < std::min<size_t>({listed.size(), usable_cores(), max_survey_threads})) {
    Result<std::thread> helper = start_thread([&] { work(nullptr); });
    if (!helper) break;
    helpers.push_back(std::move(*helper));
  }
  work(progress);
  for (std::thread& helper : helpers) helper.join();
  if (progress != nullptr) progress->advance(unreported_bytes);
  return results;
}

// Sorts files into their processes.
class Gatherer {
 public:
  Gatherer(Traces& traces, const SurveyOptions& options) : traces_(traces), options_(options) {}

  void add(TraceFile file) {
    if (!file.process.instance.starts_with(options_.instance)) return;
    if (options_.pid != 0 && file.process.pid != options_.pid) return;
    if (file.damage && (traces_.errors.empty() || traces_.errors.back().message != file.damage->message))
      traces_.errors.push_back(*file.damage);
    traces_.span = traces_.span.joined(file.span());
    TracedProcess& process = process_of(file);
    if (file.span().since < process.span.since) {
      const bool has_one_policy =
          process.span.since == never || process.identity.policy == file.process.policy;
      process.identity = file.process;
      if (!has_one_policy) process.identity.policy.clear();
    }
    if (process.identity.policy != file.process.policy) process.identity.policy.clear();
    process.span = process.span.joined(file.span());
    if (++files_ > options_.max_held_files && !file.process.instance.empty()) {
      process.shelved.push_back({file, file.span()});
    } else {
      process.files.push_back(std::move(file));
    }
  }

 private:
  TracedProcess& process_of(const TraceFile& file) {
    const nettrace::ProcessIdentity& identity = file.process;
    std::vector<size_t>& candidates =
        by_key_[identity.instance.empty() ? fmt::format("{} {}", identity.pid, identity.command_line)
                                          : "=" + identity.instance];
    for (const size_t index : candidates) {
      TracedProcess& known = traces_.processes[index];
      // The offset from the monotonic clock to UTC tells hosts and boots apart.
      if (!identity.instance.empty() ||
          std::abs(known.files.front().utc_offset() - file.utc_offset()) < second)
        return known;
    }
    candidates.push_back(traces_.processes.size());
    return traces_.processes.emplace_back();
  }

  Traces& traces_;
  const SurveyOptions& options_;
  std::unordered_map<std::string, std::vector<size_t>> by_key_;
  size_t files_ = 0;
};

// No file that ends before this time is needed. `seen` is the span of the files that were read so far.
UtcTime earliest_needed(const TimeSelection& times, const TimeRange& seen) {
  using enum TimeBound::From;
  if (seen.since > seen.until || times.until.from == trace_start) return -never;
  if (times.since.from != epoch && times.since.from != trace_end) return -never;
  const UtcTime since = TimeSelection{times.since, {}}.resolve(seen)->since;
  return since < 0 ? -never : since - context_before_range;
}

void sort_files(TracedProcess& process) {
  std::ranges::stable_sort(process.files, {},
                           [](const TraceFile& file) { return std::tie(file.first, file.path); });
}

}  // namespace

Result<Traces> survey_traces(TraceList list, const SurveyOptions& options) {
  Traces traces{.errors = std::move(list.errors), .paths = std::move(list.paths), .span = no_time};
  const auto ends_by = [](const ListedTrace& listed) { return listed.bounds.until; };
  if (options.times.since.from != TimeBound::From::nowhere)
    std::ranges::stable_sort(list.traces, std::greater(), ends_by);
  uint64_t listed_bytes = 0;
  for (const ListedTrace& listed : list.traces) listed_bytes += listed.source.size;
  if (options.progress != nullptr) options.progress->begin("scanning", listed_bytes);

  Gatherer gatherer(traces, options);
  std::span<const ListedTrace> unread = list.traces;
  // The first rounds are short, because they show which of the later files are needed.
  for (size_t round = 2; !unread.empty(); round = std::min(2 * round, files_per_round)) {
    const UtcTime earliest = earliest_needed(options.times, traces.span);
    size_t count = 0;
    for (; count < std::min(round, unread.size()) && ends_by(unread[count]) >= earliest; ++count)
      traces.size += unread[count].source.size;
    if (count == 0) break;
    for (Surveyed& files : survey_side_by_side(unread.first(count), options.progress)) {
      if (!files) traces.errors.push_back(files.error());
      for (TraceFile& file : files ? std::span(*files) : std::span<TraceFile>())
        gatherer.add(std::move(file));
    }
    unread = unread.subspan(count);
  }
  for (const ListedTrace& skipped : unread)
    traces.span.since = std::min(traces.span.since, skipped.bounds.since);

  if (traces.processes.empty() && !traces.errors.empty()) return traces.errors.front();
  if (traces.processes.empty())
    return Error{list.traces.empty() ? "there are no traces" : "no trace is of that process", ENODATA};
  std::ranges::stable_sort(traces.processes, {},
                           [](const TracedProcess& process) { return process.span.since; });
  std::ranges::for_each(traces.processes, sort_files);
  return traces;
}

Result<Traces> find_traces(const std::vector<std::string>& paths, const SurveyOptions& options) {
  Result<TraceList> list = list_traces(paths);
  if (!list) return list.error();
  if (list->traces.empty() && list->errors.empty())
    return fail("no .nettrace or .nettrace.zst file in {}", join(paths, ", "));
  return survey_traces(std::move(*list), options);
}

TracedProcess unshelved(TracedProcess process) {
  for (const ListedTrace& listed : std::exchange(process.shelved, {})) {
    if (Result<TraceFile> file = survey_trace(listed.source)) {
      process.files.push_back(std::move(*file));
    } else {
      log::warning("{}, so its events are left out", file.error().message);
    }
  }
  sort_files(process);
  return process;
}

}  // namespace ep::analysis
