#include "daemon/sources/exit_inquiry.hpp"

#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "base/log.hpp"
#include "base/text.hpp"
#include "daemon/process/crash_report_finder.hpp"
#include "daemon/process/exit_status.hpp"
#include "daemon/process/proc_reader.hpp"

namespace ep::daemon {
namespace {

using analysis::CrashReport;
using analysis::OomKill;

// The recordings' files stay open until the inquiry is over, and a stopping daemon waits 4 s for them.
constexpr Nanos longest_inquiry = 3 * second;

void add_status(analysis::Exit& exit, const std::optional<int>& status) {
  if (!status) return;
  if (WIFSIGNALED(*status)) exit.signal = static_cast<uint32_t>(WTERMSIG(*status));
  if (WIFEXITED(*status)) exit.code = WEXITSTATUS(*status);
}

void add_report(analysis::Exit& exit, Result<CrashReportFinder::Found> found) {
  if (!found) {
    exit.report = found.error().code == ENOENT ? CrashReport::absent : CrashReport::unreadable;
    exit.report_note = valid_utf8(found.error().message, 1024);
    return;
  }
  exit.report = CrashReport::found;
  exit.report_note = valid_utf8(found->path, 1024);
  exit.exception_type = std::move(found->thread.exception_type);
  exit.frames = std::move(found->thread.frames);
  if (found->thread.signal != 0) exit.signal = found->thread.signal;
}

void add_oom_kill(analysis::Exit& exit, const LastMemory& memory) {
  const bool may_be_killed = exit.signal == SIGKILL || (exit.signal == 0 && exit.code < 0);
  if (!may_be_killed || exit.report == CrashReport::found) return;
  const bool was_nearly_full = memory.usage.limit != 0 && memory.usage.used >= memory.usage.limit / 10 * 9;
  if (!memory.cgroup_has_just_killed.value_or(was_nearly_full)) return;
  exit.oom_kill = memory.cgroup_has_just_killed.has_value() ? OomKill::counted : OomKill::likely;
  exit.memory_limit = memory.usage.limit;
  exit.memory_used = memory.usage.used;
}

bool shows_crash_or_kill(const analysis::Exit& exit) {
  return exit.report == CrashReport::found || exit.oom_kill != OomKill::no ||
         (exit.signal != 0 && !exit.was_asked_for());
}

}  // namespace

void ExitInquiry::prepare() {
  if (finder_ || !asks_for_crash_reports(process_->facts())) return;
  finder_ = std::make_shared<CrashReportFinder>(process_->facts(), process_->host_pid(), process_->uid());
  io::spawn(shared_from_this(), open_report_folder());
}

io::Task<> ExitInquiry::open_report_folder() {
  const auto open = [finder = finder_, folders = folders_] { return finder->prepare(folders); };
  const Result<Status> prepared = co_await read_proc(process_->host_pid(), open);
  if (!prepared || *prepared || process_->gone()) co_return;
  warnings_ = {"a crash report would be missed: " + prepared->error().message};
  log::warning("{}: {}", process_->label(), warnings_.front());
}

io::Task<> ExitInquiry::inquire() {
  const auto pid_file = std::make_shared<FileDescriptor>(process_->take_pid_file());
  const auto ask = [pid = process_->host_pid(), pid_file, limits = room_->reader(), finder = finder_,
                    folders = folders_] {
    // The cgroup is read first, because a container's is removed soon after its process.
    const LastMemory memory = limits->read_after_exit();
    analysis::Exit exit;
    add_status(exit, exit_status(pid, pid_file->get()));
    if (finder) add_report(exit, finder->find(folders));
    add_oom_kill(exit, memory);
    return exit;
  };
  Result<analysis::Exit> exit = co_await read_proc(process_->host_pid(), ask, longest_inquiry);
  if (!exit) {
    log::warning("{}: the cause of its end is not known: {}", process_->label(), exit.error().message);
    co_return;
  }
  // Near a limit all sessions are closed, and then no stream is there to be cut.
  if (shows_crash_or_kill(*exit)) process_->note_crash_or_kill();
  if (exit->report == CrashReport::found)
    log::info("{}: took its crash report from {}", process_->label(), exit->report_note);
  if (process_->vanished()) exit_ = std::move(*exit);
}

io::Task<std::optional<analysis::Exit>> ExitInquiry::result() {
  if (!std::exchange(begun_, true)) {
    if (!process_->shut_down_in_order()) co_await inquire();
    release_off_thread(process_->host_pid(), std::move(finder_));
    done_ = true;
    finished_.notify();
  }
  const Timestamp deadline = monotonic_now() + longest_inquiry + second;
  while (!done_ && monotonic_now() < deadline) co_await finished_.wait(deadline);
  co_return exit_;
}

}  // namespace ep::daemon
