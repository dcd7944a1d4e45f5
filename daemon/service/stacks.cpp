#include "daemon/service/stacks.hpp"

#include <csignal>

#include "base/text.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

bool fits_choice(const ProcessRow& row, const ProcessChoice& choice) {
  const bool has_pid = choice.pid == std::to_string(row.pid) || choice.pid == std::to_string(row.host_pid);
  return (choice.pid.empty() || has_pid) && (choice.name.empty() || glob_match(choice.name, row.name)) &&
         row.instance.starts_with(lowercase(choice.instance));
}

// Gives one Candidate if the choice is clear. A process that cannot be reached counts only if none can.
Result<Candidates> find_candidates(const Service& service, const ProcessChoice& choice) {
  Candidates candidates;
  std::optional<Error> unreachable;
  for (const ProcessRow& row : list_processes(*service.processes).processes) {
    if (!fits_choice(row, choice)) continue;
    if (row.problem.empty()) candidates.processes.push_back(row);
    if (!row.problem.empty()) unreachable = fail("cannot reach pid {}: {}", row.pid, row.problem);
  }
  if (!candidates.processes.empty()) return candidates;
  if (unreachable) return *unreachable;
  const std::string wanted = !choice.pid.empty()        ? "the pid " + choice.pid
                             : !choice.name.empty()     ? "the name '" + choice.name + "'"
                             : !choice.instance.empty() ? "the instance '" + choice.instance + "'"
                                                        : "";
  if (wanted.empty()) return candidates;
  return fail("no .NET process with {} has been found; `eventpiped ps` lists those that can be seen", wanted);
}

config::Policy stacks_policy() {
  config::Policy policy{.name = "stacks command"};
  policy.snapshot = config::Snapshot::threads;
  policy.stacks = policy.rundown.live_names = true;
  return policy;
}

struct TakenBatches {
  nettrace::OriginPtr origin;
  std::vector<nettrace::BatchPtr> batches;
};

Stacks read_stacks(const ProcessRow& process, const TakenBatches& taken, const RecordingStatus& status) {
  Stacks stacks{.process = process, .warnings = status.warnings};
  std::vector<analysis::SeenThread> threads;
  for (const nettrace::BatchPtr& batch : taken.batches) {
    for (nettrace::RowReader rows(batch->block); rows.next();) {
      if (!analysis::is_thread_stack(*rows.row().type)) continue;
      threads.push_back(analysis::read_thread(rows.row(), *taken.origin->names));
      stacks.time = rows.row().time + batch->utc_offset;
    }
  }
  stacks.deadlocks = analysis::find_deadlocks(threads);
  stacks.groups = analysis::group_stacks(threads, stacks.deadlocks);
  return stacks;
}

}  // namespace

io::Task<StacksResult> take_stacks(Service& service, ProcessChoice choice) {
  const Result<Candidates> candidates = find_candidates(service, choice);
  if (!candidates) co_return candidates.error();
  if (candidates->processes.size() != 1) co_return *candidates;
  const ProcessRow process = candidates->processes.front();
  const auto failure = [&process](const std::string& reason) {
    return fail("cannot take the stacks of {} (pid {}): {}", process.name, process.pid, reason);
  };

  const auto taken = std::make_shared<TakenBatches>();
  const auto keep = [taken](const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch) {
    taken->origin = origin;
    taken->batches.push_back(batch);
  };
  io::Gather<Recorder::RunResult> run;
  const Status started = service.recorder.run_once(stacks_policy(), process.instance, keep, run.add());
  if (!started) co_return failure(started.error().message);
  const std::vector<Recorder::RunResult> results = co_await run.results();
  const RecordingStatus& status = results.front().status;
  if (status.state == RecordingState::failed) co_return failure(status.warnings.front());
  co_return read_stacks(process, *taken, status);
}

io::Task<> take_stacks_alone(config::Discovery discovery, ProcessChoice choice, StacksResult& result) {
  // Never destroyed: tasks that are still waiting refer to it.
  static auto& service = *new Service("", nullptr, false);
  // A signal stops the sessions, because one that is only closed stays in the app.
  io::on_signals({SIGINT, SIGTERM, SIGHUP},
                 [](int) { io::spawn(service.recorder.stop_all(monotonic_now() + 4 * second)); });
  const int pid = static_cast<int>(ipc::procfs::leading_number(choice.pid));
  const Result<std::string> socket = pid != 0 ? ipc::find_socket_of(pid) : Error{};
  config::Config config;
  if (!socket) config.discovery = std::move(discovery);
  config.discovery.listen.reset();
  if (const Status applied = service.apply(config, false, Listener::OnFailure::refuse); !applied) {
    result = applied.error();
    co_return;
  }
  if (socket) service.processes->add_socket(*socket);
  co_await service.processes->settle(monotonic_now() + 6 * second);
  io::Task<StacksResult> taking = take_stacks(service, std::move(choice));
  StacksResult taken = co_await std::move(taking);
  result = std::move(taken);
  [[maybe_unused]] const Status stopped = co_await service.stop_collecting();
}

}  // namespace ep::daemon
