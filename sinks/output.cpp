#include "sinks/output.hpp"

#include <numeric>

#include "base/log.hpp"

namespace ep::sinks {

uint64_t Tally::dropped() const {
  return std::accumulate(dropped_by_reason.begin(), dropped_by_reason.end(), uint64_t{0});
}

void Ledger::delivered(uint64_t events, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  tally_.delivered += events;
  tally_.bytes += bytes;
}

void Ledger::dropped(uint64_t events, nettrace::GapReason reason) {
  const std::lock_guard lock(mutex_);
  tally_.dropped_by_reason[static_cast<size_t>(reason)] += events;
}

void Ledger::set_spooled(uint64_t events) {
  const std::lock_guard lock(mutex_);
  tally_.spooled = events;
}

void Ledger::problem(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  tally_.problem = cause;
  // A sink that fails and recovers over and over gets one pair of lines a minute.
  if (problem_logged_ || !problem_lines_.allows()) return;
  problem_logged_ = true;
  log::warning("{} {}: {}", role_, name_, cause);
}

void Ledger::recovered() {
  const std::lock_guard lock(mutex_);
  tally_.problem.clear();
  if (problem_logged_)
    log::info("{} {}: working again; {} events dropped so far", role_, name_, tally_.dropped());
  problem_logged_ = false;
}

void Ledger::set_deadline(Timestamp deadline) {
  const Nanos reserve = std::max<Nanos>(deadline - monotonic_now(), 0) / 4;
  network_deadline_ = std::min(network_deadline_.load(), deadline - reserve);
  deadline_ = deadline;
}

Tally Ledger::tally() const {
  const std::lock_guard lock(mutex_);
  return tally_;
}

}  // namespace ep::sinks
