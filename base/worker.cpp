#include "base/worker.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/log.hpp"
#include "base/thread.hpp"

namespace ep {

struct Worker::State {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> jobs;  // the running one stays at the front
  bool abandoned = false;

  void run() {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return abandoned || !jobs.empty(); });
      if (jobs.empty()) return;
      auto job = std::move(jobs.front());
      lock.unlock();
      if (const Status done = catch_exceptions(job); !done) log::error("{}", done.error().message);
      job = nullptr;
      lock.lock();
      jobs.pop_front();
      changed.notify_all();
    }
  }
};

Worker::Worker() : state_(std::make_shared<State>()) {
  Result<std::thread> thread = start_thread([state = state_] { state->run(); });
  if (!thread) throw ThreadError(thread.error().message);
  thread->detach();
}

Worker::~Worker() {
  const std::lock_guard lock(state_->mutex);
  state_->abandoned = true;
  state_->changed.notify_all();
}

void Worker::post(std::function<void()> job) {
  const std::lock_guard lock(state_->mutex);
  state_->jobs.push_back(std::move(job));
  state_->changed.notify_all();
}

size_t Worker::backlog() const {
  const std::lock_guard lock(state_->mutex);
  return state_->jobs.size();
}

bool Worker::wait_until_idle(Nanos limit) {
  std::unique_lock lock(state_->mutex);
  return state_->changed.wait_for(lock, std::chrono::nanoseconds(limit),
                                  [&] { return state_->jobs.empty(); });
}

}  // namespace ep
