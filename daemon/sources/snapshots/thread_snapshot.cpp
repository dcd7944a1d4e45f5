#include "daemon/sources/snapshots/thread_snapshot.hpp"

#include <array>

#include "analysis/events/runtime_events.hpp"
#include "analysis/profile/wait_frames.hpp"
#include "analysis/snapshots/frames.hpp"
#include "analysis/snapshots/open_waits.hpp"
#include "daemon/sources/snapshots/thread_look.hpp"
#include "nettrace/block_builder.hpp"

namespace ep::daemon {
namespace {

constexpr Nanos time_between_looks = 500 * millisecond;
// A look that is too short for the app's threads, or for a busy machine, is repeated at the next length. A
// long one is stopped as soon as enough of its samples have arrived.
constexpr std::array<Nanos, 3> look_lengths{10 * millisecond, 40 * millisecond, 10 * second};
constexpr Nanos snapshot_patience = 20 * second;
constexpr Nanos snapshot_poll_interval = 20 * millisecond;
constexpr uint64_t thread_rundown_keyword = 0x10000;

// Looks at the threads twice with the runtime's sampler. The second look is the snapshot, and the first tells
// which threads stand still.
class ThreadSnapshot : public Source {
 public:
  ThreadSnapshot(AttachmentPtr attachment, std::shared_ptr<NameTracker> names, uint64_t buffer)
      : Source(attachment->process),
        attachment_(std::move(attachment)),
        names_(std::move(names)),
        buffer_(buffer) {}

 private:
  io::Task<Status> run() override;
  void on_stop() override;
  void on_abort() override;
  io::Task<Status> take();
  io::Task<Status> wait_for_names();
  io::Task<Status> look(ThreadLook& seen, uint64_t rundown_keywords);
  io::Task<Status> sample(ThreadLook& seen, uint64_t rundown_keywords, Nanos length);
  io::Task<> pause_between_looks();
  std::optional<analysis::OpenWaits::Wait> open_wait_of(uint64_t thread) const;
  analysis::ThreadStack describe(uint64_t id, const ThreadLook::Thread& thread) const;
  void send();

