#include "daemon/sources/snapshots/thread_snapshot.hpp"

#include <array>

#include "analysis/events/runtime_events.hpp"
#include "analysis/profile/wait_frames.hpp"
#include "analysis/snapshots/frames.hpp"
#include "analysis/snapshots/open_waits.hpp"
#include "daemon/sources/snapshots/snapshot_pace.hpp"
#include "daemon/sources/snapshots/thread_look.hpp"
#include "nettrace/block_builder.hpp"

namespace ep::daemon {
namespace {

constexpr Nanos time_between_looks = 500 * millisecond;
// A look that is too short for the app's threads, or for a busy machine, is repeated at the next length. A
// long one is stopped as soon as enough of its samples have arrived.
constexpr std::array<Nanos, 4> look_lengths{4 * millisecond, 12 * millisecond, 40 * millisecond, 10 * second};
constexpr Nanos longest_look_in_series = 500 * millisecond;
constexpr int ticks_of_too_long_look = 9;
constexpr Nanos snapshot_patience = 20 * second;
constexpr Nanos snapshot_poll_interval = 20 * millisecond;
constexpr uint64_t thread_rundown_keyword = 0x10000;

// Looks at the threads with the runtime's sampler. The latest look is the snapshot, and the one before tells
// which threads stand still. In a series the previous snapshot serves as that one.
class ThreadSnapshot : public ThreadSnapshotSource {
 public:
  ThreadSnapshot(AttachmentPtr attachment, std::shared_ptr<NameTracker> names, const config::Policy& policy)
      : ThreadSnapshotSource(attachment->process),
        attachment_(std::move(attachment)),
        names_(std::move(names)),
        buffer_(policy.buffer),
        pace_(policy.every.value_or(minute)),
        goes_on_(is_snapshot_series(policy)) {}

  void take_one_now() override {
    is_requested_ = true;
    wake_.notify();
  }
  void end_after_next() override { goes_on_ = false; }

 private:
  io::Task<Status> run() override;
  void on_stop() override;
  void on_abort() override;
  io::Task<Status> take();
  Timestamp conclude(const Status& taken);
  io::Task<Status> wait_for_names();
  io::Task<Status> look_again();
  io::Task<Status> look(ThreadLook& seen);
  io::Task<Status> sample(ThreadLook& seen, Nanos length);
  bool needs_os_ids() const;
  std::optional<analysis::OpenWaits::Wait> open_wait_of(uint64_t thread) const;
  analysis::ThreadStack describe(uint64_t id, const ThreadLook::Thread& thread) const;
  Nanos send();

