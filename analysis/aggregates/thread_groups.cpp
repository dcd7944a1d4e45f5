#include "analysis/aggregates/thread_groups.hpp"

#include <map>

#include "analysis/aggregates/ranking.hpp"

namespace ep::report {
namespace {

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

// A sort key: first the time outside TimeCategory::wait, which is mostly idle waiting for work, then all the
// time.
std::pair<Nanos, Nanos> importance(const TimeUse& time) {
  return {time.total() - time.totals[index_of(TimeCategory::wait)], time.total()};
}

void add_time(TimeUse& sum, const TimeUse& part) {
  accumulate(sum.cpu_in_other_uses, part.cpu_in_other_uses);
  for (size_t category = 0; category < category_count; ++category) {
    accumulate(sum.totals.at(category), part.totals.at(category));
    sum.events.at(category).merge(part.events.at(category));
  }
}

// A thread that nobody named has its creator's name.
bool has_own_name(const Thread& thread, const Aggregates& process) {
  constexpr size_t kernel_name_bytes = 15;
  return !thread.name.empty() && thread.name != "dotnet" &&
         thread.name != process.name.substr(0, kernel_name_bytes);
}

// Nothing for a thread that has no known role, name or entry method.
std::optional<std::string> group_of(const Thread& thread, const Names& names, const Aggregates& process) {
  Role role = thread.id == process.pid ? Role::main : role_by_text(names[thread.entry]);
  if (role == Role::unknown) role = role_by_text(thread.name);
  // The app's own threads compile at tier 1 too, when they replace a running loop.
  const bool is_apps = thread.entry != Names::none || has_own_name(thread, process);
  if (role == Role::unknown && (thread.role != Role::tiered_jit || !is_apps)) role = thread.role;
  constexpr auto role_names =
      std::to_array({"", "Main thread", "Pool workers", "GC", "Finalizer", "Tiered JIT", "Runtime helpers"});
  if (role != Role::unknown) return role_names.at(static_cast<size_t>(role));
  if (has_own_name(thread, process)) return with_numbers_folded(thread.name);
  if (thread.entry == Names::none) return std::nullopt;
  return as_in_source(names[thread.entry]);
}

// The groups that do not fit in a table become its last row.
void join_smallest(std::vector<ThreadGroup>& groups) {
  if (groups.size() <= max_rows) return;
  ThreadGroup rest{.name = "(other groups)"};
  for (; groups.size() >= max_rows; groups.pop_back()) {
    rest.threads += groups.back().threads;
    rest.idle += groups.back().idle;
    add_time(rest.time, groups.back().time);
  }
  groups.push_back(std::move(rest));
}

}  // namespace

std::string describe_thread(const Thread& thread, const Names& names, const Aggregates& process) {
  const std::optional<std::string> name =
      has_own_name(thread, process) ? thread.name : group_of(thread, names, process);
  return name ? fmt::format("thread {} ({})", thread.id, *name) : fmt::format("thread {}", thread.id);
}

std::vector<ThreadGroup> group_threads(Threads& threads, const Names& names, const Aggregates& process) {
  std::map<std::string, ThreadGroup> by_name;
  for (auto& [id, thread] : threads.all()) {
    ThreadGroup& group = by_name[group_of(thread, names, process).value_or("Other threads")];
    ++group.threads;
    Nanos& waited = thread.time.totals[index_of(TimeCategory::wait)];
    if (thread.time.total() == waited && !thread.has_ended_a_wait) {
      ++group.idle;
      continue;
    }
    waited = std::max(waited, thread.sampled_wait);
    add_time(group.time, thread.time);
    group.busiest.push_back({id, has_own_name(thread, process) ? thread.name : "", std::move(thread.time),
                             std::move(thread.cpu_series)});
  }
  if (threads.untracked_time().total() > 0)
    by_name["(threads past the limit)"].time = threads.untracked_time();

  std::vector<ThreadGroup> groups;
  for (auto& [name, group] : by_name) {
    group.name = name;
    groups.push_back(std::move(group));
  }
  keep_largest(groups, [](const ThreadGroup& group) { return importance(group.time); }, groups.size());
  join_smallest(groups);
  size_t room = max_listed_threads;
  for (ThreadGroup& group : groups) {
    const size_t share = std::clamp<size_t>(room / 4, 1, max_rows);
    keep_largest(group.busiest, [](const ThreadRow& row) { return importance(row.time); }, share);
    room -= std::min(room, group.busiest.size());
  }
  return groups;
}

}  // namespace ep::report
