#pragma once

#include "daemon/service/recorder.hpp"
#include "sinks/ring.hpp"

namespace ep::daemon {

// Dumps ring sinks, after the events that are on their way have reached them.
class RingDumper {
 public:
  using Done = std::function<void(sinks::DumpResult)>;

  RingDumper(SinkSet& sinks, Recorder& recorder) : sinks_(sinks), recorder_(recorder) {}

  // `done` is always called, on the I/O thread.
  void dump_at(Timestamp due, std::string sink, std::string instance, std::string reason, Done done);
  // Writes the process's pending dumps now, because no further events can come.
  void process_ended(const std::string& instance);
  // At shutdown, before the sinks close: asks now for all the dumps that are waiting.
  io::Task<> flush();

 private:
  struct Dump {
    Timestamp due = 0;
    std::string sink;
    std::string instance;
    std::string reason;
    std::vector<Done> done;
  };
  using IsDue = std::function<bool(const Dump&)>;

  std::vector<Dump> take(const IsDue& is_due);
  void dump_joined(const IsDue& is_due);
  void dump_those_due();
  io::Task<> catch_up_and_dump(Dump dump);
  void dump_now(Dump dump);

  SinkSet& sinks_;
  Recorder& recorder_;
  std::vector<Dump> waiting_;
  int catching_up_ = 0;
  io::Signal caught_up_;
  io::Alarm alarm_{[this] { dump_those_due(); }};
};

}  // namespace ep::daemon