  AttachmentPtr attachment_;
  std::shared_ptr<NameTracker> names_;
  uint64_t buffer_;
  std::shared_ptr<Session> session_;
  ThreadLook earlier_;
  ThreadLook later_;
  std::unordered_map<uint64_t, bool> has_run_;  // between the looks; empty without /proc
  size_t look_length_ = 0;                      // an index into look_lengths
  uint64_t lost_ = 0;
};

io::Task<Status> ThreadSnapshot::run() {
  using enum nettrace::GapReason;
  Status taken = co_await take();
  if (taken && !stopping_) send();
  if (taken || taken.error().code == ENOTSUP || process_->is_suspected()) co_return taken;
  const int code = taken.error().code;
  emit(nettrace::Gap{code == ENOSPC ? no_room : code == ETIME ? daemon_stalled : other, 0, 0});
  co_return taken;
}

io::Task<Status> ThreadSnapshot::take() {
  co_await wait_out_start_up();
  Status status = co_await wait_for_names();
  if (status) status = co_await look(earlier_, 0);
  if (!status || stopping_) co_return status;
  co_await pause_between_looks();
  const bool needs_os_ids = analysis::owners_are_managed_ids(process_->facts().version);
  status = co_await look(later_, needs_os_ids ? thread_rundown_keyword : 0);
  if (!status || stopping_) co_return status;
  for (const auto& [id, thread] : later_.threads) process_->threads.name(process_->host_pid(), id);
  // This also leaves time for the events that end a wait to arrive.
  co_await names_->catch_up();
  co_await process_->threads.wait_for_names(monotonic_now() + 2 * second);
  co_return status;
}

io::Task<Status> ThreadSnapshot::wait_for_names() {
  const Timestamp deadline = monotonic_now() + snapshot_patience;
  Timestamp check_room_at = monotonic_now() + 300 * millisecond;
  while (!names_->has_snapshot() && !stopping_) {
    if (process_->start_up.is_suspended())
      co_return fail("it is suspended at its start, and has no managed threads until it is resumed");
    if (monotonic_now() >= deadline) {
      co_return fail("its runtime did not list its methods within {}; the app may be paused or stuck in a GC",
                     format_duration(snapshot_patience));
    }
    // The names never come if their session is held back.
    if (monotonic_now() >= check_room_at) {
      Status room = co_await attachment_->room->admit(attachment_->room->cost_of_session(true));
      if (!room) co_return room;
      check_room_at = monotonic_now() + second;
    }
    co_await pause_until(monotonic_now() + snapshot_poll_interval);
  }
  if (!names_->is_native_aot()) co_return Status();
  Error refusal = fail("it is a Native AOT app, whose runtime names no methods; use a native debugger");
  refusal.code = ENOTSUP;
  co_return refusal;
}

io::Task<Status> ThreadSnapshot::look(ThreadLook& seen, uint64_t rundown_keywords) {
  for (; look_length_ < look_lengths.size(); ++look_length_) {
    // Snapshots take turns, so that many at once do not use up the app's sessions.
    while (monotonic_now() < attachment_->thread_look_until && !stopping_)
      co_await pause_until(monotonic_now() + snapshot_poll_interval);
    if (stopping_) co_return Status();
    attachment_->thread_look_until = monotonic_now() + snapshot_patience;
    Status sampled = co_await sample(seen, rundown_keywords, look_lengths[look_length_]);
    attachment_->thread_look_until = 0;
    if (!sampled || seen.is_whole()) co_return sampled;
  }
  co_return fail("its runtime's sampler showed no threads; none of them may be in managed code");
}

io::Task<Status> ThreadSnapshot::sample(ThreadLook& seen, uint64_t rundown_keywords, Nanos length) {
  seen = ThreadLook();
  SessionSettings settings{.buffer = buffer_, .rundown_keywords = rundown_keywords, .stacks = true};
  settings.providers.push_back({.name = std::string(nettrace::sampler_provider), .keywords = 0});
  session_ = std::make_shared<Session>(attachment_, std::move(settings));
  session_->stop_after(length);
  // The handlers keep this source alive, because the session may outlast it.
  const auto self = std::static_pointer_cast<ThreadSnapshot>(shared_from_this());
  session_->start({.block =
                       [self, &seen](const nettrace::BlockPtr& block) {
                         seen.add(*block);
                         self->wake_.notify();
                       },
                   .changed = [self] { self->wake_.notify(); }});
  while (!session_->ended()) {
    if (seen.is_whole()) session_->stop();
    co_await wake_.wait();
  }
  const std::shared_ptr<Session> session = std::exchange(session_, nullptr);
  lost_ = session->lost();
  if (const auto& failure = session->failure()) co_return *failure;
  co_return Status();
}

// Equal stacks in both looks do not show that a thread has not run in between, but its CPU time does.
io::Task<> ThreadSnapshot::pause_between_looks() {
  std::vector<uint64_t> ids;
  if (process_->host_pid() != 0) {
    for (const auto& [id, thread] : earlier_.threads) ids.push_back(id);
  }
  const ThreadTable::CpuTimes before = co_await process_->threads.cpu_times(process_->host_pid(), ids);
  co_await pause_until(monotonic_now() + time_between_looks);
  const ThreadTable::CpuTimes after = co_await process_->threads.cpu_times(process_->host_pid(), ids);
  for (const auto& [id, time] : after) {
    if (before.contains(id)) has_run_[id] = time != before.at(id);
  }
}

// The owner is an OS thread id.
std::optional<analysis::OpenWaits::Wait> ThreadSnapshot::open_wait_of(uint64_t thread) const {
  std::optional<analysis::OpenWaits::Wait> found;
  for (const auto& of_session : attachment_->open_waits) {
    const auto waits = of_session.lock();
    if (waits && !found) found = waits->of(thread);
  }
  if (found && analysis::owners_are_managed_ids(process_->facts().version)) {
    const auto os_id = later_.os_ids.find(found->owner);
    found->owner = os_id == later_.os_ids.end() ? 0 : os_id->second;
  }
  return found;
}

analysis::ThreadStack ThreadSnapshot::describe(uint64_t id, const ThreadLook::Thread& thread) const {
  const ProcessFacts& facts = process_->facts();
  const auto before = earlier_.threads.find(id);
  const bool has_same_stack = before != earlier_.threads.end() && !before->second.has_moved &&
                              !thread.has_moved && before->second.stack == thread.stack;
  const auto wait = open_wait_of(id);
  const auto has_run = has_run_.find(id);
  const bool has_cpu_time = has_run != has_run_.end();
  // A waiter is woken whenever its lock is released, so its open wait says more than its CPU time.
  const bool stood_still =
      has_same_stack && (wait ? wait->since < earlier_.last : !has_cpu_time || !has_run->second);
  const bool is_outside = analysis::marks_managed_samples(facts.version) && !thread.in_managed_code;

  const analysis::NamedFrames frames = analysis::name_frames(thread.stack, later_.last, *names_->map());
  const analysis::ThreadSigns signs{.runtime_major = facts.major,
                                    .is_parked = stood_still && (has_cpu_time || is_outside),
                                    .has_open_wait = wait && wait->since < later_.last};
  analysis::ThreadStack described{.threads = static_cast<uint32_t>(later_.threads.size()),
                                  .name = process_->threads.name(process_->host_pid(), id),
                                  .state = analysis::state_of(frames, signs),
                                  .stood_still = stood_still};
  if (signs.has_open_wait && described.state == analysis::ThreadState::blocked) {
    described.lock = wait->lock;
    described.lock_owner = wait->owner;
  }
  return described;
}

void ThreadSnapshot::send() {
  set_streaming();
  if (lost_ > 0) emit(nettrace::Gap{nettrace::GapReason::runtime_buffer, lost_, 0});
  if (later_.has_too_many_threads) {
    warnings_.push_back(fmt::format("the snapshot holds only the first {} threads", max_snapshot_threads));
    emit(nettrace::Gap{nettrace::GapReason::other, 0, 0});
  }
  nettrace::BlockBuilder builder;
  for (const auto& [id, thread] : later_.threads) {
    builder.add(analysis::encode(describe(id, thread)).at(later_.last, id, thread.stack));
    if (builder.full()) emit(std::make_shared<nettrace::Block>(builder.finish()));
  }
  if (!builder.empty()) emit(std::make_shared<nettrace::Block>(builder.finish()));
  // The recording is kept for `status` until the policy's next run.
  earlier_ = later_ = ThreadLook();
  has_run_.clear();
}

void ThreadSnapshot::on_stop() {
  if (session_) session_->stop();
}

void ThreadSnapshot::on_abort() {
  if (session_) session_->abort();
}

}  // namespace

SourcePtr make_thread_snapshot(const AttachmentPtr& attachment, const std::shared_ptr<NameTracker>& names,
                               uint64_t buffer) {
  return std::make_shared<ThreadSnapshot>(attachment, names, buffer);
}

}  // namespace ep::daemon
