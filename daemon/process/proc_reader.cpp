#include "daemon/process/proc_reader.hpp"

#include <algorithm>
#include <cerrno>
#include <list>
#include <map>
#include <vector>

#include "base/log.hpp"
#include "base/thread.hpp"

namespace ep::daemon {
namespace {

// A job that has run this long no longer keeps the jobs of other processes waiting.
constexpr Nanos slow_proc_job = 25 * millisecond;

struct ProcJob {
  int pid = 0;
  std::function<void()> work;
  Timestamp deadline = never;
  std::optional<Status> outcome;
  io::Signal ended;
};
using ProcJobPtr = std::shared_ptr<ProcJob>;

// All of its state belongs to the I/O thread. A worker has only the function that it runs.
class ProcPool {
 public:
  void add(ProcJobPtr job) {
    waiting_.push_back(std::move(job));
    start_next();
  }

  void withdraw(const ProcJobPtr& job) { waiting_.remove(job); }

  bool is_stuck(int pid) const {
    const auto running = running_.find(pid);
    return running != running_.end() && monotonic_now() >= running->second.job->deadline;
  }

 private:
  struct Running {
    ProcJobPtr job;
    Timestamp slow_at = 0;
    std::unique_ptr<Worker> worker;
  };

  void start_next() {
    const auto next =
        std::ranges::find_if(waiting_, [&](const ProcJobPtr& job) { return !running_.contains(job->pid); });
    if (next == waiting_.end() || running_.size() >= max_proc_threads) return;
    const Timestamp now = monotonic_now();
    Timestamp all_slow_at = 0;
    for (const auto& [pid, running] : running_) all_slow_at = std::max(all_slow_at, running.slow_at);
    if (now < all_slow_at) return retry_.set_no_later_than(all_slow_at);
    try {
      if (!idle_) idle_ = std::make_unique<Worker>();
    } catch (const ThreadError& error) {
      if (no_thread_lines_.allows()) log::warning("/proc cannot be read for now: {}", error.what());
      return retry_.set_no_later_than(now + second);
    }
    const ProcJobPtr job = std::move(*next);
    waiting_.erase(next);
    idle_->post([this, pid = job->pid, work = std::exchange(job->work, nullptr)]() mutable {
      const Status outcome = catch_exceptions(work);
      work = nullptr;
      io::post([this, pid, outcome] { finish(pid, outcome); });
    });
    running_.emplace(job->pid, Running{job, now + slow_proc_job, std::move(idle_)});
    if (!waiting_.empty()) retry_.set_no_later_than(now + slow_proc_job);
  }

  void finish(int pid, const Status& outcome) {
    Running running = std::move(running_.extract(pid).mapped());
    if (!idle_) idle_ = std::move(running.worker);
    running.job->outcome = outcome;
    running.job->ended.notify();
    start_next();
  }

  std::list<ProcJobPtr> waiting_;
  std::map<int, Running> running_;  // by pid
  std::unique_ptr<Worker> idle_;
  log::Limiter no_thread_lines_{1, minute};
  io::Alarm retry_{[this] { start_next(); }};
};

// It is never destroyed, because a stuck job may end at any later time.
ProcPool& proc_pool() {
  static ProcPool& pool = *new ProcPool;
  return pool;
}

ProcJobPtr queue_proc_job(int pid, std::function<void()> work, Timestamp deadline) {
  auto job = std::make_shared<ProcJob>();
  job->pid = pid;
  job->work = std::move(work);
  job->deadline = deadline;
  proc_pool().add(job);
  return job;
}

Error proc_timeout() {
  return {"a read of /proc has not returned; the process, or a file system that it uses, may be stuck",
          ETIMEDOUT};
}

}  // namespace

io::Task<Status> run_proc_job(int pid, std::function<void()> job, Nanos limit) {
  if (proc_pool().is_stuck(pid)) co_return proc_timeout();
  const ProcJobPtr queued = queue_proc_job(pid, std::move(job), monotonic_now() + limit);
  co_await queued->ended.wait(queued->deadline);
  // If the daemon itself was paused past the deadline, the job gets a moment to end.
  if (!queued->outcome) co_await queued->ended.wait(monotonic_now() + 4 * slow_proc_job);
  if (queued->outcome) co_return *queued->outcome;
  proc_pool().withdraw(queued);
  co_return proc_timeout();
}

void release_off_thread(int pid, std::shared_ptr<void> object) {
  if (object) queue_proc_job(pid, [object = std::move(object)] {}, monotonic_now() + proc_deadline);
}

}  // namespace ep::daemon
