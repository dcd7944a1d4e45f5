#include "daemon/service/sink_set.hpp"

#include "base/log.hpp"
#include "base/thread.hpp"

namespace ep::daemon {
namespace {

constexpr Nanos retired_sink_deadline = 10 * second;

void add_counts(sinks::Tally& total, const sinks::Tally& more) {
  total.delivered += more.delivered;
  total.bytes += more.bytes;
  for (size_t i = 0; i < total.dropped_by_reason.size(); ++i)
    total.dropped_by_reason[i] += more.dropped_by_reason[i];
}

sinks::Tally tally_of(const SinkSet::Entry& entry) {
  sinks::Tally total = entry.sink->ledger().tally();
  add_counts(total, entry.earlier);
  return total;
}

}  // namespace

sinks::Tally SinkSet::tally(const std::string& name) const {
  const Entry& entry = entries_.at(name);
  sinks::Tally total = tally_of(entry);
  const auto add_predecessor = [&](const Entry& other) {
    if (other.settings.name == name && other.sink != entry.sink) add_counts(total, tally_of(other));
  };
  std::ranges::for_each(retired_, add_predecessor);
  std::ranges::for_each(closing_, add_predecessor);
  return total;
}

Status SinkSet::configure(const std::map<std::string, config::Sink>& settings) {
  std::map<std::string, Entry> next;
  for (const auto& [name, sink] : settings) {
    const auto running = entries_.find(name);
    const bool is_unchanged = running != entries_.end() && running->second.settings == sink;
    try {
      next.emplace(name,
                   is_unchanged ? running->second : Entry{sink, sinks::make_sink(sink, environment_), {}});
    } catch (const std::exception& error) {
      return fail("cannot start sink {}: {}", name, error_of(error).message);
    }
  }
  for (auto& [name, entry] : entries_) {
    if (!next.contains(name) || next[name].sink != entry.sink) retired_.push_back(std::move(entry));
  }
  entries_ = std::move(next);
  return {};
}

void SinkSet::close(const Entry& entry, Timestamp deadline) {
  const auto closing = closing_.insert(closing_.end(), entry);
  entry.sink->close(deadline, [this, closing] {
    io::post([this, closing] {
      const sinks::Tally tally = tally_of(*closing);
      const std::string& name = closing->settings.name;
      if (tally.dropped() > 0) {
        log::warning("sink {} closed: {} events delivered, {} dropped", name, tally.delivered,
                     tally.dropped());
      }
      const auto heir = entries_.find(name);
      if (heir != entries_.end() && heir->second.sink != closing->sink)
        add_counts(heir->second.earlier, tally);
      closing_.erase(closing);
      closed_.notify();
    });
  });
}

void SinkSet::close_retired_except(const std::set<SinkPtr>& in_use) {
  std::erase_if(retired_, [&](const Entry& entry) {
    if (in_use.contains(entry.sink)) return false;
    close(entry, monotonic_now() + retired_sink_deadline);
    return true;
  });
}

io::Task<> SinkSet::close_all(Timestamp deadline) {
  for (const Entry& entry : closing_) entry.sink->hurry(deadline);
  for (const Entry& entry : retired_) close(entry, deadline);
  retired_.clear();
  for (const auto& [name, entry] : entries_) close(entry, deadline);
  const Timestamp patience = deadline + second;  // to close a file that was being written at the deadline
  while (!all_closed() && monotonic_now() < patience) co_await closed_.wait(patience);
}

std::vector<Destination> SinkSet::destinations(const config::Policy& policy) const {
  std::vector<Destination> destinations;
  for (const std::string& name : policy.sinks) {
    const Entry& entry = entries_.at(name);
    destinations.push_back({entry.sink, std::holds_alternative<config::FileSink>(entry.settings.settings)});
  }
  return destinations;
}

}  // namespace ep::daemon
