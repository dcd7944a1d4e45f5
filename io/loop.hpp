// The daemon's one I/O thread. All of io/ is for that thread, except post().
//
// g++ 12 miscompiles some temporaries in coroutines. So everywhere, `co_await` is a statement of its own or
// the whole initialiser of a local, and an argument that owns memory or a handle is first stored in a local.
#pragma once

// Asio 1.81 uses std::exchange without including its header.
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <functional>
#include <memory>

#include "base/result.hpp"
#include "base/time.hpp"
#include "base/worker.hpp"

namespace boost::asio {
class io_context;
}

namespace ep::io {

template <typename T = void>
using Task = boost::asio::awaitable<T>;

boost::asio::io_context& context();

// Runs the loop until `main` ends. An exception that leaves a callback is logged, and the loop goes on.
void run(Task<> main);
// Starts a task, later. An exception that leaves it is logged.
void spawn(Task<> task);
// The same, keeping alive the object that the task is a member of.
void spawn(std::shared_ptr<const void> owner, Task<> task);
// From any thread.
void post(std::function<void()> function);

// Turns an exception that leaves the task into its error.
Task<Status> caught(Task<Status> task);

Task<> sleep_for(Nanos length);
// Runs a job that may block on `worker`, and goes on when it is done. The job may use the caller's locals.
// An exception that leaves the job is thrown again in the caller.
Task<> run_on(Worker& worker, const std::function<void()>& job);

// Where tasks wait for something to change.
class Signal {
 public:
  Signal();
  ~Signal();
  Signal(const Signal&) = delete;
  Signal& operator=(const Signal&) = delete;

  // Wakes those who are waiting now; it is not remembered, so wait in a loop on a condition.
  void notify();
  // False if the deadline came first.
  Task<bool> wait(Timestamp deadline = never);

 private:
  struct Waiters;
  std::shared_ptr<Waiters> waiters_;
};

// Calls a function at a time. It never does so after it has been destroyed.
class Alarm {
 public:
  explicit Alarm(std::function<void()> ring);
  ~Alarm();
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;

  // Replaces the time set before. `never` cancels it.
  void set(Timestamp time);
  void set_no_later_than(Timestamp time);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Calls `handler` with each of these signals, for the rest of the program.
void on_signals(std::initializer_list<int> numbers, std::function<void(int)> handler);

}  // namespace ep::io
