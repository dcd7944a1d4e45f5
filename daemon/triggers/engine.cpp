#include "daemon/triggers/engine.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "daemon/triggers/detector.hpp"
#include "daemon/triggers/limiter.hpp"
#include "daemon/triggers/watch.hpp"
#include "io/loop.hpp"

namespace ep::triggers {
namespace {

// The ring may be fed by another recording than the one that showed the event, and each of a runtime's
// sessions hands over its events every 100 ms, in its own time.
constexpr Nanos ring_lag = 300 * millisecond;
// A trigger that is removed and put back keeps its limits, for at least this long.
constexpr Nanos removed_trigger_memory = 24 * hour;

constexpr const char* abnormal_exit_reason =
    "the process ended abnormally; its last 100 ms of events, usually with the fatal exception, died with it";

// Calls `done` with the files of several dumps, once the last is whole.
FilesDone gather(size_t dumps, FilesDone done) {
  auto all = std::make_shared<std::pair<size_t, std::vector<std::string>>>(dumps, std::vector<std::string>());
  return [all, done = std::move(done)](const std::vector<std::string>& files) {
    all->second.insert(all->second.end(), files.begin(), files.end());
    if (--all->first == 0 && done) done(all->second);
  };
}

}  // namespace

class Engine::State : public std::enable_shared_from_this<State> {
 public:
  explicit State(Actions actions) : actions_(std::move(actions)) {}

  void configure(const config::Config& config) {
    const Timestamp now = monotonic_now();
    for (auto& [name, record] : records_) {
      if (!record.trigger || config.triggers.contains(name)) continue;
      record.trigger.reset();
      record.removed_at = now;
    }
    std::erase_if(records_, [&](const auto& named) {
      return !named.second.trigger && now - named.second.removed_at > removed_trigger_memory;
    });
    for (const auto& [name, trigger] : config.triggers) {
      Record& record = records_[name];
      record.status.name = name;
      if (!record.trigger || *record.trigger != trigger)
        record.trigger = std::make_shared<config::Trigger>(trigger);
    }
  }

  void observe(const Subject& subject, const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch) {
    const nettrace::Block& block = batch->block;
    std::vector<TriggerPtr> concerned;
    for (const std::string& name : subject.triggers) {
      const Record* record = find(name);
      if (record == nullptr) continue;
      // A gap must break a pause that is under way.
      const bool needs_gap =
          !batch->gaps.empty() && std::holds_alternative<config::MetricCondition>(record->trigger->when);
      if (needs_gap || std::ranges::any_of(block.used_types, [&](uint32_t id) {
            return concerns(*record->trigger, *block.types->at(id));
          })) {
        concerned.push_back(record->trigger);
      }
    }
    if (concerned.empty() || detector().examine(subject, concerned, origin, batch)) return;
    for (const TriggerPtr& trigger : concerned) {
      TriggerStatus& status = records_.at(trigger->name).status;
      if (status.unexamined == 0 && block.events > 0)
        log::warning("trigger {}: {} (pid {}) sends events faster than they can be tested; some are skipped",
                     trigger->name, subject.name, subject.pid);
      status.unexamined += block.events;
    }
  }

  void recording_ended(const nettrace::OriginPtr& origin) {
    if (detector_) detector_->recording_ended(origin);
  }

  void process_ended(const Subject& subject, bool abnormal) {
    for (const std::string& name : subject.triggers) {
      const Record* record = find(name);
      if (abnormal && record != nullptr &&
          std::holds_alternative<config::AbnormalExit>(record->trigger->when))
        trip({name, subject, abnormal_exit_reason, 1});
    }
    // There is no more aftermath to wait for.
    run_last_dumps([&](const Dump& dump) { return dump.instance == subject.instance; });
  }

  Status fire_by_hand(const std::string& name, std::vector<Subject> subjects, FilesDone done) {
    Record* record = find(name);
    if (record == nullptr) return fail("there is no trigger '{}'", name);
    std::erase_if(subjects, [&](const Subject& subject) {
      return std::ranges::find(subject.triggers, name) == subject.triggers.end();
    });
    if (subjects.empty()) return fail("the trigger '{}' matches no running process", name);
    const FilesDone each = gather(subjects.size(), std::move(done));
    for (const Subject& subject : subjects) fire(*record, subject, "fired by hand", each);
    return {};
  }

  std::vector<TriggerStatus> status() const {
    std::vector<TriggerStatus> all;
    for (const auto& [name, record] : records_) {
      if (record.trigger) all.push_back(record.status);
    }
    return all;
  }

  void flush() {
    if (detector_) {
      detector_->wait_until_idle(200 * millisecond);
      take_trips();
    }
    run_last_dumps([](const Dump&) { return true; });
  }

 private:
  struct Record {
    TriggerPtr trigger;  // null once a reload has removed it
    Timestamp removed_at = 0;
    Limiter limiter;
    TriggerStatus status;
  };
  struct Dump {
    Timestamp due = 0;
    std::string sink;
    std::string instance;
    std::string reason;
    FilesDone done;
  };

