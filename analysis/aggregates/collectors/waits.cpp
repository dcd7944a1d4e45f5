#include "analysis/aggregates/collector.hpp"
#include "analysis/aggregates/lock_owners.hpp"
#include "analysis/aggregates/thread_groups.hpp"

namespace ep::report {
namespace {

// This bit marks a lock holder's id as a managed thread id, which is used when its OS id is not known.
constexpr uint64_t managed_holder = uint64_t{1} << 63;

// Whether a wait without an end event really went on. Such a wait may be the longest of all, so it counts.
// But another tool's file does not say when it lost events, so after any loss the end may just be missing.
bool is_still_waiting(const std::optional<Thread::Wait>& wait) {
  return wait && (wait->file->is_ours || wait->file->lost == 0);
}

// Waits for locks, and for handles and tasks.
class WaitCollector : public Collector {
 public:
  explicit WaitCollector(Workspace& work)
      : work_(work), owners_are_managed_(analysis::owners_are_managed_ids(work.result.runtime_version)) {
    work.result.locks.series = work.result.waits.series = work.new_series();
  }

  bool reads(const nettrace::EventType& type) const override {
    using enum nettrace::Kind;
    return is_one_of(type, contention_start, contention_stop, wait_start, wait_stop, task_wait_begin,
                     task_wait_end, thread_created, sample);
  }
  void observe(const nettrace::Event& event) override;
  void forget_unfinished() override;
  void close_window(const nettrace::EventType& type, Timestamp time) override;
  void finish() override;

 private:
  struct Site {
    Distribution wait;
    StackId longest = 0;
    std::map<uint64_t, Nanos> holders;
    Nanos contended = 0;
    std::map<NameId, Nanos> holder_methods;
  };
  using Sites = std::map<NameId, Site>;

  void on_thread_created(const nettrace::Event& event);
  void on_sample(const nettrace::Event& event);
  void on_lock_start(const nettrace::Event& event);
  void leave_lock(Thread& thread, Timestamp time);
  void list_open_waits();
  void on_lock_stop(const nettrace::Event& event);
  void on_wait_start(const nettrace::Event& event);
  void on_wait_stop(const nettrace::Event& event);
  void end_if_unrecorded(TimeCategory category, Thread& thread, Timestamp time);
  void end_wait(TimeCategory category, Thread& thread, Timestamp time);
  std::string describe_holder(uint64_t holder) const;
  void list_sites(const Sites& sites, WaitSection& section) const;