  AttachmentPtr attachment_;
  std::shared_ptr<NameTracker> names_;
  uint64_t buffer_;
  SnapshotPace pace_;
  bool goes_on_;
  bool is_requested_ = false;
  std::shared_ptr<Session> session_;
  ThreadLook latest_;
  Timestamp earlier_look_ = 0;
  size_t look_length_ = 0;  // an index into look_lengths
  Timestamp names_due_ = 0;
  uint64_t lost_ = 0;
};

io::Task<Status> ThreadSnapshot::run() {
  co_await wait_out_start_up();
  Status taken;
  while (!stopping_) {
    taken = co_await take();
    const Timestamp due = conclude(taken);
    if (!goes_on_) break;
    if (!taken) warnings_ = {taken.error().message};
    taken = Status();
    while (!stopping_ && !is_requested_ && monotonic_now() < due) co_await wake_.wait(due);
  }
  // The recording is kept for `status` until the policy's next run.
  latest_ = ThreadLook();
  co_return taken;
}

io::Task<Status> ThreadSnapshot::take() {
  // Whoever asks for a snapshot wants to know of waits that began since the previous one too.
  const bool looks_twice = is_requested_ || latest_.threads.empty();
  Status status = co_await wait_for_names();
  if (status) status = co_await look_again();
  if (status && looks_twice) {
    co_await pause_until(monotonic_now() + time_between_looks);
    status = co_await look_again();
  }
  if (looks_twice) is_requested_ = false;
  if (!status || stopping_) co_return status;
  for (const auto& [id, thread] : latest_.threads) process_->threads.name(process_->host_pid(), id);
  // Both ways leave time for the events that end a wait to arrive. A series keeps to the limit on how often
  // the app lists its methods.
  if (goes_on_) {
    co_await pause_until(std::max(names_due_, latest_.last + arrival_delay));
  } else {
    co_await names_->catch_up();
  }
  co_await process_->threads.wait_for_names(monotonic_now() + 2 * second);
  co_return status;
}

// Sends the snapshot, or a gap in its place. Returns the time for the next of a series.
Timestamp ThreadSnapshot::conclude(const Status& taken) {
  using enum nettrace::GapReason;
  if (stopping_) return never;
  if (taken) {
    const Timestamp due = pace_.after_snapshot(latest_.last, send());
    if (goes_on_ && pace_.is_slowed())
      warnings_.emplace_back("snapshots come less often than `every` says, as the app has many threads");
    return due;
  }
  const int code = taken.error().code;
  if (code == ENOTSUP) return never;
  // A paused app misses a snapshot of a series and loses nothing by it. `status` still gives the reason.
  if (!process_->is_suspected() && (!goes_on_ || code == ENOSPC || code == ETIME))
    emit(nettrace::Gap{code == ENOSPC ? no_room : code == ETIME ? daemon_stalled : other, 0, 0});
  return pace_.after_failure(monotonic_now(), code != ENOSPC);
}

io::Task<Status> ThreadSnapshot::wait_for_names() {
  if (goes_on_ && process_->facts().major < 5) {
    co_return Error{
        "on .NET Core 3.1 snapshots are not repeated more than once a minute, as other sessions can keep the "
        "runtime's sampler running",
        ENOTSUP};
  }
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

io::Task<Status> ThreadSnapshot::look_again() {
  ThreadLook seen;
  Status status = co_await look(seen);
  if (!status || stopping_) co_return status;
  std::vector<uint64_t> ids;
  if (process_->host_pid() != 0) {
    for (const auto& [id, thread] : seen.threads) ids.push_back(id);
  }
  const ThreadTable::CpuTimes times = co_await process_->threads.cpu_times(process_->host_pid(), ids);
  seen.compare_with(latest_, times);
  earlier_look_ = latest_.last;
  latest_ = std::move(seen);
  co_return status;
}

io::Task<Status> ThreadSnapshot::look(ThreadLook& seen) {
  for (size_t step = look_length_; step < look_lengths.size(); ++step) {
    // Snapshots take turns, so that many at once do not use up the app's sessions.
    while (monotonic_now() < attachment_->thread_look_until && !stopping_)
      co_await pause_until(monotonic_now() + snapshot_poll_interval);
    if (stopping_) co_return Status();
    attachment_->thread_look_until = monotonic_now() + snapshot_patience;
    const Nanos length = std::min(look_lengths[step], goes_on_ ? longest_look_in_series : never);
    Status sampled = co_await sample(seen, length);
    attachment_->thread_look_until = 0;
    pace_.charge(seen.samples, seen.frames, monotonic_now());
    look_length_ = step > 0 && seen.ticks >= ticks_of_too_long_look ? step - 1 : step;
    if (!sampled || seen.is_whole() || stopping_) co_return sampled;
  }
  co_return fail("its runtime's sampler showed no threads; none of them may be in managed code");
}

bool ThreadSnapshot::needs_os_ids() const {
  const auto has_waits = [](const auto& of_session) {
    const auto waits = of_session.lock();
    return waits && !waits->empty();
  };
  return analysis::owners_are_managed_ids(process_->facts().version) &&
         std::ranges::any_of(attachment_->open_waits, has_waits);
}

io::Task<Status> ThreadSnapshot::sample(ThreadLook& seen, Nanos length) {
  seen = ThreadLook();
  SessionSettings settings{
      .buffer = buffer_, .rundown_keywords = needs_os_ids() ? thread_rundown_keyword : 0, .stacks = true};
  settings.providers.push_back({.name = std::string(nettrace::sampler_provider), .keywords = 0});
  session_ = std::make_shared<Session>(attachment_, std::move(settings));
  session_->stop_after(length);
  // The handlers keep this source alive, because the session may outlast it.
  const auto self = std::static_pointer_cast<ThreadSnapshot>(shared_from_this());
  session_->start({.block =
                       [self, &seen](const nettrace::BlockPtr& block) {
                         seen.add(*block);
                         if (self->goes_on_)
                           self->names_due_ = std::max(self->names_due_, self->names_->ask_for_names(*block));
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

// The owner is an OS thread id.
std::optional<analysis::OpenWaits::Wait> ThreadSnapshot::open_wait_of(uint64_t thread) const {
  std::optional<analysis::OpenWaits::Wait> found;
  for (const auto& of_session : attachment_->open_waits) {
    const auto waits = of_session.lock();
    if (waits && !found) found = waits->of(thread);
  }
  if (found && analysis::owners_are_managed_ids(process_->facts().version)) {
    const auto os_id = latest_.os_ids.find(found->owner);
    found->owner = os_id == latest_.os_ids.end() ? 0 : os_id->second;
  }
  return found;
}

analysis::ThreadStack ThreadSnapshot::describe(uint64_t id, const ThreadLook::Thread& thread) const {
  const ProcessFacts& facts = process_->facts();
  const auto wait = open_wait_of(id);
  // A waiter is woken whenever its lock is released, so its open wait says more than its CPU time.
  const bool has_waited = wait && thread.here_since <= earlier_look_ && wait->since < earlier_look_;
  const Timestamp still_since = has_waited ? wait->since : wait ? latest_.last : thread.still_since;
  const bool stood_still = still_since < latest_.last;
  const bool is_outside = analysis::marks_managed_samples(facts.version) && !thread.in_managed_code;

  const analysis::NamedFrames frames = analysis::name_frames(thread.stack, latest_.last, *names_->map());
  const analysis::ThreadSigns signs{.runtime_major = facts.major,
                                    .is_parked = stood_still && (thread.cpu_time != 0 || is_outside),
                                    .has_open_wait = wait && wait->since < latest_.last};
  analysis::ThreadStack described{.threads = static_cast<uint32_t>(latest_.threads.size()),
                                  .name = process_->threads.name(process_->host_pid(), id),
                                  .state = analysis::state_of(frames, signs),
                                  .stood_still = stood_still,
                                  .still_for = latest_.last - still_since};
  if (signs.has_open_wait && described.state == analysis::ThreadState::blocked) {
    described.lock = wait->lock;
    described.lock_owner = wait->owner;
  }
  return described;
}

// Returns how long the thread that last began to wait has stood at its place.
Nanos ThreadSnapshot::send() {
  using enum analysis::ThreadState;
  warnings_.clear();
  set_streaming();
  if (lost_ > 0) emit(nettrace::Gap{nettrace::GapReason::runtime_buffer, lost_, 0});
  if (latest_.has_too_many_threads) {
    warnings_.push_back(fmt::format("the snapshot holds only the first {} threads", max_snapshot_threads));
    emit(nettrace::Gap{nettrace::GapReason::other, 0, 0});
  }
  nettrace::BlockBuilder builder;
  Nanos shortest_wait = never;
  for (const auto& [id, thread] : latest_.threads) {
    const analysis::ThreadStack described = describe(id, thread);
    if (described.state == waiting || described.state == blocked)
      shortest_wait = std::min(shortest_wait, latest_.last - thread.here_since);
    builder.add(analysis::encode(described).at(latest_.last, id, thread.stack));
    if (builder.full()) emit(std::make_shared<nettrace::Block>(builder.finish()));
  }
  if (!builder.empty()) emit(std::make_shared<nettrace::Block>(builder.finish()));
  return shortest_wait;
}

void ThreadSnapshot::on_stop() {
  if (session_) session_->stop();
}

void ThreadSnapshot::on_abort() {
  if (session_) session_->abort();
}

}  // namespace

bool is_snapshot_series(const config::Policy& policy) {
  return policy.snapshot == config::Snapshot::threads && policy.every && *policy.every < minute;
}

SourcePtr make_thread_snapshot(const AttachmentPtr& attachment, const std::shared_ptr<NameTracker>& names,
                               const config::Policy& policy) {
  return std::make_shared<ThreadSnapshot>(attachment, names, policy);
}

}  // namespace ep::daemon