  Record* find(const std::string& name) {
    const auto found = records_.find(name);
    return found != records_.end() && found->second.trigger ? &found->second : nullptr;
  }

  Detector& detector() {
    if (!detector_) {
      detector_ = std::make_unique<Detector>([weak = weak_from_this()] {
        io::post([weak] {
          if (const auto self = weak.lock()) self->take_trips();
        });
      });
    }
    return *detector_;
  }

  void take_trips() {
    for (const Trip& each : detector_->take_trips()) trip(each);
  }

  void trip(const Trip& trip) {
    Record* record = find(trip.trigger);
    if (record == nullptr) return;
    uint64_t left = trip.count;
    for (; left > 0 && record->limiter.allow(*record->trigger, trip.subject.instance, monotonic_now());
         --left)
      fire(*record, trip.subject, trip.reason, {});
    record->status.suppressed += left;
  }

  void fire(Record& record, const Subject& subject, const std::string& reason, const FilesDone& done) {
    const TriggerPtr trigger = record.trigger;
    log::info("trigger {} fired on {} (pid {}): {}", trigger->name, subject.name, subject.pid, reason);
    const uint64_t number = ++record.status.fired;
    record.status.last = Firing{utc_now(), subject.pid, subject.instance, subject.name, reason, {}};
    if (!trigger->start.empty()) actions_.start(trigger->start, subject.instance);
    if (trigger->dump.empty()) {
      if (done) io::post([done] { done({}); });
      return;
    }
    const auto finished = [weak = weak_from_this(), name = trigger->name, number,
                           done](const std::vector<std::string>& files) {
      if (const auto self = weak.lock()) self->note_files(name, number, files);
      if (done) done(files);
    };
    const Timestamp due = monotonic_now() + std::max(trigger->after, ring_lag);
    dumps_.push_back({due, trigger->dump, subject.instance,
                      fmt::format("trigger {}: {}", trigger->name, reason), finished});
    alarm_.set_no_later_than(due);
  }

  void note_files(const std::string& name, uint64_t firing, const std::vector<std::string>& files) {
    if (files.empty()) log::warning("trigger {}: its ring gave no file for the process", name);
    Record* record = find(name);
    if (record != nullptr && record->status.fired == firing && record->status.last)
      record->status.last->files = files;
  }

  // The first dump of a recording that has ended frees its ring, so it must serve all that were asked for.
  void run_last_dumps(const std::function<bool(const Dump&)>& is_due) {
    std::vector<Dump> joined;
    for (Dump& dump : std::exchange(dumps_, {})) {
      const auto same = std::ranges::find_if(joined, [&](const Dump& other) {
        return is_due(dump) && other.instance == dump.instance && other.sink == dump.sink;
      });
      if (same == joined.end()) {
        joined.push_back(std::move(dump));
        continue;
      }
      same->reason += "; " + dump.reason;
      same->done = [first = same->done, then = dump.done](const std::vector<std::string>& files) {
        first(files);
        then(files);
      };
    }
    dumps_ = std::move(joined);
    run_dumps(is_due);
  }

  void run_dumps(const std::function<bool(const Dump&)>& is_due) {
    std::vector<Dump> due;
    Timestamp next = never;
    for (Dump& dump : std::exchange(dumps_, {})) {
      if (is_due(dump)) {
        due.push_back(std::move(dump));
      } else {
        next = std::min(next, dump.due);
        dumps_.push_back(std::move(dump));
      }
    }
    alarm_.set(next);
    for (Dump& dump : due) actions_.dump(dump.sink, dump.instance, dump.reason, std::move(dump.done));
  }

  Actions actions_;
  std::map<std::string, Record> records_;
  std::unique_ptr<Detector> detector_;  // no thread until a trigger needs one
  std::vector<Dump> dumps_;
  io::Alarm alarm_{[this] { run_dumps([](const Dump& dump) { return dump.due <= monotonic_now(); }); }};
};

Engine::Engine(Actions actions) : state_(std::make_shared<State>(std::move(actions))) {}

Engine::~Engine() = default;

void Engine::configure(const config::Config& config) {
  state_->configure(config);
}

void Engine::observe(const Subject& subject, const nettrace::OriginPtr& origin,
                     const nettrace::BatchPtr& batch) {
  state_->observe(subject, origin, batch);
}

void Engine::recording_ended(const nettrace::OriginPtr& origin) {
  state_->recording_ended(origin);
}

void Engine::process_ended(const Subject& subject, bool abnormal) {
  state_->process_ended(subject, abnormal);
}

Status Engine::fire(const std::string& name, const std::vector<Subject>& subjects, FilesDone done) {
  return state_->fire_by_hand(name, subjects, std::move(done));
}

std::vector<TriggerStatus> Engine::status() const {
  return state_->status();
}

void Engine::flush() {
  state_->flush();
}

}  // namespace ep::triggers
