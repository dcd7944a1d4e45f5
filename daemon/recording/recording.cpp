#include "daemon/recording/recording.hpp"

#include <algorithm>

#include "base/wall_clock.hpp"
#include "daemon/sources/eventpipe/shared_session.hpp"
#include "sinks/gaps.hpp"

namespace ep::daemon {
namespace {

using nettrace::Ending;
using nettrace::GapReason;

constexpr Nanos release_interval = 200 * millisecond;
// A source that is stuck must not keep the others' events from the disk.
constexpr Nanos longest_hold = second;
constexpr Nanos throttled_gap_interval = 10 * second;
constexpr size_t release_early_bytes = mebibyte;

// Collects the files that several sinks report, each from its own thread.
struct FileReport {
  std::function<void(const std::vector<std::string>&)> done;
  std::vector<std::string> files;
  size_t missing = 1;

  void add(const std::vector<std::string>& more) {
    files.insert(files.end(), more.begin(), more.end());
    if (--missing == 0 && done) std::exchange(done, nullptr)(files);
  }
};

}  // namespace

Recording::Recording(ProcessPtr process, config::Policy policy)
    : process_(std::move(process)),
      policy_(std::move(policy)),
      plan_(config::plan(policy_, process_->facts().major)),
      names_(policy_.rundown.live_names ? NameTracker::join(process_) : nullptr),
      pipeline_(process_, policy_, plan_.activities, names_ ? names_->map() : nullptr,
                [this](const nettrace::BatchPtr& batch) { deliver(batch); }),
      release_alarm_([this] { release_ready_events(); }) {}

void Recording::start(Handlers handlers) {
  handlers_ = std::move(handlers);
  add_slots();
  tend_sources();
  clear_orphans(process_);
  io::spawn(shared_from_this(), run());
}

void Recording::add_slot(Selection selection, std::function<SourcePtr()> make) {
  slots_.push_back({.make = std::move(make), .input = pipeline_.add_input(std::move(selection))});
}

void Recording::add_slots() {
  const uint64_t rundown = policy_.rundown.keywords;
  if (plan_.sessions.empty() && rundown != 0) plan_.sessions.push_back({empty_session().providers, {}});
  for (size_t i = 0; i < plan_.sessions.size(); ++i) {
    const SessionSettings settings{plan_.sessions[i].providers, policy_.buffer, i == 0 ? rundown : 0,
                                   policy_.stacks};
    add_slot(Selection(plan_, i, settings.rundown_keywords != 0), [this, settings] {
      auto session = std::make_shared<Session>(process_, settings);
      session->on_header = [this, opened = session.get()] { header_ = opened->header(); };
      return session;
    });
  }
  for (const auto& shared : plan_.shared) {
    add_slot(Selection(shared.first, shared.second), [this, shared] {
      return std::make_shared<SharedSource>(
          process_, shared.first, SessionSettings{{shared.second}, policy_.buffer, 0, policy_.stacks});
    });
    slots_.back().is_shared = true;
  }
  if (policy_.cpu)
    add_slot({}, [this, cpu = *policy_.cpu] { return cpu_ = make_cpu_source(process_, cpu, names_); });
  if (plan_.library_loads) add_slot({}, [this] { return make_library_source(process_); });
}

void Recording::open(Slot& slot) {
  slot.source = slot.make();
  slot.source->start({.block =
                          [this, &slot](const nettrace::BlockPtr& block) {
                            has_stacks_ = has_stacks_ || block->stacks;
                            pipeline_.push(slot.input, block);
                            if (policy_.max_rate) count_for_rate(pipeline_.events_caused(slot.input, *block));
                            if (pipeline_.held_bytes() > release_early_bytes) release_ready_events();
                            release_alarm_.set_no_later_than(monotonic_now() + release_interval);
                          },
                      .gap =
                          [this, &slot](const nettrace::Gap& gap) {
                            pipeline_.add_gap(gap);
                            // What a shared session has lost may be another policy's.
                            if (!slot.is_shared) count_for_rate(gap.events);
                            release_alarm_.set_no_later_than(monotonic_now() + release_interval);
                          },
                      .changed = [this, &slot] { source_changed(slot); }});
}

void Recording::source_changed(Slot& slot) {
  const Timestamp now = monotonic_now();
  const bool throttled = now < throttled_until_;
  process_->changed.notify();
  if (!slot.source->ended()) {
    slot.failure.reset();
    slot.opened_at = now;
    ever_streamed_ = true;
    add_gap_since(GapReason::throttled, std::exchange(throttled_since_, 0), now);
    return add_gap_since(GapReason::session_restart, std::exchange(slot.down_since, 0), now);
  }
  if (slot.opened_at != 0) {
    if (now - std::exchange(slot.opened_at, 0) > minute) slot.backoff.reset();
    if (throttled) {
      if (throttled_since_ == 0) throttled_since_ = now;
      next_throttled_gap_ = now + longest_hold + release_interval;  // after its last events
    } else if (!stopping_) {
      slot.down_since = now;
    }
    stop_failed_ = stop_failed_ || (stopping_ && slot.source->failure());
  }
  slot.failure = slot.source->failure();
  // The pause also keeps us from opening a session in a runtime that is shutting down.
  slot.retry_at = throttled ? 0 : now + 500 * millisecond + slot.backoff.next();
}

void Recording::add_gap_since(GapReason reason, Timestamp since, Timestamp now) {
  if (since == 0) return;
  pipeline_.add_gap({reason, 0, now - since});
  release_alarm_.set_no_later_than(now + release_interval);
}

// Throttling can last minutes. Without gaps meanwhile, a dump would be silent about it, and the waits that it
// cut off would look like a deadlock.
Timestamp Recording::announce_throttling(Timestamp now) {
  if (throttled_since_ == 0) return never;
  if (now >= next_throttled_gap_) {
    add_gap_since(GapReason::throttled, std::exchange(throttled_since_, now), now);
    next_throttled_gap_ = now + throttled_gap_interval;
  }
  return next_throttled_gap_;
}

// Gives the time at which there is more to do.
Timestamp Recording::tend_sources() {
  const Timestamp now = monotonic_now();
  Timestamp next = announce_throttling(now);
  for (Slot& slot : slots_) {
    if (slot.source && !slot.source->ended()) continue;
    const Timestamp due = std::max(slot.retry_at, throttled_until_);
    if (due <= now) {
      open(slot);
    } else {
      next = std::min(next, due);
    }
  }
  return next;
}

// EventPipe has no pause, and reading must never stop, so a flood ends the sessions for a while.
void Recording::count_for_rate(uint64_t events) {
  const Timestamp now = monotonic_now();
  if (!policy_.max_rate || stopping_ || now < throttled_until_) return;
  if (now >= rate_window_end_) {
    rate_window_end_ = now + second;
    rate_count_ = 0;
  }
  rate_count_ += events;
  if (rate_count_ <= *policy_.max_rate) return;
  if (now - throttled_until_ > minute) throttle_backoff_.reset();
  throttled_until_ = now + throttle_backoff_.next();
  rate_window_end_ = 0;
  ever_throttled_ = true;
  for (const Slot& slot : slots_) slot.source->stop();
  process_->changed.notify();
}

void Recording::stop() {
  stopping_ = true;
  process_->changed.notify();
}

void Recording::abort() {
  stop();
  for (const Slot& slot : slots_) slot.source->abort();
  if (names_) names_->abort();
}

io::Task<> Recording::run() {
  while (!stopping_ && !process_->gone()) {
    const Timestamp next = tend_sources();
    log_new_warnings();
    co_await process_->changed.wait(next);
  }
  co_await finish();
}

io::Task<> Recording::finish() {
  stopping_ = true;
  const Timestamp stopped_at = monotonic_now();
  for (const Slot& slot : slots_) slot.source->stop();
  while (!std::ranges::all_of(slots_, [](const Slot& slot) { return slot.source->ended(); })) {
    co_await process_->changed.wait();
  }
  if (names_ && has_stacks_) co_await names_->catch_up();
  if (names_) names_->leave();
  co_await process_->threads.wait_for_names(monotonic_now() + arrival_delay);

  add_gap_since(GapReason::throttled, throttled_since_, monotonic_now());
  for (const Slot& slot : slots_) {
    if (!process_->gone()) add_gap_since(GapReason::session_restart, slot.down_since, monotonic_now());
  }
  release_alarm_.set(never);
  pipeline_.release(never);
  // Without its time, a wait that never ended would seem to have had no length.
  if (always_write_ || origin_) deliver(sinks::empty_batch(stopped_at, utc_offset_now()));
  log_new_warnings();
  end_outputs(ending(), true);
}

Ending Recording::ending() const {
  if (process_->gone()) return process_->vanished() ? Ending::process_vanished : Ending::process_exited;
  return stop_failed_ ? Ending::stream_broken : Ending::stopped;
}

void Recording::release_ready_events() {
  const Timestamp now = monotonic_now();
  Timestamp until = now - arrival_delay;
  for (const Slot& slot : slots_) {
    if (!slot.source->ended()) until = std::min(until, slot.source->complete_until(now));
  }
  pipeline_.release(std::max(until, now - longest_hold));
  if (pipeline_.holds_anything()) release_alarm_.set_no_later_than(now + release_interval);
}

void Recording::deliver(const nettrace::BatchPtr& batch) {
  // Made as late as this because a process that was found at its start learns its own name only later.
  if (!origin_) {
    const ProcessFacts& facts = process_->facts();
    const std::string command_line = policy_.redact.empty()
                                         ? facts.command_line
                                         : nettrace::Redactor::redact_command_line(facts.command_line);
    origin_ = std::make_shared<nettrace::Origin>(nettrace::Origin{
        {facts.pid, facts.instance, facts.name, command_line, facts.version, policy_.name, labels_},
        header_.pointer_size,
        header_.processors,
        names_ ? names_->map() : nullptr});
  }
  const Timestamp names_due = names_ && !stopping_ ? names_->ask_for_names(batch->block) : 0;
  for (const Destination& destination : destinations_) destination.sink->write(origin_, batch, names_due);
  if (handlers_.batch) handlers_.batch(origin_, batch);
  if (monotonic_now() >= next_warning_check_ || !batch->gaps.empty()) log_new_warnings();
}

void Recording::set_outputs(std::vector<Destination> destinations, const config::StringMap& labels) {
  if (labels != labels_) end_outputs(Ending::continued, false);
  for (const Destination& old : destinations_) {
    if (origin_ && std::ranges::count(destinations, old) == 0) old.sink->end(origin_, Ending::continued);
  }
  destinations_ = std::move(destinations);
  labels_ = labels;
}

void Recording::end_outputs(Ending ending, bool is_last) {
  auto report = std::make_shared<FileReport>();
  if (is_last) report->done = std::move(handlers_.files_whole);
  if (const nettrace::OriginPtr origin = std::exchange(origin_, nullptr)) {
    for (const Destination& destination : destinations_) {
      if (!destination.waited_for) {
        destination.sink->end(origin, ending);
        continue;
      }
      ++report->missing;
      destination.sink->end(origin, ending, [report](std::vector<std::string> files) {
        io::post([report, whole = std::move(files)] { report->add(whole); });
      });
    }
    if (handlers_.origin_ended) handlers_.origin_ended(origin);
  }
  if (!is_last) return;
  finished_ = true;
  destinations_.clear();
  if (const Handlers handlers = std::exchange(handlers_, {}); handlers.finished) handlers.finished();
  report->add({});
}

}  // namespace ep::daemon
