#include "daemon/sources/room.hpp"

#include <algorithm>

#include "analysis/events/runtime_events.hpp"
#include "base/log.hpp"
#include "daemon/process/proc_reader.hpp"

namespace ep::daemon {
namespace {

// Stopping the counters in a heap that is already full can abort the app too, so they go before it fills.
constexpr Nanos time_to_shed = 500 * millisecond;
// Private memory this far above the GC's limit is mostly native, and says nothing of the heap.
constexpr uint64_t most_native_overhead = 128 * mebibyte;

// A method takes about 270 bytes in a rundown, and 65 more in the buffer.
constexpr int64_t rundown_bytes_of_method = 350;
constexpr int64_t least_rundown_bytes = mebibytes(4);

constexpr const char* hidden_limits =
    "its limits on threads, open files and memory cannot be read from /proc, so tracing is not held back "
    "near "
    "them; let eventpiped see the app's PID namespace (shareProcessNamespace, or --pid)";

}  // namespace

Room::Room(ProcessPtr process)
    : process_(std::move(process)),
      reader_(std::make_shared<LimitsReader>(process_->host_pid(), process_->facts())) {}

// The size after the latest collection, plus what the process has grown by since.
std::optional<Usage> Room::heap() const {
  const uint64_t limit = reported_heap_limit_ != 0 ? reported_heap_limit_ : limits_.heap_limit;
  const uint64_t now = limits_.private_bytes;
  if (limit == 0) return std::nullopt;
  if (!heap_after_gc_) return Usage{now > limit + most_native_overhead ? 0 : now, limit};
  const uint64_t then = private_bytes_after_gc_.value_or(now);
  const uint64_t used =
      std::min(now == 0 ? *heap_after_gc_ : now, *heap_after_gc_ + now - std::min(now, then));
  return Usage{used + (monotonic_now() < growing_until_ ? coming_growth_ : 0), limit};
}

void Room::note_heap_size(uint64_t bytes, Timestamp time) {
  if (bytes > largest_heap_ && heap_after_gc_) {
    const Nanos interval = std::max(time - last_gc_at_, 20 * millisecond);
    coming_growth_ =
        std::min(bytes - largest_heap_, gibibyte) * (time_to_shed / millisecond) / (interval / millisecond);
    growing_until_ = monotonic_now() + second;
  }
  largest_heap_ = std::max(largest_heap_, bytes);
  last_gc_at_ = time;
  heap_after_gc_ = bytes;
  private_bytes_after_gc_.reset();
}

io::Task<> Room::refresh() {
  if (std::exchange(reading_, true)) {
    while (reading_) co_await read_.wait();
    co_return;
  }
  const auto read = [reader = reader_] { return reader->read(); };
  const Result<Limits> limits = co_await read_proc(process_->host_pid(), read);
  if (limits) limits_ = *limits;
  is_blind_ = !limits || (limits->threads == 0 && !process_->is_suspected());
  static bool has_told_of_hidden_limits = false;
  if (is_blind_ && !std::exchange(has_told_of_hidden_limits, true))
    log::info("{}: {}", process_->label(), hidden_limits);
  if (heap_after_gc_ && !private_bytes_after_gc_) private_bytes_after_gc_ = limits_.private_bytes;
  promised_ = {};
  read_at_ = monotonic_now();
  reading_ = false;
  read_.notify();
  tell_of_shortage();
}

void Room::tell_of_shortage() {
  if (!check_running(managed_provider_cost) || !check_running(cost_of_session(true)))
    process_->changed.notify();
}

io::Task<> Room::follow() {
  const auto due = [this] {
    const Nanos interval = look_interval(limits_, heap());
    return interval < second ? read_at_ + interval : shared_wake_near(read_at_ + interval);
  };
  do {
    if (monotonic_now() >= due()) co_await refresh();
    co_await process_->changed.wait(due());
  } while (!process_->gone() && process_->open_sessions() + process_->opening_sources() > 0);
  following_ = false;
}

io::Task<> Room::look(Nanos max_age) {
  if (reading_ || monotonic_now() - read_at_ > max_age) co_await refresh();
}

Cost Room::cost_of_session(bool with_rundown) const {
  Cost cost = has_had_session_ ? session_cost : first_session_cost;
  if (with_rundown)
    cost.bytes_to_stop = std::max(least_rundown_bytes, most_methods_ * rundown_bytes_of_method);
  return cost;
}

io::Task<Status> Room::admit(Cost cost) {
  co_await look();
  Status room = check_room(limits_, heap(), cost, Moment::opening, promised_);
  if (!room) co_return room;
  promised_.add(cost);
  if (!std::exchange(following_, true)) io::spawn(shared_from_this(), follow());
  co_return room;
}

Status Room::check_running(const Cost& cost) const {
  return check_room(limits_, heap(), cost, Moment::running);
}

uint64_t Room::affordable_buffer(uint64_t wanted) const {
  if (!limits_.cgroup_memory) return wanted;
  return std::min(wanted, static_cast<uint64_t>(std::max(limits_.cgroup_memory->spare() / 4, mebibytes(1))));
}

void Room::observe(const nettrace::Block& block) {
  for (const auto [type_id, count] : block.type_counts) {
    const nettrace::EventType& type = *(*block.types)[type_id];
    if (type.kind == nettrace::Kind::rundown_method) methods_in_rundown_ += count;
    most_methods_ = std::max(most_methods_, methods_in_rundown_);
    if (analysis::ends_rundown(type)) methods_in_rundown_ = 0;
  }
  const auto tells_of_heap = [&](const nettrace::TypeCount& count) {
    const nettrace::EventType& type = *(*block.types)[count.type_id];
    return analysis::is_gc_settings(type) || (type.kind == nettrace::Kind::gc_heap_stats && heap());
  };
  if (std::ranges::none_of(block.type_counts, tells_of_heap)) return;
  for (nettrace::RowReader rows(block); rows.next();) {
    const nettrace::Event& event = rows.row();
    if (analysis::is_gc_settings(*event.type)) reported_heap_limit_ = analysis::decode_heap_limit(event);
    if (event.type->kind == nettrace::Kind::gc_heap_stats)
      note_heap_size(analysis::decode_heap_bytes(event), event.time);
  }
  tell_of_shortage();
}

std::vector<std::string> Room::warnings() const {
  if (!is_blind_) return {};
  return {hidden_limits};
}

}  // namespace ep::daemon
