#include "daemon/control/stacks_reply.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/names/spelling.hpp"
#include "base/text.hpp"

namespace ep::daemon {
namespace {

using analysis::Deadlock;
using analysis::StackGroup;
using analysis::ThreadState;

constexpr size_t most_listed_threads = 6;

std::string count_of_threads(size_t count) {
  return fmt::format("{} thread{}", count, count == 1 ? "" : "s");
}

std::string thread_label(uint64_t id, const std::string& name) {
  return name.empty() ? std::to_string(id) : fmt::format("{} ({})", id, name);
}

std::string short_list(std::vector<std::string> items) {
  const size_t left_out = items.size() - std::min(items.size(), most_listed_threads);
  items.resize(items.size() - left_out);
  return join(items, ", ") + (left_out > 0 ? fmt::format(" and {} more", left_out) : "");
}

std::vector<std::string> deadlock_lines(const Deadlock& deadlock) {
  const std::string count = count_of_threads(deadlock.waiters.size());
  if (deadlock.is_certain) {
    std::vector<std::string> lines{fmt::format("Deadlock: {} wait for each other's locks", count)};
    for (const Deadlock::Waiter& waiter : deadlock.waiters) {
      lines.push_back(fmt::format("  {} waits in {} for a lock that {} holds",
                                  thread_label(waiter.thread, waiter.name),
                                  analysis::as_in_source(waiter.method), waiter.lock_owner));
    }
    return lines;
  }
  std::map<std::string, std::vector<std::string>> by_method;
  for (const Deadlock::Waiter& waiter : deadlock.waiters)
    by_method[analysis::as_in_source(waiter.method)].push_back(thread_label(waiter.thread, waiter.name));
  std::vector<std::string> lines{fmt::format(
      "Likely deadlock: {} stay blocked on locks at different places, and the owners are not known", count)};
  for (const auto& [method, threads] : by_method)
    lines.push_back(fmt::format("  in {}: {}", method, short_list(threads)));
  return lines;
}

std::vector<std::string> group_lines(const StackGroup& group) {
  std::vector<std::string> threads;
  threads.reserve(group.ids.size());
  for (size_t i = 0; i < group.ids.size(); ++i) threads.push_back(thread_label(group.ids[i], group.names[i]));
  std::vector<std::string> owners;
  owners.reserve(group.lock_owners.size());
  for (const uint64_t owner : group.lock_owners) owners.push_back(std::to_string(owner));
  std::string state(analysis::thread_state_name(group.state));
  if (group.state == ThreadState::blocked) state += " on a lock";
  if (!owners.empty()) state += " held by " + short_list(owners);
  std::vector<std::string> lines{
      fmt::format("{} {}: {}", count_of_threads(group.ids.size()), state, short_list(threads))};
  for (const std::string& frame : group.stack) lines.push_back("  " + analysis::method_display(frame));
  return lines;
}

std::string idle_line(const std::vector<std::string>& names) {
  std::map<std::string, size_t> counts;
  for (const std::string& name : names) {
    if (!name.empty()) ++counts[name];
  }
  std::vector<std::string> kinds;
  kinds.reserve(counts.size());
  for (const auto& [name, count] : counts)
    kinds.push_back(count == 1 ? name : fmt::format("{} ({})", name, count));
  return count_of_threads(names.size()) + " idle" + (kinds.empty() ? "" : ": " + short_list(kinds));
}

std::string stacks_text(const Stacks& stacks) {
  size_t threads = 0;
  for (const StackGroup& group : stacks.groups) threads += group.ids.size();
  const ProcessRow& process = stacks.process;
  std::string text =
      printable(fmt::format("{} (pid {}), .NET {}: {} at {}", process.name, process.pid, process.version,
                            count_of_threads(threads), rfc3339(stacks.time))) +
      "\n";
  const auto add_paragraph = [&](const std::vector<std::string>& lines) {
    text += "\n";
    for (const std::string& line : lines) text += printable(line) + "\n";
  };
  for (const Deadlock& deadlock : stacks.deadlocks) add_paragraph(deadlock_lines(deadlock));
  std::vector<std::string> idle;
  for (const StackGroup& group : stacks.groups) {
    if (group.state == ThreadState::idle) {
      idle.insert(idle.end(), group.names.begin(), group.names.end());
    } else {
      add_paragraph(group_lines(group));
    }
  }
  if (!idle.empty()) add_paragraph({idle_line(idle)});
  return text;
}

nlohmann::ordered_json deadlock_json(const Deadlock& deadlock) {
  using nlohmann::ordered_json;
  std::vector<uint64_t> threads;
  threads.reserve(deadlock.waiters.size());
  ordered_json waits = ordered_json::array();
  for (const Deadlock::Waiter& waiter : deadlock.waiters) {
    threads.push_back(waiter.thread);
    waits.push_back(
        {{"thread", waiter.thread},
         {"method", waiter.method},
         {"display", analysis::method_display(waiter.method)},
         {"lock_owner", waiter.lock_owner == 0 ? ordered_json() : ordered_json(waiter.lock_owner)}});
  }
  return {{"confidence", deadlock.is_certain ? "certain" : "likely"}, {"threads", threads}, {"waits", waits}};
}

std::string stacks_json(const Stacks& stacks) {
  using nlohmann::ordered_json;
  ordered_json deadlocks = ordered_json::array();
  for (const Deadlock& deadlock : stacks.deadlocks) deadlocks.push_back(deadlock_json(deadlock));
  ordered_json threads = ordered_json::array();
  for (const StackGroup& group : stacks.groups) {
    threads.push_back({{"ids", group.ids},
                       {"name", group.names.front()},
                       {"names", group.names},
                       {"state", std::string(analysis::thread_state_name(group.state))},
                       {"lock_owners", group.lock_owners},
                       {"stack", group.stack}});
  }
  const ordered_json document{{"pid", stacks.process.pid},    {"instance", stacks.process.instance},
                              {"name", stacks.process.name},  {"runtime", stacks.process.version},
                              {"time", rfc3339(stacks.time)}, {"deadlocks", deadlocks},
                              {"threads", threads},           {"warnings", stacks.warnings}};
  return document.dump(2, ' ', true, ordered_json::error_handler_t::replace) + "\n";
}

std::vector<std::string> candidate_lines(const Candidates& candidates) {
  if (candidates.processes.empty())
    return {"no .NET process has been found; `eventpiped ps --host` lists those with a socket elsewhere"};
  std::vector<std::string> lines{"there are several processes; choose one with -p, -n or --instance"};
  for (const ProcessRow& row : candidates.processes)
    lines.push_back(fmt::format("  {} (pid {}), instance {}", row.name, row.pid, row.instance));
  return lines;
}

}  // namespace

ControlReply candidates_reply(const Candidates& candidates) {
  return {2, "", candidate_lines(candidates)};
}

ControlReply stacks_reply(const StacksResult& result, bool as_json) {
  if (const auto* error = std::get_if<Error>(&result)) return {1, "", {error->message}};
  if (const auto* candidates = std::get_if<Candidates>(&result)) return candidates_reply(*candidates);
  const auto& stacks = std::get<Stacks>(result);
  ControlReply reply{0, as_json ? stacks_json(stacks) : stacks_text(stacks), {}};
  for (const std::string& warning : stacks.warnings) reply.errors.push_back("warning: " + warning);
  return reply;
}

}  // namespace ep::daemon
