#include "daemon/service/tails.hpp"

#include <algorithm>

namespace ep::daemon {
namespace {

constexpr size_t max_tails = 8;

}  // namespace

Status Tails::add(std::vector<std::string> policies, sinks::TailSettings settings) {
  if (tails_.size() >= max_tails)
    return fail("the daemon is serving its limit of {} tail commands", max_tails);
  settings.reader_left = [this, id = ++last_id_] {
    io::post([this, id] {
      const auto tail = std::ranges::find(tails_, id, &Tail::id);
      if (tail == tails_.end()) return;
      close(*tail, 0);
      tails_.erase(tail);
    });
  };
  tails_.push_back({last_id_, std::move(policies), sinks::make_tail_sink(std::move(settings))});
  ++unclosed_;
  return {};
}

void Tails::observe(const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch) {
  for (const Tail& tail : tails_) {
    if (tail.policies.empty() || std::ranges::count(tail.policies, origin->process.policy) > 0)
      tail.sink->write(origin, batch);
  }
}

void Tails::recording_ended(const nettrace::OriginPtr& origin, nettrace::Ending ending) {
  for (const Tail& tail : tails_) tail.sink->end(origin, ending);
}

void Tails::close(const Tail& tail, Timestamp deadline) {
  tail.sink->close(deadline, [this] {
    io::post([this] {
      --unclosed_;
      closed_.notify();
    });
  });
}

io::Task<> Tails::close(Timestamp deadline) {
  for (const Tail& tail : std::exchange(tails_, {})) close(tail, deadline);
  const Timestamp patience = deadline + 500 * millisecond;
  while (unclosed_ > 0 && monotonic_now() < patience) co_await closed_.wait(patience);
}

}  // namespace ep::daemon
