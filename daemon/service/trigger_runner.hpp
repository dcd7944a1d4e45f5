#pragma once

#include "daemon/service/notifier.hpp"
#include "daemon/service/ring_dumper.hpp"
#include "daemon/triggers/engine.hpp"

namespace ep::daemon {

struct TriggerRow : triggers::TriggerStatus {
  std::optional<sinks::Tally> notifications;  // of a trigger with `notify`
};

// Passes batches, symptoms, findings and process exits to the trigger engine, and carries out the orders that
// it returns.
class TriggerRunner {
 public:
  // The files and errors of one order.
  using Done = std::function<void(sinks::DumpResult)>;

  TriggerRunner(Recorder& recorder, RingDumper& dumper);

  void configure(const config::Config& config);
  void process_found(const ProcessPtr& process);
  void process_ended(const ProcessPtr& process);
  void observe(const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch);
  void recording_ended(const nettrace::OriginPtr& origin) { engine_.recording_ended(origin); }
  void symptom_shown(const std::string& instance, config::Symptom symptom);
  // The process may have ended.
  void finding_made(const ProcessFacts& process, const LiveFinding& finding);
  bool awaits_findings(const ProcessFacts& process) const;
  // For the `fire` command. `when_done` is called at once for each process, and returns the function to call
  // when that process's order is finished.
  Status fire(const std::string& name, const std::function<Done()>& when_done);
  // At shutdown.
  void run_last_orders() { carry_out(engine_.take_last_orders()); }
  io::Task<> finish_notifying(Timestamp deadline) { return notifier_.close(deadline); }

  std::vector<TriggerRow> status() const;

 private:
  struct Watched {
    ProcessPtr process;
    triggers::Subject subject;
  };

  triggers::Subject subject_of(const ProcessFacts& facts) const;
  std::vector<std::string> start_policies(const triggers::Order& order);
  void carry_out(const triggers::Orders& orders);
  void carry_out(const triggers::Order& order, const Done& done);

  Recorder& recorder_;
  RingDumper& dumper_;
  triggers::Engine engine_;
  Notifier notifier_;
  std::map<std::string, config::Trigger> settings_;
  config::StringMap labels_;
  std::map<std::string, Watched> processes_;  // by instance
};

}  // namespace ep::daemon
