#include "daemon/sources/snapshots/heap_snapshot.hpp"

#include "analysis/events/runtime_events.hpp"
#include "base/log.hpp"
#include "daemon/process/spare_memory.hpp"
#include "daemon/sources/eventpipe/session.hpp"
#include "daemon/sources/snapshots/heap_cost.hpp"
#include "daemon/sources/snapshots/heap_walk.hpp"

namespace ep::daemon {
namespace {

constexpr uint64_t collect_keywords = 0x800001;     // GC and GCHeapCollect
constexpr uint64_t heap_walk_keywords = 0x1980001;  // those, GCHeapDump, Type and GCHeapAndTypeNames
constexpr uint64_t gc_rundown_keyword = 0x1;
constexpr Nanos longest_wait_for_last_collection = minute;

SessionSettings on_runtime(uint64_t keywords, uint64_t buffer = mebibyte) {
  // The runtime's heap events have no stacks, so nothing is gained by switching stacks off.
  return {.providers = {{.name = std::string(nettrace::runtime_provider), .keywords = keywords}},
          .buffer = buffer,
          .stacks = true,
          .of_heap_snapshot = true};
}

// What the runtime says of its memory after a collection.
struct ReportedMemory {
  uint64_t heap_bytes = 0;
  uint64_t heap_limit = 0;
  uint32_t load_percent = 0;

  void add(const nettrace::Block& block) {
    for (nettrace::RowReader rows(block); rows.next();) {
      const nettrace::Event& event = rows.row();
      if (event.type->kind == nettrace::Kind::gc_heap_stats) heap_bytes = analysis::decode_heap_bytes(event);
      if (analysis::is_gc_settings(*event.type)) heap_limit = analysis::decode_heap_limit(event);
      if (analysis::tells_memory_load(*event.type))
        load_percent = std::clamp(analysis::decode_memory_load(event), load_percent, 100U);
    }
  }
};

class HeapSnapshot : public Source {
 public:
  HeapSnapshot(AttachmentPtr attachment, const config::Policy& policy)
      : Source(attachment->process),
        attachment_(std::move(attachment)),
        situation_{.largest_buffer = policy.buffer, .force = policy.force} {}

 private:
  io::Task<Status> run() override;
  void on_stop() override;
  void on_abort() override;
  io::Task<Status> take();
  io::Task<Status> read_situation();
  io::Task<Status> ask_runtime_for_situation();
  io::Task<Status> walk(analysis::HeapSnapshotPlan plan);
  io::Task<Status> run_session(SessionSettings settings, HeapWalk::Emit take_block);
  io::Task<> wait_for_runtime();

