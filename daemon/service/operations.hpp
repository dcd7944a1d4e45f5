#pragma once

#include "daemon/service/captures.hpp"
#include "daemon/service/holdings.hpp"
#include "daemon/service/log_followers.hpp"
#include "daemon/service/stacks.hpp"

namespace ep::daemon {

// The requests that a running daemon accepts. The control socket and the HTTP API call these.
class Operations {
 public:
  struct Reloaded {
    ConfigStatus config;
    std::string summary;
  };

  Operations(Service& service, Reloader& reloader) : service_(service), reloader_(reloader) {}

  DaemonStatus status() const { return gather_status(service_, reloader_.status()); }
  ProcessList processes() const { return list_processes(service_); }
  std::vector<TopRow> top() const { return gather_top(service_); }
  const config::Config& config() const { return service_.recorder.config(); }
  Result<Candidates> candidates(const ProcessChoice& choice) const {
    return find_candidates(service_, choice);
  }
  Status tail(std::vector<std::string> policies, sinks::TailSettings settings);
  io::Task<Result<Holdings>> holdings(std::shared_ptr<FileDescriptor> ring_file) {
    return gather_holdings(service_, std::move(ring_file));
  }
  // Fails only if the daemon is stopping. A refused file shows in the result.
  io::Task<Result<Reloaded>> reload();
  io::Task<Outcome> start(std::string policy, bool wait);
  // An empty name means every ring sink.
  io::Task<Outcome> dump(std::string sink);
  io::Task<Outcome> fire(std::string trigger);
  io::Task<LogResult> logs(LogQuery query) { return log_followers_.ask(std::move(query)); }
  io::Task<StacksResult> stacks(ProcessChoice choice) { return take_stacks(service_, std::move(choice)); }

  io::Task<CaptureResult> capture(Capture capture) { return take_capture(service_, std::move(capture)); }

 private:
  Service& service_;
  Reloader& reloader_;
  LogFollowers log_followers_{service_};
};

}  // namespace ep::daemon
