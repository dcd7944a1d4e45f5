#pragma once

#include "daemon/control/control.hpp"
#include "daemon/control/http_server.hpp"
#include "daemon/service/policy_watch.hpp"
#include "daemon/service/service_manager.hpp"
#include "daemon/service/status.hpp"
#include "sinks/metrics/store.hpp"

namespace ep::daemon {

// Ties the parts together, from the first policy file to the last closed sink.
class Daemon {
 public:
  struct Options {
    std::string policy_path;                // empty for the built-in default
    std::string state_directory;            // absolute
    bool state_directory_is_fixed = false;  // by the command line or the environment, so the file has no say
    bool keep_going = false;
  };
  enum class Exit : uint8_t { clean, stuck_sinks, bad_policy, cannot_start };

  explicit Daemon(Options options);
  // Ends after SIGTERM or SIGINT.
  io::Task<> run(Exit& exit);

 private:
  struct Read {
    std::vector<config::PolicyFile> files;
    std::vector<config::Problem> errors;  // a file that cannot be read shows only here
    bool operator==(const Read&) const = default;
  };

  config::Loaded load() const;
  Status open_state_directory();
  std::optional<Exit> start(config::Loaded loaded);
  config::Config fallback_config();
  Status apply(const config::Config& config, bool is_reload);
  Status serve_http(const std::optional<config::Address>& address);
  void note_problems(config::Loaded& loaded);
  io::Task<> reload(bool even_if_unchanged);
  io::Task<Status> stop_collecting();
  io::Task<> shut_down();
  void process_found(const ProcessPtr& process);
  std::string summary() const;

  // In daemon_commands.cpp.
  io::Task<ControlReply> answer(ControlRequest request);
  io::Task<Outcome> start_policy(std::string policy, bool wait);
  io::Task<Outcome> dump_rings(std::string sink);
  io::Task<Outcome> fire_trigger(std::string trigger);
  triggers::Actions trigger_actions();
  void dump_ring(const std::string& sink, sinks::DumpRequest request,
                 std::function<void(sinks::DumpResult)> done);
  io::Task<> dump_when_caught_up(std::string sink, sinks::DumpRequest request,
                                 std::function<void(sinks::DumpResult)> done);
  void note_trigger_failure(const std::string& message);
  DaemonStatus status() const;
  void publish_stats();

  Options options_;
  ServiceManager service_manager_;
  std::unique_ptr<StateDirectory> state_;
  std::shared_ptr<sinks::MetricStore> metrics_ = std::make_shared<sinks::MetricStore>();
  SinkSet sinks_;
  triggers::Engine triggers_;
  std::optional<Recorder> recorder_;
  std::shared_ptr<ProcessTable> processes_;
  std::shared_ptr<ControlServer> control_;
  std::shared_ptr<http::Server> http_;
  std::optional<config::Address> http_address_;
  std::optional<PolicyWatch> watch_;
  io::Alarm stats_alarm_;

  ConfigStatus config_status_;
  Read latest_read_;
  Worker loader_;
  int dumps_catching_up_ = 0;
  uint64_t trigger_failures_ = 0;
  std::string last_trigger_failure_;
  bool reloading_ = false;
  bool was_killed_ = false;  // the daemon before this one
  bool ready_ = false;
  bool stopping_ = false;
  io::Signal changed_;
};

}  // namespace ep::daemon
