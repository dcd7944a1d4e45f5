#include "daemon/service/ring_dumper.hpp"

#include <algorithm>

namespace ep::daemon {

void RingDumper::dump_at(Timestamp due, std::string sink, std::string instance, std::string reason,
                         Done done) {
  waiting_.push_back({due, std::move(sink), std::move(instance), std::move(reason), {std::move(done)}});
  alarm_.set_no_later_than(due);
}

std::vector<RingDumper::Dump> RingDumper::take(const IsDue& is_due) {
  std::vector<Dump> taken;
  Timestamp next = never;
  for (Dump& dump : std::exchange(waiting_, {})) {
    const bool takes = is_due(dump);
    if (!takes) next = std::min(next, dump.due);
    (takes ? taken : waiting_).push_back(std::move(dump));
  }
  alarm_.set(next);
  return taken;
}

void RingDumper::dump_those_due() {
  for (Dump& due : take([](const Dump& dump) { return dump.due <= monotonic_now(); })) {
    ++catching_up_;
    io::spawn(catch_up_and_dump(std::move(due)));
  }
}

io::Task<> RingDumper::catch_up_and_dump(Dump dump) {
  co_await recorder_.catch_up(dump.instance);
  dump_now(std::move(dump));
  --catching_up_;
  caught_up_.notify();
}

// Merges the dumps of one process and sink into one, because the first dump of an ended recording frees its
// ring.
void RingDumper::dump_joined(const IsDue& is_due) {
  std::vector<Dump> joined;
  for (Dump& dump : take(is_due)) {
    const auto same = std::ranges::find_if(joined, [&](const Dump& other) {
      return other.instance == dump.instance && other.sink == dump.sink;
    });
    if (same == joined.end()) {
      joined.push_back(std::move(dump));
    } else {
      same->reason += "; " + dump.reason;
      same->done.push_back(std::move(dump.done.front()));
    }
  }
  for (Dump& dump : joined) dump_now(std::move(dump));
}

void RingDumper::process_ended(const std::string& instance) {
  dump_joined([&](const Dump& dump) { return dump.instance == instance; });
}

io::Task<> RingDumper::flush() {
  dump_joined([](const Dump&) { return true; });
  while (catching_up_ > 0) co_await caught_up_.wait();
}

void RingDumper::dump_now(Dump dump) {
  const auto report = [all = std::move(dump.done)](sinks::DumpResult result) {
    io::post([all, result = std::move(result)] {
      for (const Done& done : all) done(result);
    });
  };
  const auto entry = sinks_.entries().find(dump.sink);
  if (entry == sinks_.entries().end() || !entry->second.is_ring())
    return report({{}, {fmt::format("there is no ring sink named '{}'", dump.sink)}});
  sinks::dump_ring(*entry->second.sink, {dump.reason, dump.instance}, report);
}

}  // namespace ep::daemon
