#include "daemon/service/captures.hpp"

#include "config/limits.hpp"

namespace ep::daemon {
namespace {

// A reader at the other end of a pipe may never read.
constexpr Nanos longest_wait_for_output = 2 * minute;

config::Policy capture_policy(const Capture& capture) {
  config::Policy policy{.name = capture.core ? "core command" : "heap command"};
  policy.snapshot = capture.core ? config::Snapshot::core : config::Snapshot::heap;
  policy.core_type = capture.core.value_or(policy.core_type);
  policy.force = capture.force;
  policy.buffer = config::max_buffer;
  policy.stacks = false;
  policy.rundown = {};
  return policy;
}

// Closes the sink once it has written nothing for a long time.
io::Task<> close_when_stuck(std::weak_ptr<sinks::Sink> watched) {
  for (uint64_t written = 0;;) {
    co_await io::sleep_for(longest_wait_for_output);
    const SinkPtr sink = watched.lock();
    if (!sink) co_return;
    const uint64_t now_written = sink->ledger().tally().bytes;
    if (std::exchange(written, now_written) == now_written && sink->queued_bytes() > 0)
      sink->close(monotonic_now(), {});
  }
}

}  // namespace

io::Task<CaptureResult> take_capture(Service& service, Capture capture) {
  if (!capture.output || !*capture.output) co_return fail("the request came without a file to write to");
  const Result<Candidates> candidates = find_candidates(service, capture.process);
  if (!candidates) co_return candidates.error();
  if (candidates->processes.size() != 1) co_return *candidates;
  const ProcessRow process = candidates->processes.front();
  const auto failure = [&](const std::string& reason) {
    return fail("cannot take a {} of {} (pid {}): {}", capture.core ? "core" : "heap snapshot", process.name,
                process.pid, reason);
  };

  const SinkPtr sink = sinks::make_single_stream_sink(std::move(*capture.output));
  io::spawn(close_when_stuck(sink));
  io::Gather<Recorder::RunResult> run;
  const Status started =
      service.recorder.run_once(capture_policy(capture), process.instance, {}, run.add(), {{sink, true}});
  if (!started) co_return failure(started.error().message);
  const std::vector<Recorder::RunResult> results = co_await run.results();
  const RecordingStatus& status = results.front().status;
  const sinks::Tally written = sink->ledger().tally();
  if (status.state == RecordingState::failed) co_return failure(status.warnings.back());
  if (!written.problem.empty()) co_return failure(written.problem);
  if (written.dropped() > 0)
    co_return failure("it is incomplete, because the output was too slow to take it");
  co_return Captured{status.warnings};
}

io::Task<> take_capture_alone(config::Discovery discovery, Capture capture, CaptureResult& result) {
  io::Task<Result<Service*>> starting = start_own_service(std::move(discovery), capture.process);
  const Result<Service*> service = co_await std::move(starting);
  if (!service) {
    result = service.error();
    co_return;
  }
  io::Task<CaptureResult> taking = take_capture(**service, std::move(capture));
  CaptureResult taken = co_await std::move(taking);
  result = std::move(taken);
  [[maybe_unused]] const Status stopped = co_await (*service)->stop_collecting();
}

}  // namespace ep::daemon
