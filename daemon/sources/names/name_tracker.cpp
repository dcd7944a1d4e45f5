#include "daemon/sources/names/name_tracker.hpp"

#include "analysis/events/runtime_events.hpp"

#include <algorithm>

namespace ep::daemon {
namespace {

constexpr uint64_t loader_and_jit_keywords = 0x18;
constexpr uint64_t ready_to_run_keyword = 0x2000000000;
// The whole rundown must fit. It is a ceiling, and costs nothing until it is used.
constexpr uint64_t snapshot_buffer = 256 * mebibyte;

// A snapshot costs the app about 3 microseconds a method. After a burst for its warm-up, they are spaced so
// as to stay under a thousandth of its time.
constexpr int snapshot_burst = 6;
constexpr Nanos least_snapshot_spacing = second;
constexpr Nanos least_snapshot_price = 10 * second;
constexpr Nanos snapshot_price_per_method = 3 * millisecond;
constexpr Nanos usual_snapshot_time = 500 * millisecond;
constexpr Nanos longest_wait_for_names = 2 * second;
constexpr size_t max_unsized_methods = 4096;
constexpr uint64_t large_method_bytes = 32 * kibibyte;

uint64_t names_rundown_keywords(const Process& process) {
  return process.facts().major >= 9 ? loader_and_jit_keywords : config::default_rundown_keywords;
}

// Its rundown is the last snapshot of a process that exits.
SessionSettings live_names_settings(const Process& process) {
  // Method loads are sent only at the verbose level, whatever their metadata says.
  return {.providers = {{.name = std::string(nettrace::runtime_provider),
                         .keywords = loader_and_jit_keywords | ready_to_run_keyword,
                         .level = config::Level::verbose,
                         .events = {config::EventFilter::Mode::include, {143, 144, 152, 159}}}},
          .rundown_keywords = names_rundown_keywords(process)};
}

}  // namespace

NameTracker::NameTracker(ProcessPtr process)
    : process_(std::move(process)), apply_alarm_([this] { apply_live_events(); }) {}

std::shared_ptr<NameTracker> NameTracker::join(const ProcessPtr& process) {
  std::shared_ptr<NameTracker> tracker = process->names.lock();
  if (!tracker || tracker->users_ == 0) {
    process->names = tracker = std::make_shared<NameTracker>(process);
    tracker->open_live();
    io::spawn(tracker, tracker->run());
  }
  ++tracker->users_;
  return tracker;
}

void NameTracker::leave() {
  --users_;
  changed_.notify();
}

void NameTracker::abort() {
  aborted_ = true;
  live_->abort();
  if (snapshot_) snapshot_->abort();
  notify();
}

void NameTracker::notify() {
  changed_.notify();
  process_->changed.notify();
}

void NameTracker::open_live() {
  live_ = std::make_shared<Session>(process_, live_names_settings(*process_));
  live_->on_header = [this] { notify(); };
  live_->start({.block =
                    [this](const nettrace::BlockPtr& block) {
                      live_events_.push(block);
                      if (live_events_.held_bytes() > 4 * mebibyte) apply_live_events();
                      apply_alarm_.set_no_later_than(monotonic_now() + 10 * millisecond);
                    },
                .gap =
                    [this](const nettrace::Gap&) {
                      map_->retire_dynamic_methods(0);
                      may_lack_any_ = true;
                    },
                .changed = [this] { notify(); }});
}

// A flush comes thread by thread, and a method may be freed on one and replaced on another. Hence the merger.
void NameTracker::apply_live_events() {
  while (const nettrace::Event* event = live_events_.next(never)) {
    if (event->type->kind == nettrace::Kind::r2r_entry_point) note_unsized_method(*event);
    map_->observe(*event);
  }
}

void NameTracker::note_unsized_method(const nettrace::Event& event) {
  const uint64_t start = analysis::decode_precompiled_start(event);
  if (start == 0 || map_->find(start, event.time).method) return;
  if (unsized_.size() < max_unsized_methods) {
    unsized_.insert(start);
  } else {
    may_lack_any_ = true;
  }
}

bool NameTracker::snapshot_could_name(uint64_t address) const {
  const auto after = unsized_.upper_bound(address);
  return may_lack_any_ || (after != unsized_.begin() && address - *std::prev(after) < large_method_bytes);
}

Timestamp NameTracker::next_snapshot_allowed() const {
  if (urgent_) return 0;
  return std::max(last_snapshot_at_ + least_snapshot_spacing,
                  paid_until_ - (snapshot_burst - 1) * snapshot_price_);
}

io::Task<> NameTracker::run() {
  Backoff backoff(second, minute);
  while (users_ > 0 && !aborted_ && !process_->gone()) {
    if (live_->ended()) {
      apply_live_events();
      const Timestamp ended_at = monotonic_now();
      const Timestamp retry_at = ended_at + second + backoff.next();
      while (users_ > 0 && !aborted_ && monotonic_now() < retry_at) co_await changed_.wait(retry_at);
      if (users_ == 0 || aborted_ || process_->gone()) break;
      map_->retire_dynamic_methods(ended_at);
      may_lack_any_ = wanted_ = true;
      open_live();
    }
    const Timestamp due = wanted_ && live_->has_header() ? next_snapshot_allowed() : never;
    if (due <= monotonic_now()) {
      co_await take_snapshot();
    } else {
      co_await changed_.wait(due);
    }
  }
  live_->stop();
  while (!live_->ended()) co_await changed_.wait();
  apply_live_events();
  notify();
}

io::Task<> NameTracker::take_snapshot() {
  may_lack_any_ = wanted_ = urgent_ = false;
  unsized_.clear();
  SessionSettings settings = empty_session();
  settings.buffer = snapshot_buffer;
  settings.rundown_keywords = names_rundown_keywords(*process_);
  settings.stacks = true;  // it has no events, so ask for what every runtime can do
  snapshot_ = std::make_shared<Session>(process_, std::move(settings));
  snapshot_->stop_after(0);
  int64_t events = 0;
  snapshot_->start({.block =
                        [this, &events](const nettrace::BlockPtr& block) {
                          for (nettrace::RowReader rows(*block); rows.next();) {
                            map_->observe(rows.row());
                            native_aot_.observe(*rows.row().type);
                          }
                          events += block->events;
                        },
                    .changed = [this] { changed_.notify(); }});
  while (!snapshot_->ended()) co_await changed_.wait();

  snapshot_warnings_ = snapshot_->warnings();
  std::erase_if(snapshot_warnings_,
                [](const std::string& warning) { return !warning.starts_with("rundown"); });
  if (snapshot_->failure() || snapshot_->lost() > 0) {
    may_lack_any_ = wanted_ = true;
  } else {
    has_snapshot_ = true;
  }
  snapshot_.reset();
  std::erase_if(unsized_,
                [&](uint64_t start) { return map_->find(start, monotonic_now()).method != nullptr; });
  ++snapshots_;
  last_snapshot_at_ = monotonic_now();
  snapshot_price_ = std::clamp(events * snapshot_price_per_method, least_snapshot_price, 10 * minute);
  paid_until_ = std::max(paid_until_, last_snapshot_at_) + snapshot_price_;
  notify();
}

Timestamp NameTracker::ask_for_names(const nettrace::Block& block) {
  if (!block.stacks || (!is_stale() && !snapshot_) || live_->ended()) return 0;
  bool lacks_names = false;
  bool could_name = false;
  for (const uint64_t address : block.stacks->frames.front()) {
    const auto found = map_->find(address, block.first, block.last);
    if (found.method || found.mapping) continue;
    lacks_names = true;
    could_name = could_name || snapshot_could_name(address);
  }
  if (!lacks_names) return 0;
  const Timestamp now = monotonic_now();
  if (!could_name && snapshot_) return now + usual_snapshot_time;
  // Stubs never get a name. They ask only when all earlier snapshots are paid for, in case of a crash to
  // come.
  if (!could_name && now < paid_until_) return 0;
  wanted_ = true;
  changed_.notify();
  const Timestamp due = std::max(now, next_snapshot_allowed()) + usual_snapshot_time;
  return due - now <= longest_wait_for_names ? due : 0;
}

void NameTracker::hurry() {
  apply_live_events();
  snapshots_awaited_ = snapshots_ + (snapshot_ ? 1 : 0) + (is_stale() ? 1 : 0);
  if (is_stale()) wanted_ = urgent_ = true;
  changed_.notify();
}

io::Task<> NameTracker::wait_for_snapshots(Timestamp deadline) {
  while (snapshots_ < snapshots_awaited_ && !live_->ended() && live_->has_header() &&
         monotonic_now() < deadline) {
    co_await changed_.wait(deadline);
  }
  apply_live_events();
}

io::Task<> NameTracker::catch_up() {
  if (!live_->ended()) co_await io::sleep_for(arrival_delay * 2 / 3);
  hurry();
  co_await wait_for_snapshots(never);
}

std::vector<std::string> NameTracker::warnings() const {
  std::vector<std::string> warnings = snapshot_warnings_;
  if (is_native_aot()) warnings.push_back(native_aot_warning(process_->host_pid() != 0));
  if (live_->failure() && !process_->gone()) warnings.push_back("method names: " + live_->failure()->message);
  return warnings;
}

}  // namespace ep::daemon
