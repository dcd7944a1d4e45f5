#include "io/loop.hpp"

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <list>

#include "base/log.hpp"
#include "base/thread.hpp"

namespace ep::io {
namespace {

namespace asio = boost::asio;

asio::steady_timer::time_point to_time_point(Timestamp time) {
  return asio::steady_timer::time_point(std::chrono::nanoseconds(time));
}

void report_exception(const std::exception_ptr& thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const std::exception& exception) {
    log::error("{}", error_of(exception).message);
  }
}

struct SignalWatch {
  asio::signal_set signals{context()};
  std::function<void(int)> handler;

  void wait() {
    signals.async_wait([this](const boost::system::error_code& error, int number) {
      if (error) return;
      handler(number);
      wait();
    });
  }
};

}  // namespace

// Never destroyed: a sink's thread that is stuck past its deadline may post at any later time.
asio::io_context& context() {
  static asio::io_context& the_context = *new asio::io_context(1);
  return the_context;
}

void run(Task<> main) {
  std::exception_ptr failure;
  asio::co_spawn(context(), std::move(main), [&](const std::exception_ptr& thrown) {
    failure = thrown;
    context().stop();
  });
  context().restart();
  while (!context().stopped()) {
    try {
      context().run();
    } catch (const std::exception&) {
      report_exception(std::current_exception());
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void spawn(Task<> task) {
  spawn(nullptr, std::move(task));
}

void spawn(std::shared_ptr<const void> owner, Task<> task) {
  // co_spawn alone may start it at once, inside a caller that is not ready for its effects.
  asio::post(context(), [owner = std::move(owner), task = std::move(task)]() mutable {
    asio::co_spawn(context(), std::move(task),
                   [owner](const std::exception_ptr& thrown) { report_exception(thrown); });
  });
}

void post(std::function<void()> function) {
  asio::post(context(), std::move(function));
}

Task<Status> caught(Task<Status> task) {
  try {
    Status status = co_await std::move(task);
    co_return status;
  } catch (const std::exception& exception) {
    co_return error_of(exception);
  }
}

Task<> sleep_for(Nanos length) {
  Signal nothing;
  co_await nothing.wait(monotonic_now() + length);
}

Task<> run_on(Worker& worker, const std::function<void()>& job) {
  Signal done;
  std::exception_ptr thrown;
  worker.post([&] {
    try {
      job();
    } catch (const std::exception&) {
      thrown = std::current_exception();
    }
    post([&done] { done.notify(); });
  });
  co_await done.wait();
  if (thrown) std::rethrow_exception(thrown);
}

struct Signal::Waiters {
  std::list<asio::steady_timer> timers;
};

Signal::Signal() : waiters_(std::make_shared<Waiters>()) {}

Signal::~Signal() = default;

void Signal::notify() {
  for (asio::steady_timer& timer : waiters_->timers) timer.cancel();
}

Task<bool> Signal::wait(Timestamp deadline) {
  const std::shared_ptr<Waiters> waiters = waiters_;
  const auto timer = waiters->timers.emplace(waiters->timers.end(), context(), to_time_point(deadline));
  const auto [cancelled] = co_await timer->async_wait(asio::as_tuple(asio::use_awaitable));
  waiters->timers.erase(timer);
  co_return static_cast<bool>(cancelled);
}

struct Alarm::State {
  asio::steady_timer timer{context()};
  std::function<void()> ring;
  Timestamp time = never;
  uint64_t setting = 0;  // a timer that has already fired cannot be cancelled, only ignored
};

Alarm::Alarm(std::function<void()> ring) : state_(std::make_shared<State>()) {
  state_->ring = std::move(ring);
}

Alarm::~Alarm() {
  ++state_->setting;
}

void Alarm::set(Timestamp time) {
  if (std::exchange(state_->time, time) == time) return;
  const uint64_t setting = ++state_->setting;
  state_->timer.expires_at(to_time_point(time));
  if (time == never) return;
  state_->timer.async_wait([weak = std::weak_ptr(state_), setting](const boost::system::error_code&) {
    const std::shared_ptr<State> state = weak.lock();
    if (!state || state->setting != setting) return;
    state->time = never;
    state->ring();
  });
}

void Alarm::set_no_later_than(Timestamp time) {
  if (time < state_->time) set(time);
}

void on_signals(std::initializer_list<int> numbers, std::function<void(int)> handler) {
  static std::list<SignalWatch>& watches = *new std::list<SignalWatch>;
  SignalWatch& watch = watches.emplace_back();
  for (const int number : numbers) watch.signals.add(number);
  watch.handler = std::move(handler);
  watch.wait();
}

}  // namespace ep::io
