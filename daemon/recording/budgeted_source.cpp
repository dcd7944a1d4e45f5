#include "daemon/recording/budgeted_source.hpp"

#include <algorithm>

#include "daemon/sources/eventpipe/session_pool.hpp"
#include "daemon/sources/sampling/sampling_group.hpp"

namespace ep::daemon {
namespace {

// .NET 11 enables a session's providers after it has answered.
constexpr Nanos time_to_enable = 5 * millisecond;
// If the next window has too few events to stand for an overflow, the overflow is reported as a loss.
constexpr uint64_t most_overflow_for_event = 10'000;
// When nobody listens, Entity Framework does not look for listeners again for a second. So a window that is
// long enough leaves that second out.
constexpr Nanos time_to_find_listeners = 1050 * millisecond;
constexpr Nanos time_between_core_measurements = 2 * second;

double times(Nanos longer, Nanos shorter) {
  return static_cast<double>(longer) / static_cast<double>(std::max<Nanos>(shorter, 1));
}

}  // namespace

void ProcessBudget::measure_cores(const Process& process, Timestamp now) {
  if (process.host_pid() == 0 || now - measured_at_ < time_between_core_measurements) return;
  const std::optional<Nanos> used = process_cpu_time(process.host_pid());
  if (used && cpu_time_) set_busy_cores(times(*used - *cpu_time_, now - measured_at_));
  cpu_time_ = used;
  measured_at_ = now;
}

io::Task<Status> BudgetedSource::run() {
  accounted_until_ = monotonic_now();
  while (!stopping_) {
    const std::optional<Budget::Step> step = lane_->budget->next_step(lane_->number);
    if (step && !shares_its_session()) {
      // Preparing an exception's events costs nearly as much as recording them.
      if (lane_->has_exceptions) drop_stale_keywords(attachment_);
      co_await pause_until(accounted_until_ + jittered(step->pause));
      if (stopping_) break;
      co_await record_window(step->window);
    } else {
      co_await record_whole();
    }
    if (inner_->failure() || !inner_->was_told_to_stop()) break;
  }
  report_overflow();
  if (inner_ && inner_->failure()) co_return *inner_->failure();
  co_return Status();
}

// Each window would restart the session, and so cut holes in the other policy's recording.
bool BudgetedSource::shares_its_session() const {
  const auto entry = lane_->pool ? attachment_->pools.find(*lane_->pool) : attachment_->pools.end();
  const std::shared_ptr<SessionPool> pool =
      entry == attachment_->pools.end() ? nullptr : entry->second.lock();
  return pool && pool->has_member_besides(inner_.get());
}

std::vector<std::string> BudgetedSource::warnings() const {
  std::vector<std::string> all = inner_ ? inner_->warnings() : std::vector<std::string>();
  if (is_over_budget() && shares_its_session()) {
    all.emplace_back(
        "the budget cannot be kept: logs and DiagnosticSource each have one session, which is not sampled "
        "while "
        "another policy uses it too");
  }
  return all;
}

void BudgetedSource::open_inner() {
  events_ = events_in_window_ = 0;
  inner_ = lane_->make();
  inner_->start({.block = [this](const nettrace::BlockPtr& block) { take_block(block); },
                 .gap = [this](const nettrace::Gap& gap) { take_gap(gap); },
                 .changed =
                     [this] {
                       const auto* session = dynamic_cast<const SessionSource*>(inner_.get());
                       if (session != nullptr && !lane_->header) lane_->header = session->header();
                       if (inner_->state() == State::streaming) set_streaming();
                       wake_.notify();
                     }});
  // The inner source decides how long a suspended app waits.
  let_app_resume();
}

bool BudgetedSource::is_inner_ready() const {
  const auto* session = dynamic_cast<const SessionSource*>(inner_.get());
  return inner_->state() == State::streaming && (session == nullptr || session->header());
}

io::Task<> BudgetedSource::record_whole() {
  report_overflow();
  is_in_window_ = false;
  lane_->gate->open({.from = accounted_until_ - (inner_ ? 0 : arrival_delay)});
  open_inner();
  while (!inner_->ended() && !is_sampled()) co_await wake_.wait();
  if (inner_->ended()) co_return;
  lane_->gate->latest().until = accounted_until_ = monotonic_now();
  inner_->stop();
  while (!inner_->ended()) co_await wake_.wait();
}

io::Task<> BudgetedSource::record_window(Nanos length) {
  is_in_window_ = true;
  open_inner();
  while (!inner_->ended() && !is_inner_ready()) co_await wake_.wait();
  if (inner_->ended()) co_return;
  const Timestamp opened_at = monotonic_now();
  const bool is_long = 2 * length > 3 * time_to_find_listeners;
  const Timestamp from = held_from_ = opened_at + (is_long ? time_to_find_listeners : time_to_enable);
  if (is_long) length -= time_to_find_listeners;
  const auto opening_until = [&](Timestamp until) {
    const Nanos stands_for = until - accounted_until_;
    return WindowGate::Opening{from, until, times(stands_for, until - from), stands_for};
  };
  lane_->gate->open(opening_until(from + length));
  while (!inner_->ended() && !stopping_ && monotonic_now() < from + length)
    co_await wake_.wait(from + length);
  const Timestamp stopped_at = monotonic_now();
  WindowGate::Opening& opening = lane_->gate->latest();
  opening = opening_until(std::clamp(stopped_at, from, from + length));
  inner_->stop();
  while (!inner_->ended()) co_await wake_.wait();

  const auto cost = static_cast<Nanos>(events_) * lane_->event_cost;
  if (events_in_window_ > overflow_ / most_overflow_for_event)
    opening.weight +=
        static_cast<double>(std::exchange(overflow_, 0)) / static_cast<double>(events_in_window_);
  report_overflow();
  accounted_until_ = opening.until;
  held_from_ = never;
  lane_->budget->end_window(lane_->number, cost, stopped_at - opened_at, monotonic_now());
}

void BudgetedSource::take_block(const nettrace::BlockPtr& block) {
  const Timestamp now = monotonic_now();
  const uint64_t events = lane_->selection.events_caused(*block);
  events_ += events;
  lane_->budget->measure_cores(*process_, now);
  if (!is_in_window_) {
    lane_->budget->spend(lane_->number, static_cast<Nanos>(events) * lane_->event_cost, now);
    if (is_sampled()) wake_.notify();
  } else if (held_from_ != never) {
    const WindowGate::Opening& opening = lane_->gate->latest();
    for (nettrace::RowReader rows(*block); rows.next();) {
      if (rows.row().time >= opening.from && rows.row().time < opening.until) ++events_in_window_;
    }
  }
  emit(block);
}

// A storm can fill the app's buffer before its first events have arrived. The next window then stands for the
// events that were pushed out, too.
void BudgetedSource::take_gap(const nettrace::Gap& gap) {
  if (gap.reason != nettrace::GapReason::runtime_buffer) return emit(gap);
  overflow_ += gap.events;
  if (is_in_window_) return;
  lane_->budget->spend(lane_->number, static_cast<Nanos>(gap.events) * lane_->event_cost, monotonic_now());
  lane_->budget->start_sampling(lane_->number, monotonic_now());
  if (is_sampled()) return wake_.notify();
  report_overflow();
}

void BudgetedSource::report_overflow() {
  if (overflow_ > 0) emit(nettrace::Gap{nettrace::GapReason::runtime_buffer, std::exchange(overflow_, 0), 0});
}

void BudgetedSource::on_stop() {
  if (inner_) inner_->stop();
}

void BudgetedSource::on_abort() {
  if (inner_) inner_->abort();
}

Timestamp BudgetedSource::complete_until(Timestamp now) const {
  return std::min(held_from_ - 1, inner_ && !inner_->ended() ? inner_->complete_until(now) : now);
}

}  // namespace ep::daemon
