#include "daemon/recording/source_keeper.hpp"

#include <algorithm>

#include "base/thread.hpp"

namespace ep::daemon {
namespace {

using nettrace::GapReason;

// An outage can last minutes, so a gap is written this often during one. Otherwise a dump would not show the
// outage, and a wait whose end event was missed would look like a deadlock.
constexpr Nanos outage_gap_interval = 10 * second;
// The first gap must follow the source's last events.
constexpr Nanos first_outage_gap = longest_hold + arrival_delay;
// This pause also avoids opening a session in a runtime that is shutting down.
constexpr Nanos least_retry_pause = 500 * millisecond;

}  // namespace

SourceKeeper::SourceKeeper(ProcessPtr process, Handlers handlers)
    : process_(std::move(process)), handlers_(std::move(handlers)) {}

void SourceKeeper::add(std::function<SourcePtr()> make) {
  slots_.push_back({.make = std::move(make)});
}

void SourceKeeper::open(size_t index) {
  Slot& slot = slots_[index];
  try {
    SourcePtr source = slot.make();
    source->start({.block = [this, index](const nettrace::BlockPtr& block) { handlers_.block(index, block); },
                   .gap = [this, index](const nettrace::Gap& gap) { handlers_.loss(index, gap); },
                   .changed = [this, &slot] { source_changed(slot); },
                   .is_backed_up = handlers_.is_backed_up});
    slot.source = std::move(source);
  } catch (const std::exception& exception) {
    source_ended(slot, error_of(exception));
  }
}

void SourceKeeper::source_changed(Slot& slot) {
  if (slot.source->ended()) {
    source_ended(slot, slot.source->failure());
  } else if (slot.source->state() == Source::State::streaming && slot.opened_at == 0) {
    slot.failure.reset();
    slot.outage.reset();
    slot.opened_at = monotonic_now();
    ever_streamed_ = true;
  }
  if (!stopping_) report_outages(monotonic_now());
  process_->changed.notify();
}

void SourceKeeper::source_ended(Slot& slot, std::optional<Error> failure) {
  const Timestamp now = monotonic_now();
  const Timestamp opened_at = std::exchange(slot.opened_at, 0);
  if (opened_at != 0 && now - opened_at > minute) slot.backoff.reset();
  stop_failed_ = stop_failed_ || (stopping_ && opened_at != 0 && failure);
  const int code = failure ? failure->code : 0;
  slot.failure = std::move(failure);
  if (now < closed_until_) {
    slot.outage = GapReason::throttled;
    slot.retry_at = 0;
  } else if (stopping_) {
    return;
  } else if (code == ENOTSUP || only_once_) {
    slot.outage.reset();
    slot.retry_at = never;
  } else if (code == ENOSPC || code == ETIME) {
    slot.outage = code == ENOSPC ? GapReason::no_room : GapReason::daemon_stalled;
    slot.retry_at = now + second;
  } else {
    slot.outage = GapReason::session_restart;
    slot.retry_at = now + least_retry_pause + slot.backoff.next();
  }
}

// Writes the gaps that are due, and returns the time of the next one.
Timestamp SourceKeeper::report_outages(Timestamp now) {
  for (const Slot& slot : slots_) {
    if (slot.outage) outages_.try_emplace(*slot.outage, Outage{now, now + first_outage_gap});
  }
  Timestamp next = never;
  for (auto entry = outages_.begin(); entry != outages_.end();) {
    auto& [reason, outage] = *entry;
    const bool goes_on = std::ranges::count(slots_, reason, &Slot::outage) > 0;
    // A stream that ends because the process does has missed nothing.
    const bool may_be_exit = reason == GapReason::session_restart && process_->is_suspected();
    if (may_be_exit) outage.tell_at = std::max(outage.tell_at, now + first_outage_gap);
    if (!goes_on || now >= outage.tell_at) {
      handlers_.outage({reason, 0, now - outage.untold_since});
      outage = {now, now + outage_gap_interval};
    }
    if (goes_on) next = std::min(next, outage.tell_at);
    entry = goes_on ? std::next(entry) : outages_.erase(entry);
  }
  return next;
}

Timestamp SourceKeeper::open_due_sources() {
  const Timestamp now = monotonic_now();
  const auto due = [&](const Slot& slot) {
    return slot.is_open() ? never : std::max(slot.retry_at, closed_until_);
  };
  Timestamp next = never;
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (due(slots_[i]) <= now) open(i);
    next = std::min(next, due(slots_[i]));
  }
  return std::min(next, report_outages(now));
}

void SourceKeeper::close_until(Timestamp time) {
  closed_until_ = time;
  for (const Slot& slot : slots_) {
    if (slot.source) slot.source->stop();
  }
}

io::Task<> SourceKeeper::stop() {
  stopping_ = true;
  for (const Slot& slot : slots_) {
    if (slot.source) slot.source->stop();
  }
  while (std::ranges::any_of(slots_, &Slot::is_open)) co_await process_->changed.wait();
  if (process_->gone()) outages_.erase(GapReason::session_restart);
  for (Slot& slot : slots_) slot.outage.reset();
  report_outages(monotonic_now());
}

void SourceKeeper::abort() {
  stopping_ = true;
  for (const Slot& slot : slots_) {
    if (slot.source) slot.source->abort();
  }
}

bool SourceKeeper::is_spent() const {
  return only_once_ && std::ranges::all_of(slots_, [](const Slot& slot) { return slot.retry_at == never; });
}

SourceKeeper::Health SourceKeeper::health() const {
  const auto any = [&](Source::State state) {
    return std::ranges::any_of(slots_, [&](const Slot& slot) {
      if (!slot.source || slot.failure) return false;
      return state ==
             (slot.is_open() && slot.source->is_mute() ? Source::State::opening : slot.source->state());
    });
  };
  if (any(Source::State::opening)) return Health::opening;
  if (any(Source::State::streaming)) return Health::streaming;
  const auto has_failed = [](const Slot& slot) { return slot.failure && slot.failure->code != ENOSPC; };
  return std::ranges::any_of(slots_, has_failed) ? Health::failed : Health::closed;
}

std::vector<std::string> SourceKeeper::warnings() const {
  // A stream usually breaks off because the process is exiting, which needs no warning.
  const bool may_be_ending = process_->gone() || process_->is_suspected();
  std::vector<std::string> all;
  for (const Slot& slot : slots_) {
    for (std::string& warning : slot.source ? slot.source->warnings() : std::vector<std::string>())
      all.push_back(std::move(warning));
    if (slot.failure && !may_be_ending) all.push_back(slot.failure->message);
  }
  return all;
}

Timestamp SourceKeeper::complete_until(Timestamp now) const {
  Timestamp until = now - arrival_delay;
  for (const Slot& slot : slots_) {
    if (slot.is_open()) until = std::min(until, slot.source->complete_until(now));
  }
  return std::max(until, now - longest_hold);
}

}  // namespace ep::daemon
