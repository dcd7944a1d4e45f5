#include "daemon/triggers/detector.hpp"

#include <atomic>
#include <mutex>
#include <set>

#include "daemon/triggers/watch.hpp"

namespace ep::triggers {
namespace {

constexpr size_t max_backlog_bytes = 8 * mebibyte;

}  // namespace

struct Detector::Backlog {
  std::string instance;
  std::atomic<size_t> bytes = 0;
};

// Only the worker thread uses this, apart from take_trips().
class Detector::Shared {
 public:
  explicit Shared(std::function<void()> has_trips) : has_trips_(std::move(has_trips)) {}

  void examine(const Subject& subject, const std::vector<TriggerPtr>& triggers, metrics::Source source,
               const nettrace::Batch& batch) {
    Process& process = processes_[subject.instance];
    process.subject = subject;
    process.sources.insert(source);
    // These were changed or removed by a reload.
    std::erase_if(process.watches, [](const auto& named) { return named.second.trigger.expired(); });
    for (const TriggerPtr& trigger : triggers) {
      Watched& watched = process.watches[trigger->name];
      if (watched.trigger.lock() != trigger) {
        watched.trigger = trigger;
        watched.watch = make_watch(*trigger, [&watched](const std::function<std::string()>& reason) {
          if (watched.count++ == 0) watched.reason = reason();
        });
      }
      watched.watch->observe(source, batch);
    }
    report(process);
  }

  void end(const std::string& instance, metrics::Source source) {
    Process& process = processes_[instance];
    for (auto& [name, watched] : process.watches) watched.watch->end(source);
    report(process);
    process.sources.erase(source);
    if (process.sources.empty()) processes_.erase(instance);
  }

  std::vector<Trip> take_trips() {
    const std::lock_guard lock(mutex_);
    return std::exchange(trips_, {});
  }

 private:
  struct Watched {
    std::weak_ptr<const config::Trigger> trigger;
    std::unique_ptr<Watch> watch;
    uint64_t count = 0;
    std::string reason;
  };
  struct Process {
    Subject subject;
    std::set<metrics::Source> sources;
    std::map<std::string, Watched> watches;
  };

  void report(Process& process) {
    for (auto& [name, watched] : process.watches) {
      if (watched.count == 0) continue;
      const std::lock_guard lock(mutex_);
      trips_.push_back({name, process.subject, watched.reason, std::exchange(watched.count, 0)});
      if (trips_.size() == 1) has_trips_();
    }
  }

  std::function<void()> has_trips_;
  std::map<std::string, Process> processes_;
  std::mutex mutex_;
  std::vector<Trip> trips_;
};

Detector::Detector(std::function<void()> has_trips)
    : shared_(std::make_shared<Shared>(std::move(has_trips))) {}

bool Detector::examine(const Subject& subject, std::vector<TriggerPtr> triggers,
                       const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch) {
  std::shared_ptr<Backlog>& backlog = backlogs_[origin];
  if (!backlog) {
    backlog = std::make_shared<Backlog>();
    backlog->instance = subject.instance;
  }
  if (backlog->bytes >= max_backlog_bytes) return false;
  backlog->bytes += batch->memory_bytes();
  worker_.post([shared = shared_, subject, triggers = std::move(triggers), backlog, batch] {
    backlog->bytes -= batch->memory_bytes();  // first, in case the next line throws
    shared->examine(subject, triggers, backlog.get(), *batch);
  });
  return true;
}

void Detector::recording_ended(const nettrace::OriginPtr& origin) {
  const auto entry = backlogs_.extract(origin);
  if (entry.empty()) return;
  worker_.post(
      [shared = shared_, backlog = entry.mapped()] { shared->end(backlog->instance, backlog.get()); });
}

std::vector<Trip> Detector::take_trips() {
  return shared_->take_trips();
}

}  // namespace ep::triggers
