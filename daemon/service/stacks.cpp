#include "daemon/service/stacks.hpp"

namespace ep::daemon {
namespace {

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
  io::Task<Result<Service*>> starting = start_own_service(std::move(discovery), choice);
  const Result<Service*> service = co_await std::move(starting);
  if (!service) {
    result = service.error();
    co_return;
  }
  io::Task<StacksResult> taking = take_stacks(**service, std::move(choice));
  StacksResult taken = co_await std::move(taking);
  result = std::move(taken);
  [[maybe_unused]] const Status stopped = co_await (*service)->stop_collecting();
}

}  // namespace ep::daemon
