#pragma once

#include <deque>

#include "config/plan.hpp"
#include "daemon/sources/ended_threads.hpp"
#include "daemon/sources/eventpipe/probes.hpp"
#include "daemon/sources/exit_inquiry.hpp"
#include "daemon/sources/room.hpp"
#include "daemon/sources/snapshots/own_collections.hpp"

namespace ep::analysis {
class OpenWaits;
}

namespace ep::daemon {

class NameTracker;
class SessionPool;

// The times at which our own sessions had the runtime's sampler on, which suspends the app at each tick.
class SamplerWindows {
 public:
  void open(Timestamp time);
  void close(Timestamp time);
  bool contains(Timestamp time) const;

 private:
  int open_ = 0;
  std::deque<std::pair<Timestamp, Timestamp>> windows_;
};

// Requests with equal keys share one session.
struct PoolKey {
  std::optional<config::SharedProvider> provider;  // absent for the runtime's low-rate events
  config::Level level = config::Level::informational;
  auto operator<=>(const PoolKey&) const = default;
};

// What all the sources on one process share.
struct Attachment {
  explicit Attachment(ProcessPtr attached)
      : process(std::move(attached)), room(std::make_shared<Room>(process)) {}

  const ProcessPtr process;
  const std::shared_ptr<Room> room;
  const std::shared_ptr<ExitInquiry> exit_inquiry = std::make_shared<ExitInquiry>(process, room);
  EndedThreads ended_threads;
  SamplerWindows sampler_windows;
  std::weak_ptr<NameTracker> names;
  std::map<PoolKey, std::weak_ptr<SessionPool>> pools;
  // One for each open session that has the contention events, oldest first.
  std::vector<std::weak_ptr<const analysis::OpenWaits>> open_waits;
  Timestamp thread_look_until = 0;  // a thread snapshot has the sampler on, until then at the latest
  // Heap snapshots and cores take turns, because each counts on all of the app's spare memory and space.
  bool is_giving_large_snapshot = false;
  OwnCollections own_collections;
  EventSourceCheck event_sources;
  Orphans orphans{process->predates_daemon()};
};

using AttachmentPtr = std::shared_ptr<Attachment>;

}  // namespace ep::daemon
