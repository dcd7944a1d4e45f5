// What a recording says of itself, in `status` and in the log.
#include <algorithm>

#include "base/log.hpp"
#include "daemon/recording/recording.hpp"

namespace ep::daemon {
namespace {

constexpr size_t max_logged_warnings = 64;

}  // namespace

std::vector<std::string> Recording::warnings() const {
  std::vector<std::string> all;
  const auto add = [&](const std::vector<std::string>& more) {
    for (const std::string& warning : more) {
      if (std::ranges::count(all, warning) == 0) all.push_back(warning);
    }
  };
  add(plan_.warnings);
  // A stream that breaks off is usually the process ending, which is no news of the recording's.
  const bool may_be_ending = process_->gone() || process_->is_suspected();
  for (const Slot& slot : slots_) {
    add(slot.source->warnings());
    if (slot.failure && !may_be_ending) add({slot.failure->message});
  }
  if (names_) add(names_->warnings());
  if (ever_throttled_) {
    add({fmt::format(
        "throttled: it went over max_rate ({} events a second), so its sessions were stopped for a while; "
        "ask for less, or raise max_rate",
        policy_.max_rate.value_or(0))});
  }
  const auto lost = [&](nettrace::GapReason reason) {
    return pipeline_.totals().lost[static_cast<size_t>(reason)] > 0;
  };
  if (lost(nettrace::GapReason::runtime_buffer)) {
    add({fmt::format(
        "events were lost in the app, whose buffer of {} was full; raise buffer, or ask for less",
        format_size(policy_.buffer))});
  }
  if (lost(nettrace::GapReason::kernel_buffer))
    add({"CPU samples were lost in the kernel; lower cpu.frequency"});
  if (lost(nettrace::GapReason::undecodable))
    add({"events that could not be decoded were dropped, as redact needs"});
  return all;
}

void Recording::log_new_warnings() {
  next_warning_check_ = monotonic_now() + second;
  for (std::string& warning : warnings()) {
    if (logged_.size() >= max_logged_warnings || logged_.contains(warning)) continue;
    log::warning("policy {} on {}: {}", policy_.name, process_->label(), warning);
    logged_.insert(std::move(warning));
  }
}

RecordingStatus Recording::status() const {
  RecordingStatus status{.started = started_, .totals = pipeline_.totals(), .warnings = warnings()};
  if (cpu_) status.cpu = cpu_->status();
  const auto any = [&](Source::State state) {
    return std::ranges::any_of(
        slots_, [&](const Slot& slot) { return slot.source->state() == state && !slot.failure; });
  };
  const bool has_failure =
      std::ranges::any_of(slots_, [](const Slot& slot) { return slot.failure.has_value(); });
  if (finished_) {
    status.state = ever_streamed_ || !has_failure ? RecordingState::done : RecordingState::failed;
  } else if (monotonic_now() < throttled_until_) {
    status.state = RecordingState::throttled;
  } else if (any(Source::State::opening) || (names_ && names_->opening() && !has_failure)) {
    status.state = RecordingState::waiting;
  } else if (any(Source::State::streaming) || (stopping_ && ever_streamed_)) {
    status.state = RecordingState::streaming;
  } else {
    status.state = has_failure ? RecordingState::failed : RecordingState::waiting;
  }
  return status;
}

}  // namespace ep::daemon