  AttachmentPtr attachment_;
  HeapSituation situation_;
  std::shared_ptr<Session> session_;
  bool has_had_session_ = false;
  uint64_t lost_ = 0;
};

io::Task<Status> HeapSnapshot::run() {
  using enum nettrace::GapReason;
  co_await wait_out_start_up();
  OwnCollections& collections = attachment_->own_collections;
  while (attachment_->is_giving_large_snapshot && !stopping_) co_await process_->changed.wait();
  if (stopping_) co_return Status();

  attachment_->is_giving_large_snapshot = true;
  collections.begin_snapshot(monotonic_now());
  io::Task<Status> taking = io::caught(take());
  Status taken = co_await std::move(taking);
  if (has_had_session_) co_await wait_for_runtime();
  collections.end_snapshot(monotonic_now());
  attachment_->is_giving_large_snapshot = false;
  process_->changed.notify();

  if (taken || process_->is_suspected()) co_return taken;
  const int code = taken.error().code;
  const auto reason = code == ENOSPC  ? no_room
                      : code == ETIME ? daemon_stalled
                      : lost_ > 0     ? runtime_buffer
                                      : other;
  emit(nettrace::Gap{reason, lost_, 0});
  co_return taken;
}

io::Task<Status> HeapSnapshot::take() {
  if (process_->start_up.is_suspended())
    co_return fail("it is suspended at its start, and has no heap until it is resumed");
  Status status = co_await read_situation();
  if (!status || stopping_) co_return status;
  const Result<analysis::HeapSnapshotPlan> plan = plan_heap_snapshot(situation_);
  if (!plan) co_return plan.error();
  log::info("{}: a heap snapshot may pause it for {} and take {} of its memory", process_->label(),
            format_duration(plan->pause), format_size(plan->buffer_bytes));

  // The runtime describes each type only once. A session with no keywords makes it forget which it has.
  io::Task<Status> forgetting = run_session(on_runtime(0), {});
  status = co_await std::move(forgetting);
  if (!status || stopping_) co_return status;
  status = co_await walk(*plan);
  co_return status;
}

io::Task<Status> HeapSnapshot::read_situation() {
  co_await attachment_->room->look();
  const Limits& limits = attachment_->room->limits();
  situation_.runtime_major = process_->facts().major;
  situation_.memory = tighter_of(limits.cgroup_memory, machine_memory());
  if (limits.private_bytes == 0) {
    Status asked = co_await ask_runtime_for_situation();
    co_return asked;
  }
  situation_.memory = tighter_of(limits.address_space, situation_.memory);
  const Usage heap = attachment_->room->heap().value_or(Usage{0, limits.private_bytes});
  situation_.heap_bytes = std::min(heap.used != 0 ? heap.used : heap.limit, limits.private_bytes);
  co_return Status();
}

// For an app whose /proc is hidden. The GC's limit is below the container's, so the spare memory is not
// overestimated.
io::Task<Status> HeapSnapshot::ask_runtime_for_situation() {
  const auto reported = std::make_shared<ReportedMemory>();
  SessionSettings settings = on_runtime(collect_keywords, 8 * mebibyte);
  settings.rundown_keywords = gc_rundown_keyword;
  HeapWalk::Emit learn = [reported](const nettrace::BlockPtr& block) { reported->add(*block); };
  Status status = co_await run_session(std::move(settings), std::move(learn));
  if (!status) co_return status;
  if (reported->heap_bytes == 0) co_return fail("neither /proc nor its runtime tells the size of its heap");
  situation_.heap_bytes = reported->heap_bytes;
  const uint64_t limit = reported->heap_limit != 0 ? reported->heap_limit : situation_.memory.limit;
  // Outside a container the load is the machine's, and may be less than the heap's share of the GC's limit.
  const uint64_t used = std::max(limit / 100 * (reported->load_percent + 1), reported->heap_bytes);
  situation_.memory = tighter_of(Usage{used, limit}, situation_.memory);
  if (reported->heap_limit == 0 && situation_.runtime_major < 8)
    warnings_.emplace_back("the app's memory limit is not known, so only the machine's memory was checked");
  co_return Status();
}

io::Task<Status> HeapSnapshot::walk(analysis::HeapSnapshotPlan plan) {
  const auto walk =
      std::make_shared<HeapWalk>(plan, [this](const nettrace::BlockPtr& block) { emit(block); });
  SessionSettings settings = on_runtime(heap_walk_keywords, plan.buffer_bytes);
  settings.lossless = plan.lossless;
  HeapWalk::Emit pick = [walk](const nettrace::BlockPtr& block) { walk->add(block); };
  Status status = co_await run_session(std::move(settings), std::move(pick));
  walk->finish(status && lost_ == 0);
  if (!status) co_return status;
  if (lost_ > 0) {
    co_return fail("the snapshot is incomplete: it did not fit in a buffer of {} in the app; raise {}",
                   format_size(plan.buffer_bytes),
                   plan.buffer_bytes == situation_.largest_buffer ? "buffer" : "the app's memory limit");
  }
  if (!walk->has_all_parts() && !stopping_)
    co_return fail("its runtime did not walk the heap; the app may be exiting, or in a no-GC region");
  if (walk->has_all_parts()) set_streaming();
  co_return Status();
}

// The runtime does its work when the session starts, so the session is stopped at once.
io::Task<Status> HeapSnapshot::run_session(SessionSettings settings, HeapWalk::Emit take_block) {
  has_had_session_ = true;
  const bool collects = settings.providers.front().keywords != 0;
  const Timestamp asked = monotonic_now();
  session_ = std::make_shared<Session>(attachment_, std::move(settings));
  session_->stop_after(0);
  // The handlers keep this source alive, because the session may outlast it.
  const auto self = std::static_pointer_cast<HeapSnapshot>(shared_from_this());
  session_->start({.block = std::move(take_block),
                   .changed = [self] { self->wake_.notify(); },
                   .is_backed_up = [self] { return self->is_backed_up(); }});
  while (session_->state() == State::opening) co_await wake_.wait();
  // Up to .NET 10 the answer follows the pause. The collection's end comes too late for other recordings,
  // because the whole snapshot is sent before it.
  if (collects && !session_->ended() && situation_.runtime_major < 11)
    attachment_->own_collections.note_pause_between(asked, monotonic_now());
  while (!session_->ended()) co_await wake_.wait();
  const std::shared_ptr<Session> session = std::exchange(session_, nullptr);
  lost_ = session->lost();
  if (const auto& failure = session->failure()) co_return *failure;
  if (session->has_header() && session->header().pointer_size != 8)
    co_return fail("heap snapshots need a 64-bit process");
  co_return Status();
}

// .NET 8 and 9 collect once more after the stream has ended, and answer the next command after that.
io::Task<> HeapSnapshot::wait_for_runtime() {
  const Timestamp asked = monotonic_now();
  const Timestamp deadline = asked + longest_wait_for_last_collection;
  while (!stopping_ && monotonic_now() < deadline) {
    const Result<ipc::ProcessInfo> answer = co_await process_->client().process_info();
    if (answer || answer.error().code != ETIMEDOUT) break;
  }
  if (situation_.runtime_major < 10) attachment_->own_collections.note_pause_between(asked, monotonic_now());
}

void HeapSnapshot::on_stop() {
  if (session_) session_->stop();
}

void HeapSnapshot::on_abort() {
  if (session_) session_->abort();
}

}  // namespace

SourcePtr make_heap_snapshot(const AttachmentPtr& attachment, const config::Policy& policy) {
  return std::make_shared<HeapSnapshot>(attachment, policy);
}

}  // namespace ep::daemon
