// Orders of events, and shapes of waits, that a real app gives only by chance.
#include "analysis/snapshots/deadlocks.hpp"

#include "analysis/snapshots/open_waits.hpp"
#include "tests/catch.hpp"

namespace ep::analysis {
namespace {

void begin_wait(OpenWaits& waits, Timestamp time, uint64_t thread, uint64_t lock, uint64_t owner) {
  nettrace::EncodedEvent start{
      nettrace::make_event_type({.provider = nettrace::runtime_provider, .id = 81, .version = 2}), Buffer(3)};
  for (const uint64_t field : {lock, uint64_t{0}, owner}) put<uint64_t>(start.payload, field);
  waits.observe(start.at(time, thread));
}

void end_wait(OpenWaits& waits, Timestamp time, uint64_t thread) {
  const nettrace::EncodedEvent stop{
      nettrace::make_event_type({.provider = nettrace::runtime_provider, .id = 91, .version = 1}),
      Buffer(11)};
  waits.observe(stop.at(time, thread));
}

// `body` is where the method's code starts.
SeenThread stuck_in(uint64_t id, std::string_view method_name, uint64_t owner = 0, uint64_t lock = 0,
                    uint64_t body = 1000, uint64_t offset = 0) {
  const auto method = std::make_shared<nettrace::Method>();
  method->set_names("App", method_name, "");
  method->start = body;
  SeenThread thread{id,
                    {.state = ThreadState::blocked, .stood_still = true, .lock = lock, .lock_owner = owner}};
  thread.frames.push_back({body + offset, method});
  return thread;
}

std::string found_in(const std::vector<SeenThread>& threads) {
  std::string text;
  for (const Deadlock& deadlock : find_deadlocks(threads)) {
    text += deadlock.is_certain ? "certain" : "likely";
    for (const Deadlock::Waiter& waiter : deadlock.waiters) text += fmt::format(" {}", waiter.thread);
    text += ";";
  }
  return text;
}

}  // namespace

TEST_CASE("a lock's owner is the latest one named, in whatever order threads' events come") {
  OpenWaits waits;
  begin_wait(waits, 20, 2, 77, 9);
  end_wait(waits, 30, 2);
  begin_wait(waits, 10, 1, 77, 9);
  CHECK(!waits.of(2));
  REQUIRE(waits.of(1));
  CHECK(waits.of(1)->lock == 77);
  CHECK(waits.of(1)->owner == 0);
  begin_wait(waits, 40, 3, 77, 2);
  CHECK(waits.of(1)->owner == 2);
  waits.forget();
  CHECK(!waits.of(1));
}

TEST_CASE("an old wait keeps its owner while many other locks come and go") {
  OpenWaits waits;
  begin_wait(waits, 1, 1, 77, 9);
  for (uint64_t lock = 100; lock < 9000; ++lock) begin_wait(waits, 2, 2, lock, 3);
  CHECK(waits.of(1)->owner == 9);
}

TEST_CASE("a cycle is certain, without the threads that queue behind it") {
  CHECK(found_in({stuck_in(1, "Queued", 2), stuck_in(2, "A", 3), stuck_in(3, "B", 2),
                  stuck_in(4, "Late", 1)}) == "certain 2 3;");
  SeenThread moving = stuck_in(3, "B", 2);
  moving.facts.stood_still = false;
  CHECK(found_in({stuck_in(2, "A", 3), moving}).empty());
  CHECK(found_in({stuck_in(2, "A", 2)}).empty());
}

TEST_CASE("without owners, only threads at different places are a likely deadlock") {
  CHECK(found_in({stuck_in(1, "A"), stuck_in(2, "B")}) == "likely 1 2;");
  CHECK(found_in({stuck_in(1, "A", 2), stuck_in(2, "B")}) == "likely 1 2;");
  CHECK(found_in({stuck_in(1, "A"), stuck_in(2, "A", 0, 0, 1000, 8)}) == "likely 1 2;");
  CHECK(found_in({stuck_in(1, "A"), stuck_in(2, "A")}).empty());
  CHECK(found_in({stuck_in(1, "A"), stuck_in(2, "A", 0, 0, 5000)}).empty());
  CHECK(found_in({stuck_in(1, "A", 0, 77), stuck_in(2, "B", 0, 77)}).empty());
  CHECK(found_in({stuck_in(1, "A", 9), stuck_in(2, "B", 8)}).empty());
}

}  // namespace ep::analysis