  Workspace& work_;
  bool owners_are_managed_;
  std::unordered_map<uint64_t, uint32_t> os_ids_;  // by managed id, which a later thread may use again
  LockOwners& owners_ = work_.lock_owners;
  Sites lock_sites_;
  Sites wait_sites_;
};

void WaitCollector::observe(const nettrace::Event& event) {
  using enum nettrace::Kind;
  switch (event.type->kind) {
    case thread_created:
      return on_thread_created(event);
    case sample:
      return on_sample(event);
    case contention_start:
      return on_lock_start(event);
    case contention_stop:
      return on_lock_stop(event);
    case wait_start:
    case task_wait_begin:
      return on_wait_start(event);
    default:
      return on_wait_stop(event);
  }
}

void WaitCollector::on_thread_created(const nettrace::Event& event) {
  constexpr size_t max_managed_ids = 100'000;
  if (!owners_are_managed_) return;
  if (os_ids_.size() >= max_managed_ids) os_ids_.clear();
  const analysis::ThreadCreated created = analysis::decode_thread_created(event);
  os_ids_[created.managed_id] = created.os_id;
}

// Notes what a thread does while others wait for a lock that it holds.
void WaitCollector::on_sample(const nettrace::Event& event) {
  const Thread& thread = work_.threads[event.thread];
  const LockOwners::Lock* held = thread.latest_lock == 0 ? nullptr : owners_.find(thread.latest_lock);
  if (held == nullptr || held->owner != thread.id || thread.lock) return;
  const StackId stack = work_.tree.intern(event, work_.reader.namer(), &work_.reader.file());
  Site& site = bounded_entry(lock_sites_, held->site, Names::other);
  const nettrace::Sample sample = nettrace::decode_sample(event);
  const bool has_weight = sample.measure != nettrace::Sample::Measure::unweighted;
  accumulate(bounded_entry(site.holder_methods, work_.tree[stack].site, Names::other, 200),
             has_weight ? sample.weight : work_.reader.file().header.sampling_interval);
}

void WaitCollector::on_lock_start(const nettrace::Event& event) {
  const analysis::ContentionStart start = analysis::decode_contention_start(event);
  uint64_t holder = start.owner;
  if (holder != 0 && owners_are_managed_) {
    const auto known = os_ids_.find(holder);
    const bool is_matched = known != os_ids_.end() && known->second != 0;
    holder = is_matched ? known->second : holder | managed_holder;
    if (!is_matched) work_.result.locks.has_unmatched_holders = true;
  }
  const StackId stack = work_.stack_of(event);
  const NameId method = work_.tree[stack].site;
  Thread& thread = work_.threads[event.thread];
  leave_lock(thread, event.time);
  thread.lock = {event.time, stack, holder, event.type->kind, &work_.reader.file(), start.lock, work_.weight};
  const uint64_t known_holder = (holder & managed_holder) == 0 ? holder : 0;
  accumulate(bounded_entry(lock_sites_, method, Names::other).contended,
             owners_.begin_wait(start.lock, known_holder, method, event.time));
  const auto known = work_.threads.all().find(known_holder);
  if (known != work_.threads.all().end()) known->second.latest_lock = start.lock;
}

// Takes the thread off its lock's waiters. It is then assumed to hold the lock.
void WaitCollector::leave_lock(Thread& thread, Timestamp time) {
  if (!thread.lock || thread.lock->lock_id == 0) return;
  thread.latest_lock = std::exchange(thread.lock->lock_id, 0);
  accumulate(bounded_entry(lock_sites_, work_.tree[thread.lock->stack].site, Names::other).contended,
             owners_.end_wait(thread.latest_lock, thread.id, time));
}

void WaitCollector::on_lock_stop(const nettrace::Event& event) {
  Thread& thread = work_.threads[event.thread];
  const Nanos own_length = analysis::decode_contention_stop(event).waited.value_or(0);
  // In a window, the waits that it cuts off at its end already stand for those that began before it.
  if (!thread.lock && own_length > 0 && !work_.weight.is_estimate()) {
    // The longest waits are the likeliest to have begun before the range or the file, or in a gap.
    const analysis::TraceFile& file = work_.reader.file();
    const Nanos in_view =
        std::max<Nanos>(event.time - std::max({work_.result.start, file.first, work_.own_pause_at}), 0);
    const Timestamp start = event.time - std::min(own_length, in_view);
    thread.lock = {start, work_.stack_of(event), 0, nettrace::Kind::contention_start, &file, 0, work_.weight};
  }
  if (!thread.lock) return;
  // Where events were lost, this may end a later wait than the one that we saw begin.
  if (own_length > 0 && own_length < event.time - thread.lock->start - second)
    thread.lock->start = event.time - own_length;
  end_wait(TimeCategory::lock, thread, event.time);
}

void WaitCollector::on_wait_start(const nettrace::Event& event) {
  const nettrace::Kind kind = event.type->kind;
  if (kind == nettrace::Kind::task_wait_begin && !analysis::decode_task_wait_blocks(event)) return;
  Thread& thread = work_.threads[event.thread];
  end_if_unrecorded(TimeCategory::lock, thread, event.time);
  end_if_unrecorded(TimeCategory::wait, thread, event.time);
  // A wait for a lock or a task is made of waits for handles.
  if (thread.lock || (thread.wait && thread.wait->began_by != kind)) return;
  const StackId stack = work_.stack_of(event);
  thread.wait = {event.time, stack, 0, kind, &work_.reader.file(), 0, work_.weight};
}

void WaitCollector::on_wait_stop(const nettrace::Event& event) {
  using enum nettrace::Kind;
  Thread& thread = work_.threads[event.thread];
  if (!thread.wait || thread.wait->began_by != (event.type->kind == wait_stop ? wait_start : task_wait_begin))
    return;
  thread.has_ended_a_wait = true;
  end_wait(TimeCategory::wait, thread, event.time);
}

// Ends a wait whose recording is over, as its own end will not be seen.
void WaitCollector::end_if_unrecorded(TimeCategory category, Thread& thread, Timestamp time) {
  std::optional<Thread::Wait>& wait = category == TimeCategory::lock ? thread.lock : thread.wait;
  if (!wait || time <= work_.coverage.recording_end(*wait->file)) return;
  if (category == TimeCategory::lock) leave_lock(thread, work_.coverage.recording_end(*wait->file));
  if (!is_still_waiting(wait)) wait.reset();
  end_wait(category, thread, time);
}

void WaitCollector::end_wait(TimeCategory category, Thread& thread, Timestamp time) {
  const bool is_lock = category == TimeCategory::lock;
  if (is_lock) leave_lock(thread, time);
  const std::optional<Thread::Wait> wait = std::exchange(is_lock ? thread.lock : thread.wait, std::nullopt);
  if (!wait) return;
  // The event that ends it may belong to a later run of a timed policy.
  const Timestamp end = std::min(time, work_.coverage.recording_end(*wait->file));
  const Interval interval{wait->start, std::max<Nanos>(end - wait->start, 0), thread.id};

  const NameId method = work_.tree[wait->stack].site;
  Site& site = bounded_entry(is_lock ? lock_sites_ : wait_sites_, method, Names::other);
  if (interval.length >= site.wait.max()) site.longest = wait->stack;
  const uint64_t times = wait->weight.events;
  const Nanos total = scaled(interval.length, times);
  site.wait.add(interval, times);
  if (wait->holder != 0) accumulate(bounded_entry(site.holders, wait->holder, 0, 200), total);

  WaitSection& section = is_lock ? work_.result.locks : work_.result.waits;
  section.wait.add(interval, times);
  if (wait->weight.is_estimate()) {
    section.is_scaled = true;
    section.series.add_before(end, wait->weight.stands_for, ratio(total, millisecond));
  } else {
    section.series.spread(interval);
  }
  work_.recorded_waits.add(wait->stack, total);
  if (is_lock) work_.recent_work.add_lock_wait(interval, times, work_.tree[wait->stack].in_web_server);
  work_.add_span(category, interval, work_.names[method], times);
}

// The ends of these waits will not be seen, so they must not look like a deadlock.
void WaitCollector::close_window(const nettrace::EventType& type, Timestamp time) {
  const auto is_cut_off = [&](const std::optional<Thread::Wait>& wait) {
    return wait && wait->began_by == type.kind && work_.is_of_current_policy(wait->file);
  };
  for (auto& [id, thread] : work_.threads.all()) {
    if (is_cut_off(thread.lock)) end_wait(TimeCategory::lock, thread, time);
    if (is_cut_off(thread.wait)) end_wait(TimeCategory::wait, thread, time);
  }
}

void WaitCollector::forget_unfinished() {
  for (auto& [id, thread] : work_.threads.all()) {
    if (thread.lock && work_.is_of_current_policy(thread.lock->file)) {
      owners_.end_wait(thread.lock->lock_id, 0, thread.lock->start);
      thread.lock.reset();
    }
    if (thread.wait && work_.is_of_current_policy(thread.wait->file)) thread.wait.reset();
  }
}

std::string WaitCollector::describe_holder(uint64_t holder) const {
  if ((holder & managed_holder) != 0) return fmt::format("managed thread {}", holder & ~managed_holder);
  const auto known = work_.threads.all().find(holder);
  if (known == work_.threads.all().end()) return describe_thread({.id = holder}, work_.names, work_.result);
  return describe_thread(known->second, work_.names, work_.result);
}

void WaitCollector::list_sites(const Sites& sites, WaitSection& section) const {
  std::vector<const Sites::value_type*> longest;
  longest.reserve(sites.size());
  for (const auto& entry : sites) {
    if (entry.second.wait.count() > 0) longest.push_back(&entry);
  }
  keep_largest(longest, [](const auto* entry) { return entry->second.wait.total(); });
  for (const auto* entry : longest) {
    const auto& [method, site] = *entry;
    WaitSite row{work_.names[method], work_.tree.frames(site.longest), site.wait};
    for (const auto& [holder, time] : site.holders) {
      if (holder != 0) row.holders.push_back({describe_holder(holder), time});
    }
    row.contended = site.contended;
    for (const auto& [holder_method, time] : site.holder_methods) {
      accumulate(row.holder_sampled, time);
      if (time > row.holder_method.amount) row.holder_method = {work_.names[holder_method], time};
    }
    keep_largest(row.holders, &Tally::amount, 5);
    section.sites.push_back(std::move(row));
  }
}

void WaitCollector::list_open_waits() {
  constexpr size_t max_open_waits = 1000;
  std::vector<OpenWait>& open = work_.result.locks.open;
  for (const auto& [id, thread] : work_.threads.all()) {
    if (!is_still_waiting(thread.lock)) continue;
    const Thread::Wait& wait = *thread.lock;
    const LockOwners::Lock* lock = owners_.find(wait.lock_id);
    open.push_back({.interval = {wait.start, work_.coverage.recording_end(*wait.file) - wait.start, id},
                    .lock = wait.lock_id,
                    .holder = lock == nullptr ? 0 : lock->owner,
                    .method = work_.names[work_.tree[wait.stack].site],
                    .stack = work_.tree.frames(wait.stack)});
  }
  keep_largest(open, [](const OpenWait& wait) { return wait.interval.length; }, max_open_waits);
}

void WaitCollector::finish() {
  Aggregates& result = work_.result;
  list_open_waits();
  for (auto& [id, thread] : work_.threads.all()) {
    if (is_still_waiting(thread.lock)) end_wait(TimeCategory::lock, thread, result.end);
    if (is_still_waiting(thread.wait)) end_wait(TimeCategory::wait, thread, result.end);
  }
  list_sites(lock_sites_, result.locks);
  list_sites(wait_sites_, result.waits);
  result.locks.observed = work_.time_covered(nettrace::Kind::contention_start);

  // Samples are preferred, because they see every kind of wait. A size of 1 means that there was only the
  // empty stack, which gives no graph.
  result.blocked_is_sampled = work_.sampled_waits.times().size() > 1;
  const StackTimes& fullest = result.blocked_is_sampled ? work_.sampled_waits : work_.recorded_waits;
  if (fullest.times().size() > 1) result.blocked = work_.tree.profile(fullest, CallTree::Blame::site);
}

}  // namespace

CollectorPtr make_wait_collector(Workspace& work) {
  return std::make_unique<WaitCollector>(work);
}

}  // namespace ep::report
