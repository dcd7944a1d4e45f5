#include "daemon/process/proc_reader.hpp"

#include <future>
#include <set>
#include <stdexcept>
#include <thread>

#include "tests/catch.hpp"
#include "tests/support/system.hpp"

namespace ep::daemon {
namespace {

io::Task<> read_beside_a_stuck_process() {
  constexpr int stuck = 1, healthy = 2;
  std::promise<void> unblock;
  auto owned = std::make_shared<int>(7);
  const std::weak_ptr<int> watched = owned;
  auto blocking = [owned = std::move(owned), until = unblock.get_future().share()] {
    until.wait();
    return *owned;
  };
  const auto late = co_await read_proc(stuck, std::move(blocking), 10 * millisecond);
  REQUIRE(!late);
  CHECK(late.error().code == ETIMEDOUT);

  const auto answer = [] { return 42; };
  const auto other = co_await read_proc(healthy, answer, test::patience);
  CHECK((other && *other == 42));
  const auto behind = co_await read_proc(stuck, answer, hour);
  CHECK(!behind);
  CHECK(!watched.expired());

  unblock.set_value();
  bool recovered = false;
  for (const Timestamp end = monotonic_now() + test::patience; !recovered && monotonic_now() < end;) {
    co_await io::sleep_for(millisecond);
    const auto again = co_await read_proc(stuck, answer);
    recovered = static_cast<bool>(again);
  }
  CHECK(recovered);
  CHECK(watched.expired());
}

io::Task<> note_reading_thread(int pid, std::vector<std::thread::id>& threads) {
  const auto identify = [] { return std::this_thread::get_id(); };
  const auto thread = co_await read_proc(pid, identify, test::patience);
  threads.push_back(thread ? *thread : std::thread::id());
}

io::Task<> read_a_thousand_processes() {
  std::vector<std::thread::id> threads;
  for (int pid = 1; pid <= 1000; ++pid) io::spawn(note_reading_thread(pid, threads));
  while (threads.size() < 1000) co_await io::sleep_for(millisecond);
  const std::set<std::thread::id> distinct(threads.begin(), threads.end());
  CHECK(distinct.size() <= max_proc_threads);
  CHECK(!distinct.contains(std::thread::id()));
  CHECK(!distinct.contains(std::this_thread::get_id()));
}

io::Task<> read_with_a_job_that_throws() {
  const auto throwing = []() -> int { throw std::runtime_error("out of room"); };
  const auto result = co_await read_proc(1, throwing, test::patience);
  REQUIRE(!result);
  CHECK(test::contains(result.error().message, "out of room"));
}

}  // namespace

TEST_CASE("proc reader: a stuck process delays only itself, and its job may outlive the caller") {
  io::run(read_beside_a_stuck_process());
}

TEST_CASE("proc reader: a thousand processes share few threads") {
  io::run(read_a_thousand_processes());
}

TEST_CASE("proc reader: an exception in a job is its error") {
  io::run(read_with_a_job_that_throws());
}

}  // namespace ep::daemon
