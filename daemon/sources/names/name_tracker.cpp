#include "daemon/sources/names/name_tracker.hpp"

#include "analysis/events/runtime_events.hpp"

#include <algorithm>

#include "config/providers.hpp"

namespace ep::daemon {
namespace {

constexpr uint64_t loader_and_jit_keywords = 0x18;
constexpr uint64_t gc_settings_keyword = 0x1;  // for the heap's limit
constexpr uint64_t ready_to_run_keyword = 0x2000000000;
// The whole rundown must fit. It is a ceiling, and costs nothing until it is used.
constexpr uint64_t snapshot_buffer = 256 * mebibyte;

// A snapshot costs the app about 3 microseconds a method. A few may come close together, for the app's
// warm-up. Later ones are spaced to cost under 0.1% of the app's time.
constexpr int snapshot_burst = 6;
constexpr Nanos least_spacing_in_burst = second;
constexpr Nanos least_snapshot_spacing = 10 * second;
constexpr Nanos spacing_per_method = 3 * millisecond;
constexpr Nanos usual_snapshot_time = 500 * millisecond;
constexpr Nanos longest_wait_for_names = 2 * second;
constexpr size_t max_unsized_methods = 4096;
constexpr uint64_t large_method_bytes = 32 * kibibyte;

uint64_t names_rundown_keywords(const Process& process) {
  return process.facts().major >= 9 ? loader_and_jit_keywords | gc_settings_keyword
                                    : config::default_rundown_keywords;
}

// This session asks for a rundown, which gives the final method names when the process exits.
SessionSettings live_names_settings(const Process& process) {
  // Method loads are sent only at the verbose level, whatever their metadata says.
  return {
      .providers = {{.name = std::string(nettrace::runtime_provider),
                     .keywords = loader_and_jit_keywords | ready_to_run_keyword | config::keyword::il_offsets,
                     .level = config::Level::verbose,
                     .events = {config::EventFilter::Mode::include, {143, 144, 152, 159, 190}}}},
      .rundown_keywords = names_rundown_keywords(process)};
}

// The session is shared with others, whose events are most of it.
bool tells_of_names(const nettrace::Block& block) {
  return std::ranges::any_of(block.type_counts, [&](const nettrace::TypeCount& count) {
    const nettrace::Kind kind = (*block.types)[count.type_id]->kind;
    return kind == nettrace::Kind::r2r_entry_point || nettrace::MethodMap::learns_from(kind);
  });
}

}  // namespace

NameTracker::NameTracker(AttachmentPtr attachment)
    : attachment_(std::move(attachment)),
      process_(attachment_->process),
      apply_alarm_([this] { apply_live_events(); }) {}

std::shared_ptr<NameTracker> NameTracker::join(const AttachmentPtr& attachment) {
  std::shared_ptr<NameTracker> tracker = attachment->names.lock();
  if (!tracker || tracker->users_ == 0) {
    attachment->names = tracker = std::make_shared<NameTracker>(attachment);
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
  const SessionSettings settings = live_names_settings(*process_);
  live_ = std::make_shared<SessionSource>(attachment_, settings,
                                          low_rate_pool(settings, process_->facts().major));
  live_->start({.block =
                    [this](const nettrace::BlockPtr& block) {
                      if (!tells_of_names(*block)) return;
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

// A flush comes thread by thread, and a method may be freed on one thread and replaced on another, so the
// events are put in time order first.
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
  return std::max(last_snapshot_at_ + least_spacing_in_burst,
                  allowance_full_at_ - (snapshot_burst - 1) * snapshot_spacing_);
}

io::Task<> NameTracker::run() {
  Backoff backoff(second, minute);
  while (users_ > 0 && !aborted_ && !process_->gone()) {
    if (live_->ended()) {
      apply_live_events();
      const Timestamp ended_at = monotonic_now();
      const bool lacks_room = live_->failure() && live_->failure()->code == ENOSPC;
      const Timestamp retry_at = ended_at + second + (lacks_room ? 0 : backoff.next());
      while (users_ > 0 && !aborted_ && monotonic_now() < retry_at) co_await changed_.wait(retry_at);
      if (users_ == 0 || aborted_ || process_->gone()) break;
      map_->retire_dynamic_methods(ended_at);
      may_lack_any_ = wanted_ = true;
      open_live();
    }
    const Timestamp due = wanted_ && live_->header() ? next_snapshot_allowed() : never;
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
  // The live session brings the offsets of each method that is compiled while it loses nothing.
  const uint64_t offsets_keyword = may_lack_any_ ? config::keyword::il_offsets : 0;
  may_lack_any_ = wanted_ = urgent_ = false;
  unsized_.clear();
  SessionSettings settings = empty_session();
  settings.buffer = snapshot_buffer;
  settings.rundown_keywords = names_rundown_keywords(*process_) | offsets_keyword;
  settings.stacks = true;  // this costs nothing without events, and every runtime supports it
  snapshot_ = std::make_shared<Session>(attachment_, std::move(settings));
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
  snapshot_spacing_ = std::clamp(events * spacing_per_method, least_snapshot_spacing, 10 * minute);
  allowance_full_at_ = std::max(allowance_full_at_, last_snapshot_at_) + snapshot_spacing_;
  notify();
}

Timestamp NameTracker::ask_for_names(const nettrace::Block& block) {
  if (!block.stacks || (!is_stale() && !snapshot_) || live_->ended()) return 0;
  const auto has_unknown = [&](const auto& matters) {
    return std::ranges::any_of(block.stacks->frames.front(), [&](uint64_t address) {
      if (!matters(address)) return false;
      const auto found = map_->find(address, block.first, block.last);
      return !found.method && !found.mapping;
    });
  };
  const Timestamp now = monotonic_now();
  if (!has_unknown([&](uint64_t address) { return snapshot_could_name(address); })) {
    // Any other unknown address is probably a stub, which no snapshot names. A snapshot is still taken if the
    // rate limit has fully recovered, so that the map is fresh if the app crashes.
    if (!snapshot_ && now < allowance_full_at_) return 0;
    if (!has_unknown([](uint64_t) { return true; })) return 0;
    if (snapshot_) return now + usual_snapshot_time;
  }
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
  while (snapshots_ < snapshots_awaited_ && !live_->ended() && live_->header() &&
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
  std::vector<std::string> warnings = live_->rundown_warnings();
  if (is_native_aot()) warnings.push_back(native_aot_warning(process_->host_pid() != 0));
  if (const auto& failure = live_->failure(); failure && !process_->gone())
    warnings.push_back((failure->code == ENOSPC ? "" : "method names: ") + failure->message);
  return warnings;
}

}  // namespace ep::daemon
