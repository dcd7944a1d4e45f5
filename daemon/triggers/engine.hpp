// Decides when triggers fire. It gives what should happen as orders, and carries out none of them. For the
// I/O thread only; the events themselves are examined on a worker, so a flood never holds up the loop.
#pragma once

#include <set>

#include "daemon/diagnosis/live_finding.hpp"
#include "daemon/triggers/detector.hpp"
#include "daemon/triggers/limiter.hpp"

namespace ep::triggers {

struct Firing {
  UtcTime time = 0;
  uint32_t pid = 0;
  std::string instance;
  std::string process;
  std::string reason;
  std::vector<std::string> files;  // once its dump is whole
};

struct TriggerStatus {
  std::string name;
  uint64_t fired = 0;
  uint64_t suppressed = 0;  // by `cooldown` or `max_per_hour`
  uint64_t unexamined = 0;  // events that came faster than they could be tested
  std::optional<Firing> last;
};

// The trigger has fired, so its actions are due on this process.
struct Order {
  TriggerPtr trigger;
  Subject subject;
  std::string reason;
  uint64_t number = 0;  // counts the trigger's firings
  std::optional<daemon::LiveFinding> finding;
  std::vector<std::string>
      too_soon;  // the heap snapshots and cores in the trigger's `start` that are left out
};
using Orders = std::vector<Order>;

class Engine {
 public:
  // `has_orders` says that take_orders() may give some. It is called from the worker.
  explicit Engine(std::function<void()> has_orders) : has_orders_(std::move(has_orders)) {}

  // Cooldowns and hourly counts go by a trigger's name, and survive this.
  void configure(const config::Config& config);

  // For every batch of every recording.
  void observe(const Subject& subject, const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch);
  void recording_ended(const nettrace::OriginPtr& origin);
  Orders take_orders();
  // At shutdown: the same, after a short wait for the batches that are still being examined.
  Orders take_last_orders();
  // After the process's recordings have been handed to the sinks.
  Orders process_ended(const Subject& subject, bool abnormal);
  // For each second in which the symptom shows.
  Orders symptom_shown(const Subject& subject, config::Symptom symptom);
  // For a finding that is new, and for each report in which it goes on.
  Orders finding_made(const Subject& subject, const daemon::LiveFinding& finding);
  // For the `fire` command: fires on the subjects that the trigger matches. It ignores `cooldown` and
  // `max_per_hour`, and does not count towards them.
  Result<Orders> fire(const std::string& name, const std::vector<Subject>& subjects);

  void note_files(const Order& order, const std::vector<std::string>& files);
  std::vector<TriggerStatus> status() const;

 private:
  struct Record {
    TriggerPtr trigger;  // null once a reload has removed it
    Timestamp removed_at = 0;
    Limiter limiter;
    TriggerStatus status;
  };

  Record* find(const std::string& name);
  // Null if the trigger is unknown, or has another type of condition.
  template <typename Condition>
  const Condition* condition_of(const std::string& name);
  void add_within_limits(const Trip& trip, Orders& orders, std::string_view topic = {});
  std::vector<std::string> snapshots_in_cooldown(const Order& order, Timestamp now);
  static Order count_firing(Record& record, const Subject& subject, const std::string& reason);

  std::function<void()> has_orders_;
  std::map<std::string, Record> records_;
  std::set<std::string> large_snapshots_;  // the policies that take a heap snapshot or a core
  // When a trigger last started each of those, by policy and instance.
  std::map<std::pair<std::string, std::string>, Timestamp> snapshot_times_;
  std::unique_ptr<Detector> detector_;  // no thread until a trigger needs one
};

}  // namespace ep::triggers
