#include "analysis/report/threads.hpp"

#include <map>

namespace ep::report {
namespace {

constexpr size_t max_tracked_threads = 20'000;
constexpr size_t max_spans_of_a_use = 3000;
constexpr size_t max_listed_threads = 400;

// Beginnings of thread names, which the kernel cuts to 15 bytes, and of entry methods. The first match
// counts.
constexpr auto known_roles = std::to_array<std::pair<std::string_view, Role>>({
    {".NET TP Worker", Role::pool},
    {".NET ThreadPool", Role::pool},
    {".NET Server GC", Role::gc},
    {".NET BGC", Role::gc},
    {".NET Finalizer", Role::finalizer},
    {".NET Tiered", Role::tiered_jit},
    {"System.Threading.PortableThreadPool+WorkerThread", Role::pool},
    {"System.Threading.ThreadPoolWorkQueue", Role::pool},
    {"System.Threading._ThreadPoolWaitCallback", Role::pool},
    {"System.GC.RunFinalizers", Role::finalizer},
    {".NET ", Role::helper},
    {"System.Threading.PortableThreadPool", Role::helper},
    {"System.Threading.TimerQueue", Role::helper},
    {"System.Net.Sockets.SocketAsyncEngine", Role::helper},
    {"System.Diagnostics.Tracing.", Role::helper},
});

Role role_by_text(std::string_view text) {
  for (const auto& [start, role] : known_roles) {
    if (text.starts_with(start)) return role;
  }
  return Role::unknown;
}

// "worker-17" gives "worker-#".
std::string with_numbers_folded(std::string_view name) {
  std::string folded;
  for (const char character : name) {
    const bool is_digit = character >= '0' && character <= '9';
    if (!is_digit || !folded.ends_with('#')) folded += is_digit ? '#' : character;
  }
  return folded;
}

// "Shop.Jobs+<>c.<Start>b__0" gives "Shop.Jobs.Start", the method that the lambda is written in.
std::string as_in_source(const std::string& method) {
  const size_t open = method.rfind('<');
  const size_t close = method.find('>', open);
  if (close == std::string::npos || close == open + 1) return method;
  const size_t type_end = std::min(method.find("+<"), method.find(".<"));
  if (type_end == std::string::npos) return method;
  return method.substr(0, type_end) + "." + method.substr(open + 1, close - open - 1);
}

// Time that was not spent waiting for work comes first.
std::pair<Nanos, Nanos> importance(const TimeUse& time) {
  return {time.total() - time.totals[index_of(Use::wait)], time.total()};
}

void add_time(TimeUse& sum, const TimeUse& part) {
  for (size_t use = 0; use < use_count; ++use) {
    accumulate(sum.totals.at(use), part.totals.at(use));
    sum.events.at(use).merge(part.events.at(use));
  }
}

}  // namespace

Threads::Threads(const Names& names, Timestamp start, Timestamp end)
    : names_(names), empty_series_(start, end), spans_(use_count, Longest<Span>(max_spans_of_a_use)) {}

Thread& Threads::find_or_add(uint64_t id) {
  if (const auto known = threads_.find(id); known != threads_.end()) return known->second;
  Thread& thread = threads_.size() < max_tracked_threads ? threads_[id] : untracked_;
  thread = {.id = id, .cpu_series = empty_series_};
  return thread;
}

void Threads::record(Use use, const Moment& moment, std::string_view label) {
  TimeUse& time = (*this)[moment.thread].time;
  accumulate(time.totals.at(index_of(use)), moment.length);
  time.events.at(index_of(use)).add(moment);
  ++span_count_;
  Longest<Span>& longest = spans_[index_of(use)];
  if (longest.takes(moment.length)) longest.add({moment, use, std::string(label)});
}

// A thread that nobody named has its creator's name.
bool Threads::has_own_name(const Thread& thread, const ProcessReport& process) {
  constexpr size_t kernel_name_bytes = 15;
  return !thread.name.empty() && thread.name != "dotnet" &&
         thread.name != process.name.substr(0, kernel_name_bytes);
}

std::string Threads::group_of(const Thread& thread, const ProcessReport& process) const {
  Role role = thread.id == process.pid ? Role::main : role_by_text(names_[thread.entry]);
  if (role == Role::unknown) role = role_by_text(thread.name);
  // The app's own threads compile at tier 1 too, when they replace a running loop.
  const bool is_apps = thread.entry != Names::none || has_own_name(thread, process);
  if (role == Role::unknown && (thread.role != Role::tiered_jit || !is_apps)) role = thread.role;
  constexpr auto role_names =
      std::to_array({"", "Main thread", "Pool workers", "GC", "Finalizer", "Tiered JIT", "Runtime helpers"});
  if (role != Role::unknown) return role_names.at(static_cast<size_t>(role));
  if (has_own_name(thread, process)) return with_numbers_folded(thread.name);
  return thread.entry == Names::none ? "Other threads" : as_in_source(names_[thread.entry]);
}

std::string Threads::describe(uint64_t id, const ProcessReport& process) const {
  const auto entry = threads_.find(id);
  const Thread unknown{.id = id};
  const Thread& thread = entry == threads_.end() ? unknown : entry->second;
  const std::string name = has_own_name(thread, process) ? thread.name : group_of(thread, process);
  return name == "Other threads" ? fmt::format("thread {}", id) : fmt::format("thread {} ({})", id, name);
}

void Threads::finish(ProcessReport& process) {
  std::map<std::string, ThreadGroup> groups;
  for (auto& [id, thread] : threads_) {
    ThreadGroup& group = groups[group_of(thread, process)];
    ++group.threads;
    Nanos& waited = thread.time.totals[index_of(Use::wait)];
    if (thread.time.total() == waited && !thread.has_ended_a_wait) {
      ++group.idle;
      continue;
    }
    waited = std::max(waited, thread.sampled_wait);
    add_time(group.time, thread.time);
    group.busiest.push_back({id, has_own_name(thread, process) ? thread.name : "", std::move(thread.time),
                             std::move(thread.cpu_series)});
  }
  for (auto& [name, group] : groups) {
    group.name = name;
    process.thread_groups.push_back(std::move(group));
  }
  keep_largest(process.thread_groups, [](const ThreadGroup& group) { return importance(group.time); });
  size_t room = max_listed_threads;
  for (ThreadGroup& group : process.thread_groups) {
    const size_t share = std::clamp<size_t>(room / 4, 1, max_rows);
    keep_largest(group.busiest, [](const ThreadRow& row) { return importance(row.time); }, share);
    room -= std::min(room, group.busiest.size());
  }

  std::vector<std::vector<Span>> sorted;
  sorted.reserve(spans_.size());
  for (Longest<Span>& longest : spans_) sorted.push_back(longest.take_sorted());
  process.timeline.all_spans = span_count_;
  for (size_t rank = 0; rank < max_spans_of_a_use; ++rank) {
    for (std::vector<Span>& spans : sorted) {
      if (rank < spans.size()) process.timeline.spans.push_back(std::move(spans[rank]));
    }
  }
}

}  // namespace ep::report
