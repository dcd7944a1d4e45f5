#include "daemon/recording/recording.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/thread.hpp"
#include "base/wall_clock.hpp"
#include "daemon/recording/budgeted_source.hpp"
#include "daemon/recording/loss_advice.hpp"
#include "daemon/sources/snapshots/thread_snapshot.hpp"
#include "sinks/gaps.hpp"

namespace ep::daemon {
namespace {

constexpr size_t release_early_bytes = mebibyte;
constexpr size_t max_logged_warnings = 64;
// Warnings are also checked on a timer, because some of them say that no event has come.
constexpr Nanos quiet_warning_check = 5500 * millisecond;
// A buffer's overflow is reported only at its next read, so losses this soon after a stall are attributed to
// the stall.
constexpr Nanos losses_after_stall = 3 * second;

}  // namespace

Recording::Recording(AttachmentPtr attachment, config::Policy policy, PlanInputs plan)
    : attachment_(std::move(attachment)),
      policy_(std::move(policy)),
      plan_(std::move(plan)),
      sources_(process(),
               {[this](size_t source, const nettrace::BlockPtr& block) { take_block(source, block); },
                [this](size_t source, const nettrace::Gap& gap) { take_loss(source, gap); },
                [this](const nettrace::Gap& gap) { take_outage(gap); },
                [this] { return outputs_.is_backed_up(); }}),
      rate_limit_(policy_.max_rate),
      pipeline_(attachment_, policy_, [this](const nettrace::BatchPtr& batch) { deliver(batch); }),
      release_alarm_([this] { release_ready_events(); }),
      system_log_(std::make_shared<SystemLog>(
          attachment_, [this](const nettrace::BlockPtr& block) { take_system_event(block); })) {}

void Recording::start(Handlers handlers) {
  outputs_.set_handlers({[this] { return describe(); }, handlers.batch, handlers.origin_ended});
  io::spawn(shared_from_this(), run(std::move(handlers)));
  // The sources start now and not in run(), so that a suspended app is resumed only when they are open.
  try {
    add_sources();
    sources_.open_due_sources();
    attachment_->orphans.sweep(attachment_);
    system_log_->start(policy_);
  } catch (const std::exception& exception) {
    outcome_ = error_of(exception);
  }
}

void Recording::add_sources() {
  plan_warnings_ = config::plan(policy_, process()->facts().major).warnings;
  if (policy_.rundown.live_names) {
    names_ = NameTracker::join(attachment_);
    pipeline_.use_names(names_->map());
  }
  if (policy_.snapshot) sources_.open_only_once();
  for (Input& input : plan_(attachment_, policy_, names_)) add_source(std::move(input));
}

void Recording::add_source(Input input) {
  pools_.push_back(input.pool);
  if (!policy_.budget || !input.event_cost) {
    pipeline_.add_input(std::move(input.selection));
    return sources_.add(std::move(input.make));
  }
  if (!budget_) budget_ = std::make_shared<ProcessBudget>(*policy_.budget);
  // A request's calls are known only if they fall in its window, so those windows are fewer and longer.
  const bool has_requests = input.pool == PoolKey{config::SharedProvider::diagnostic_source};
  const auto lane = std::make_shared<BudgetLane>(
      BudgetLane{budget_, budget_->add_lane(has_requests ? 5 * second : second), *input.event_cost,
                 input.selection, std::move(input.make), input.pool, input.has_exceptions});
  pipeline_.add_input(std::move(input.selection), lane->gate);
  sources_.add(
      [lane, attachment = attachment_] { return std::make_shared<BudgetedSource>(attachment, lane); });
}

void Recording::stop() {
  stopping_ = true;
  process()->changed.notify();
}

void Recording::take_snapshot_now(bool is_last) {
  auto* series = sources_.find<ThreadSnapshotSource>();
  if (series == nullptr) return;
  if (is_last) series->end_after_next();
  series->take_one_now();
}

bool Recording::hurry_sampler() {
  auto* sampler = sources_.find<CpuSource>();
  if (sampler != nullptr) sampler->hurry();
  return sampler != nullptr;
}

void Recording::abort() {
  stop();
  sources_.abort();
  if (names_) names_->abort();
}

io::Task<> Recording::run(Handlers handlers) {
  io::Task<Status> collecting = io::caught(collect());
  const Status collected = co_await std::move(collecting);
  io::Task<Status> draining = io::caught(drain());
  const Status drained = co_await std::move(draining);
  if (outcome_) outcome_ = collected ? drained : collected;
  if (names_) names_->leave();
  release_alarm_.set(never);
  log_new_warnings();
  outputs_.end(ending());
  finished_ = true;
  if (handlers.finished) handlers.finished();
  const std::vector<std::string> files = co_await outputs_.files();
  if (handlers.files_whole) handlers.files_whole(files);
}

io::Task<Status> Recording::collect() {
  while (outcome_ && !stopping_ && !process()->gone() && !sources_.is_spent()) {
    const Timestamp next = sources_.open_due_sources();
    log_new_warnings();
    co_await process()->changed.wait(std::min(next, next_shared_wake(monotonic_now() + quiet_warning_check)));
  }
  co_return Status();
}

io::Task<Status> Recording::drain() {
  stopping_ = true;
  const Timestamp stopped_at = monotonic_now();
  co_await system_log_->finish(stopped_at);
  co_await sources_.stop();
  if (names_ && has_stacks_) co_await names_->catch_up();
  co_await process()->threads.wait_for_names(monotonic_now() + arrival_delay);
  // The process may have ended while its sessions were being stopped, as when a whole machine shuts down.
  co_await system_log_->finish(stopped_at);
  pipeline_.release(never);
  // An empty batch records the time of the end. Without it, a wait that was still going on would seem to have
  // no length.
  if (always_write_ || outputs_.has_written()) deliver(sinks::empty_batch(stopped_at, utc_offset_now()));
  co_return Status();
}

nettrace::Ending Recording::ending() const {
  using enum nettrace::Ending;
  if (process()->gone()) return process()->vanished() ? process_vanished : process_exited;
  return sources_.stop_failed() || !outcome_ ? stream_broken : stopped;
}

void Recording::take_block(size_t source, const nettrace::BlockPtr& block) {
  const auto input = static_cast<uint32_t>(source);
  has_stacks_ = has_stacks_ || block->stacks;
  pipeline_.push(input, block);
  if (rate_limit_.is_set()) count_for_rate(pipeline_.events_caused(input, *block), block->first, block->last);
  // A large snapshot is its recording's only source, so there is nothing to wait for.
  if (policy_.takes_large_snapshot()) pipeline_.release(never);
  if (pipeline_.held_bytes() > release_early_bytes) release_ready_events();
  release_soon();
}

void Recording::take_system_event(const nettrace::BlockPtr& block) {
  if (!system_input_) system_input_ = pipeline_.add_input({});
  pipeline_.push(*system_input_, block);
  release_soon();
}

void Recording::take_loss(size_t source, nettrace::Gap gap) {
  using enum nettrace::GapReason;
  // A pool tells each of its members of a loss, and two of them may be ours.
  for (size_t earlier = 0; pools_[source] && earlier < source; ++earlier) {
    if (pools_[earlier] == pools_[source] && sources_.is_streaming(earlier)) return;
  }
  const Timestamp now = monotonic_now();
  const std::optional<standby::Stall> stall = standby::latest_stall();
  const bool is_overflow = gap.reason == runtime_buffer || gap.reason == kernel_buffer;
  if (is_overflow && stall && now - stall->ended < losses_after_stall) {
    gap.reason = daemon_stalled;
  } else if (!pools_[source]) {
    count_for_rate(gap.events, now, now);
  }
  take_gap(gap);
}

void Recording::take_gap(const nettrace::Gap& gap) {
  pipeline_.add_gap(gap);
  release_soon();
}

void Recording::take_outage(const nettrace::Gap& gap) {
  pipeline_.add_outage(gap, monotonic_now());
  release_soon();
}

void Recording::count_for_rate(uint64_t events, Timestamp first, Timestamp last) {
  if (stopping_) return;
  if (const auto until = rate_limit_.count(events, first, last, monotonic_now()))
    sources_.close_until(*until);
}

void Recording::release_soon() {
  release_alarm_.set_no_later_than(next_shared_wake(monotonic_now()));
}

void Recording::release_ready_events() {
  pipeline_.release(sources_.complete_until(monotonic_now()));
  if (pipeline_.holds_anything()) release_soon();
}

void Recording::deliver(const nettrace::BatchPtr& batch) {
  outputs_.write(batch, names_ && !stopping_ ? names_->ask_for_names(batch->block) : 0);
  if (monotonic_now() >= next_warning_check_ || !batch->gaps.empty()) log_new_warnings();
}

nettrace::Origin Recording::describe() const {
  const ProcessFacts& facts = process()->facts();
  const std::string command_line = policy_.redact.empty()
                                       ? facts.command_line
                                       : nettrace::Redactor::redact_command_line(facts.command_line);
  nettrace::TraceHeader header;
  if (const auto* budgeted = sources_.find<BudgetedSource>()) header = budgeted->header().value_or(header);
  if (const auto* session = sources_.find<SessionSource>()) header = session->header().value_or(header);
  return {{facts.pid, facts.instance, facts.name, command_line, facts.version, policy_.name, facts.pod},
          header.pointer_size,
          header.processors,
          names_ ? names_->map() : nullptr};
}

RecordingState Recording::state() const {
  using enum SourceKeeper::Health;
  const SourceKeeper::Health health = sources_.health();
  if (!outcome_) return RecordingState::failed;
  if (finished_ && policy_.snapshot && !sources_.ever_streamed()) return RecordingState::failed;
  if (finished_)
    return sources_.ever_streamed() || health != failed ? RecordingState::done : RecordingState::failed;
  if (monotonic_now() < rate_limit_.closed_until()) return RecordingState::throttled;
  if (health == opening || (names_ && names_->opening() && health != failed)) return RecordingState::waiting;
  if (health == streaming || (stopping_ && sources_.ever_streamed())) return RecordingState::streaming;
  return health == failed ? RecordingState::failed : RecordingState::waiting;
}

std::vector<std::string> Recording::warnings() const {
  std::vector<std::string> all;
  const auto add = [&](const std::vector<std::string>& more) {
    for (const std::string& warning : more) {
      if (std::ranges::count(all, warning) == 0) all.push_back(warning);
    }
  };
  add(plan_warnings_);
  add(sources_.warnings());
  if (all.empty() && outcome_ && finished_ && policy_.snapshot && !sources_.ever_streamed())
    add({"the process ended, or the snapshot was stopped before it was taken"});
  if (names_) add(names_->warnings());
  if (!policy_.takes_large_snapshot())
    add(advise_on_losses(policy_, pipeline_.totals(), rate_limit_.was_passed()));
  if (!outcome_) add({outcome_.error().message});
  return all;
}

void Recording::log_new_warnings() {
  next_warning_check_ = monotonic_now() + second;
  for (std::string& warning : warnings()) {
    if (logged_.size() >= max_logged_warnings || logged_.contains(warning)) continue;
    log::warning("policy {} on {}: {}", policy_.name, process()->label(), warning);
    logged_.insert(std::move(warning));
  }
}

RecordingStatus Recording::status() const {
  RecordingStatus status{state(), started_, pipeline_.totals(), warnings()};
  if (const auto* cpu = sources_.find<CpuSource>()) status.cpu = cpu->status();
  if (budget_) status.budget = budget_->status(monotonic_now());
  return status;
}

}  // namespace ep::daemon
