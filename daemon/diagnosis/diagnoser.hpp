#pragma once

#include <list>

#include "daemon/diagnosis/finding_list.hpp"
#include "daemon/diagnosis/habits.hpp"
#include "daemon/diagnosis/report_child.hpp"
#include "daemon/diagnosis/schedule.hpp"
#include "daemon/diagnosis/vitals.hpp"
#include "daemon/process/process.hpp"

namespace ep::daemon {

// Keeps each process's findings current. It watches for symptoms itself, and has a child process apply the
// rules, one report at a time.
class Diagnoser {
 public:
  struct Handlers {
    std::function<void(const std::string& instance, config::Symptom)> symptom_shown;
    std::function<void(const ProcessFacts&, const LiveFinding&)> finding_made;
    // Whether a trigger waits for this process's findings.
    std::function<bool(const ProcessFacts&)> is_awaited;
  };
  struct Listed {
    uint32_t pid = 0;
    std::string instance;
    std::string process;
    LiveFinding finding;
    config::StringMap pod;
  };

  explicit Diagnoser(Handlers handlers) : handlers_(std::move(handlers)) {}

  void configure(const config::Config& config);
  void process_found(const ProcessPtr& process);
  void process_ended(const ProcessPtr& process);
  void observe(const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch);
  void recording_ended(const nettrace::OriginPtr& origin, nettrace::Ending ending);
  // Until the deadline it still reports on the processes that have crashed.
  io::Task<> stop(Timestamp deadline);

  // With those of processes that ended in the last hour.
  std::vector<Listed> list() const;
  Vitals vitals(const std::string& instance) const;
  // Why the process's findings are not current, or an empty text.
  std::string problem(const std::string& instance) const;

 private:
  struct Watched {
    ProcessPtr process;  // null once it has ended
    ProcessFacts last_facts;
    SymptomWatch symptoms;
    SymptomHabits habits;
    VitalsWatch vitals;
    ReportSchedule schedule{monotonic_now()};
    std::set<std::string> folders;
    std::list<RecentBatches> recent;
    FindingList findings;
    std::vector<Timestamp> last_reports;  // that are still due after its end
    Timestamp ended_at = never;
    int failures = 0;  // in a row
    std::string problem;

    const ProcessFacts& facts() const { return process ? process->facts() : last_facts; }
  };
  using WatchedPtr = std::shared_ptr<Watched>;

  void keep_evidence(Watched& watched, const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch);
  ReportSchedule::Due next_report(const Watched& watched) const;
  Timestamp allowed_at(const Watched& watched, const ReportSchedule::Due& due) const;
  void plan();
  void begin_report(const WatchedPtr& watched, bool is_urgent);
  void finish_report(Watched& watched, const ReportOutcome& outcome);
  void forget_ended_processes();

  Handlers handlers_;
  // For each policy that the rules can use: the directory of its traces, or an empty text if it has none.
  std::map<std::string, std::string> directories_;
  std::map<std::string, WatchedPtr> watched_;  // by instance
  size_t recordings_in_memory_ = 0;
  ReportAllowance allowance_;
  std::unique_ptr<Worker> worker_;  // only while a report runs
  std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>(false);
  bool stopping_ = false;
  io::Signal report_finished_;
  io::Alarm alarm_{[this] { plan(); }};
};

}  // namespace ep::daemon
