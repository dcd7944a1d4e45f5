// Reads of a process's /proc entries and files, away from the I/O thread. Such a read blocks for as long as
// the process holds its memory lock or its file system does not answer.
//
// The jobs of one process run one at a time and in order. All processes share one thread, and another is
// started only while a job is slow, so a stuck process delays only its own jobs. Call these on the I/O
// thread.
#pragma once

#include <optional>
#include <type_traits>

#include "io/loop.hpp"

namespace ep::daemon {

constexpr Nanos proc_deadline = 5 * second;
// With this many processes stuck at once, the jobs of all others wait too, and fail at their deadlines.
constexpr size_t max_proc_threads = 64;

// In place of a pid, for jobs that belong to no one process.
constexpr int process_list_queue = -1;
constexpr int cpu_events_queue = -2;

// Fails with ETIMEDOUT after `limit`, and at once while an earlier job of the process is past its deadline. A
// job that has begun still runs to its end, so it must own all that it uses: capture by value.
io::Task<Status> run_proc_job(int pid, std::function<void()> job, Nanos limit = proc_deadline);

// The same, for a job that returns something.
template <typename Job, typename Value = std::invoke_result_t<Job&>>
io::Task<Result<Value>> read_proc(int pid, Job job, Nanos limit = proc_deadline) {
  const auto value = std::make_shared<std::optional<Value>>();
  std::function<void()> keep_value = [value, job = std::move(job)]() mutable { value->emplace(job()); };
  const Status ran = co_await run_proc_job(pid, std::move(keep_value), limit);
  if (!ran) co_return ran.error();
  co_return Result<Value>(std::move(**value));
}

// Releases an object whose destructor may block, on a worker and after the process's earlier jobs.
void release_off_thread(int pid, std::shared_ptr<void> object);

}  // namespace ep::daemon
