// The rules that read thread snapshots, on made traces.
#include <functional>

#include "tests/report/helpers.hpp"
#include "tests/report/made_trace.hpp"

namespace ep::test {
namespace {

using analysis::ThreadState;
using Stack = MadeTrace::Methods;

// One snapshot of a made trace.
struct Snapshot {
  MadeTrace& trace;
  Nanos at;

  bool is_troubled() const { return at >= 12 * second; }
  void moves(uint64_t thread, const Stack& stack, ThreadState state = ThreadState::waiting) const {
    trace.thread_stack(at, thread, {.state = state}, stack);
  }
  void stands(uint64_t thread, const Stack& stack, Nanos since = 12 * second,
              ThreadState state = ThreadState::waiting, uint64_t owner = 0) const {
    trace.thread_stack(at, thread,
                       {.state = state,
                        .stood_still = at > since,
                        .lock = owner,
                        .lock_owner = owner,
                        .still_for = at - since},
                       stack);
  }
};

struct Course {
  bool work_stops = false;
  double queued = 0;  // in the trouble
  Arguments options;
};

// The report on 12 s of health and 20 s of trouble, with a snapshot every 4 s.
Json with_snapshots(const std::function<void(const Snapshot&)>& each, const Course& course = {}) {
  const TempDir folder;
  MadeTrace trace("Shop", "all", 100, "10.0.1");
  for (Nanos at = 0; at <= 32 * second; at += second) {
    const Snapshot snapshot{trace, at};
    trace.counter(at, "threadpool-completed-items-count",
                  snapshot.is_troubled() && course.work_stops ? 0 : 50);
    trace.counter(at, "threadpool-queue-length", snapshot.is_troubled() ? course.queued : 0, "Mean");
    if (at % (4 * second) != 0) continue;
    snapshot.stands(100, {"System.ConsolePal.Read", "Shop.Program.Main"}, 0);
    each(snapshot);
  }
  Arguments arguments = course.options;
  arguments.push_back(trace.save(folder / "a.nettrace"));
  return process_in(arguments);
}

std::string sentence_of(const Json& process) {
  return process["findings"].empty() ? "" : process["findings"][0]["text"].get<std::string>();
}

const std::string event_wait = "System.Threading.ManualResetEventSlim.Wait";
const std::string sleep_call = "System.Threading.Thread.Sleep";
const std::string lock_wait = "System.Threading.Monitor.Enter_Slowpath";
const std::string dispatch = "System.Threading.ThreadPoolWorkQueue.Dispatch";

// A thread that sleeps between jobs, and then stays at `stack`.
auto stops_at(const Stack& stack) {
  return [stack](const Snapshot& now) {
    now.is_troubled() ? now.stands(7, stack) : now.moves(7, {sleep_call, "Shop.Jobs.Loop"});
  };
}

}  // namespace

TEST_CASE("a thread that stops at a new place hangs, also if that was before the range") {
  const auto stops = stops_at({event_wait, "Shop.Jobs.Approve", "Shop.Jobs.Loop"});
  const std::string sentence =
      "Work hangs: 1 thread has been waiting for an event in Shop.Jobs.Approve for at least 20s.";
  const Json process = with_snapshots(stops);
  CHECK(sentence_of(process) == sentence);
  CHECK(process["findings"][0]["since_ms"] == 10'000);
  CHECK(process["threads"]["snapshots"] == 9);
  const Json place = row_with(process["threads"]["places"], "method", "Shop.Jobs.Approve");
  CHECK(place["waits_for"] == "event");
  CHECK(place["still_ms"] == 20'000);
  CHECK(sentence_of(with_snapshots(stops, {.options = {"--since", "-6s"}})) == sentence);
  CHECK(sentence_of(with_snapshots(stops, {.options = {"--until", "+17s"}})).empty());
}

TEST_CASE("a thread that waits for work does not hang when the work ends") {
  const Course ends{.work_stops = true};
  const auto take =
      stops_at({event_wait, "System.Collections.Concurrent.BlockingCollection`1.Take", "Shop.Jobs.Next"});
  CHECK(kinds_of(with_snapshots(take, ends)).empty());
  CHECK(kinds_of(with_snapshots(stops_at({sleep_call, "Shop.Jobs.Rest"}), ends)).empty());

  const Stack next{event_wait, "Shop.Jobs.Next"};
  const Json usual = with_snapshots(
      [&](const Snapshot& now) { now.is_troubled() ? now.stands(7, next) : now.moves(7, next); }, ends);
  CHECK(kinds_of(usual).empty());
  CHECK(contains(row_with(usual["checks"], "topic", "other hangs")["reason"].get<std::string>(),
                 "Shop.Jobs.Next"));
  const auto was_busy = [&](const Snapshot& now) {
    now.is_troubled() ? now.stands(7, next) : now.moves(7, {"Shop.Jobs.Import"}, ThreadState::running);
  };
  CHECK(kinds_of(with_snapshots(was_busy, ends)).empty());
}

TEST_CASE("one blocked work item hangs only if the app's work has stopped") {
  const auto blocks = [](const Snapshot& now) {
    if (now.is_troubled())
      now.stands(7, {"System.Threading.Tasks.Task.InternalWaitCore", "Shop.Bank.Pay", dispatch});
  };
  CHECK(kinds_of(with_snapshots(blocks)).empty());
  CHECK(contains(sentence_of(with_snapshots(blocks, {.work_stops = true})),
                 "waiting for a task in Shop.Bank.Pay"));
}

TEST_CASE("snapshots show a deadlock that is older than the trace") {
  const auto cross = [](uint64_t first_owner, uint64_t second_owner) {
    return with_snapshots([=](const Snapshot& now) {
      now.stands(7, {lock_wait, "Shop.Stock.Take"}, 0, ThreadState::blocked, first_owner);
      now.stands(8, {lock_wait, "Shop.Bank.Pay"}, 0, ThreadState::blocked, second_owner);
      now.stands(9, {event_wait, "Shop.Cache.Load"}, 0);
    });
  };
  CHECK(sentence_of(cross(0, 0)) ==
        "A likely deadlock has lasted at least 32s: thread 7 in Shop.Stock.Take and thread 8 in "
        "Shop.Bank.Pay are "
        "stuck at locks whose holders are not known.");
  CHECK(cross(8, 7)["findings"].at(0)["confidence"] == "certain");
  CHECK(kinds_of(cross(9, 9)) == "hang");
}

TEST_CASE("a finalizer that waits is named") {
  CHECK(sentence_of(with_snapshots(stops_at({sleep_call, "Shop.File.Flush", "Shop.File.Finalize"}))) ==
        "The finalizer thread is blocked: it has been asleep in Shop.File.Flush for at least 20s.");
}

TEST_CASE("a pool that cannot grow starves when its workers are blocked and work is queued") {
  const auto blocked = [](const Snapshot& now) {
    for (uint64_t thread = 1; thread <= 4; ++thread)
      now.moves(thread, {sleep_call, "Shop.Mail.Send", dispatch});
  };
  CHECK(kinds_of(with_snapshots(blocked)).empty());
  CHECK(sentence_of(with_snapshots(blocked, {.queued = 80})) ==
        "The thread pool starved for at least 20s: its queue reached 80 items, while up to 4 work items were "
        "asleep in Shop.Mail.Send.");
}

TEST_CASE("threads leak if their number keeps climbing, and not if it steps up once") {
  const auto gather = [](uint64_t first, uint64_t per_second) {
    return with_snapshots([=](const Snapshot& now) {
      const uint64_t count =
          now.is_troubled() ? first + per_second * static_cast<uint64_t>(now.at / second - 12) : 0;
      for (uint64_t thread = 0; thread < count; ++thread)
        now.moves(200 + thread, {sleep_call, "Shop.Feed.Listen"});
    });
  };
  CHECK(sentence_of(gather(8, 2)) ==
        "Threads leak: the number that are asleep in Shop.Feed.Listen grew from 0 to 48 in 24s (2.0 a "
        "second).");
  CHECK(kinds_of(gather(60, 0)).empty());
}

}  // namespace ep::test
