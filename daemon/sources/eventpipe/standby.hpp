// The daemon's side of the standby process, which standby_process.hpp explains. Without start(), streams are
// read as usual and stalls are still noticed.
#pragma once

#include "io/stream.hpp"

namespace ep::daemon::standby {

// Forks, so it must be called before any thread is started. A failure is logged.
void start();
// Ends the standby and waits for it. In a container with cgroup v1, systemd does not notice the end of a
// process that outlives the service's main one, and fails the stop after its timeout.
void stop();

// Why there is no standby although start() was called. Empty if it runs.
const std::string& problem();

// A time in which the I/O loop did not run, while it had streams.
struct Stall {
  Timestamp began = 0;
  Timestamp ended = 0;
  bool was_covered = false;  // the standby ran meanwhile
};
std::optional<Stall> latest_stall();

// One session's stream.
class GuardedStream {
 public:
  GuardedStream();
  ~GuardedStream();
  GuardedStream(const GuardedStream&) = delete;
  GuardedStream& operator=(const GuardedStream&) = delete;

  // From now on, a stall ends the session.
  void end_on_stall(int socket) const;
  // From now on, a stall leaves the session running, and its bytes are kept.
  void buffer_on_stall() const;
  // As Stream::read_some(), but it first returns the bytes that the standby read during a stall.
  io::Task<Result<size_t>> read_some(io::Stream& stream, std::span<uint8_t> into) const;
  bool was_shut_down() const;

 private:
  uint64_t number_;
};

}  // namespace ep::daemon::standby
