#include "analysis/report/collectors.hpp"

namespace ep::report {
namespace {

// A wait that never ended may be the worst of all, unless its end was lost: other tools do not say when.
bool is_certain(const std::optional<Thread::Wait>& wait) {
  return wait && (wait->file->is_ours || wait->file->lost == 0);
}

}  // namespace

WaitCollector::WaitCollector(Workspace& work) : work_(work) {
  ProcessReport& report = work.report;
  report.locks.series = report.waits.series = work.new_series();
  report.pool.worker_series = report.pool.added_series = work.new_series();
}

void WaitCollector::on_lock_start(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(3 + size_t{2} * event.type->pointer_size);
  const uint64_t holder = in.u64();  // 0 before .NET 8
  const StackId stack = work_.stack_of(event);
  work_.threads[event.thread].lock = {event.time, stack, holder, event.type->kind, &work_.reader.file()};
}

void WaitCollector::on_lock_stop(const nettrace::Event& event) {
  Thread& thread = work_.threads[event.thread];
  Cursor in(event.payload);
  in.skip(3);
  const auto own_length = in.read<double>();
  if (!thread.lock && own_length > 0) {
    // The longest waits are the likeliest to have begun before the range or the file, or in a gap.
    const analysis::TraceFile& file = work_.reader.file();
    const auto in_view =
        static_cast<double>(std::max<Nanos>(event.time - std::max(work_.report.start, file.first), 0));
    const Timestamp start = event.time - static_cast<Nanos>(std::min(own_length, in_view));
    thread.lock = {start, work_.stack_of(event), 0, nettrace::Kind::contention_start, &file};
  }
  if (!thread.lock) return;
  // Where events were lost, this may end a later wait than the one that we saw begin.
  if (own_length > 0 && own_length < static_cast<double>(event.time - thread.lock->start - second))
    thread.lock->start = event.time - static_cast<Nanos>(own_length);
  end_wait(Use::lock, thread, event.time);
}

void WaitCollector::on_wait_start(const nettrace::Event& event) {
  const nettrace::Kind kind = event.type->kind;
  if (kind == nettrace::Kind::task_wait_begin) {
    constexpr uint32_t blocking = 1;  // an await raises the same event
    Cursor in(event.payload);
    in.skip(12);
    if (in.u32() != blocking) return;
  }
  Thread& thread = work_.threads[event.thread];
  end_if_unrecorded(Use::lock, thread, event.time);
  end_if_unrecorded(Use::wait, thread, event.time);
  // A wait for a lock or a task is made of waits for handles.
  if (thread.lock || (thread.wait && thread.wait->began_by != kind)) return;
  const StackId stack = work_.stack_of(event);
  thread.wait = {event.time, stack, 0, kind, &work_.reader.file()};
}

void WaitCollector::on_wait_stop(const nettrace::Event& event) {
  using enum nettrace::Kind;
  Thread& thread = work_.threads[event.thread];
  if (!thread.wait || thread.wait->began_by != (event.type->kind == wait_stop ? wait_start : task_wait_begin))
    return;
  thread.has_ended_a_wait = true;
  end_wait(Use::wait, thread, event.time);
}

// Ends a wait whose recording is over, as its own end will not be seen.
void WaitCollector::end_if_unrecorded(Use use, Thread& thread, Timestamp time) {
  std::optional<Thread::Wait>& wait = use == Use::lock ? thread.lock : thread.wait;
  if (!wait || time <= work_.coverage.recording_end(*wait->file)) return;
  if (!is_certain(wait)) wait.reset();
  end_wait(use, thread, time);
}

void WaitCollector::end_wait(Use use, Thread& thread, Timestamp time) {
  const bool is_lock = use == Use::lock;
  const std::optional<Thread::Wait> wait = std::exchange(is_lock ? thread.lock : thread.wait, std::nullopt);
  if (!wait) return;
  // The event that ends it may belong to a later run of a timed policy.
  const Timestamp end = std::min(time, work_.coverage.recording_end(*wait->file));
  const Moment moment{wait->start, std::max<Nanos>(end - wait->start, 0), thread.id};

  const NameId method = work_.tree[wait->stack].site;
  Site& site = bounded_entry(is_lock ? lock_sites_ : wait_sites_, method, Names::other);
  if (moment.length >= site.wait.max()) site.longest = wait->stack;
  site.wait.add(moment);
  if (wait->holder != 0) accumulate(bounded_entry(site.holders, wait->holder, 0, 200), moment.length);

  WaitSection& section = is_lock ? work_.report.locks : work_.report.waits;
  section.wait.add(moment);
  section.series.spread(moment);
  blocked_.add(wait->stack, moment.length);
  work_.threads.record(use, moment, work_.names[method]);
}

// The ends of the waits under way may be among what was lost.
void WaitCollector::on_gap() {
  const std::string& policy = work_.reader.file().process.policy;
  for (auto& [id, thread] : work_.threads.all()) {
    if (thread.lock && thread.lock->file->process.policy == policy) thread.lock.reset();
    if (thread.wait && thread.wait->file->process.policy == policy) thread.wait.reset();
  }
}

void WaitCollector::note_workers(Timestamp time, uint32_t workers) {
  PoolSection& pool = work_.report.pool;
  pool.seen = true;
  pool.peak_workers = std::max(pool.peak_workers, workers);
  pool.worker_series.raise(time, workers);
}

void WaitCollector::on_worker(const nettrace::Event& event) {
  work_.threads[event.thread].role = Role::pool;
  note_workers(event.time, Cursor(event.payload).u32());
}

void WaitCollector::on_adjustment(const nettrace::Event& event) {
  constexpr uint32_t starvation = 6;
  constexpr uint32_t cooperative_blocking = 8;  // also given when those threads are taken away again
  constexpr size_t max_burst = 100'000;
  Cursor in(event.payload);
  in.u64();
  const uint32_t workers = in.u32();
  const uint32_t reason = in.u32();
  note_workers(event.time, workers);
  const bool grew = workers > std::exchange(wanted_workers_, workers);
  if (reason != starvation && (reason != cooperative_blocking || !grew)) return;

  PoolSection& pool = work_.report.pool;
  ++(reason == starvation ? pool.starvations : pool.blockings);
  pool.added_series.add(event.time, 1);
  recent_growth_.push_back(event.time);
  while (recent_growth_.front() < event.time - PoolSection::burst_window || recent_growth_.size() > max_burst)
    recent_growth_.pop_front();
  if (recent_growth_.size() <= pool.worst_burst) return;
  pool.worst_burst = recent_growth_.size();
  pool.burst = {recent_growth_.front(), event.time - recent_growth_.front(), event.thread};
}

void WaitCollector::list_sites(const Sites& sites, WaitSection& section) const {
  std::vector<const Sites::value_type*> longest;
  longest.reserve(sites.size());
  for (const auto& entry : sites) longest.push_back(&entry);
  keep_largest(longest, [](const auto* entry) { return entry->second.wait.total(); });
  for (const auto* entry : longest) {
    const auto& [method, site] = *entry;
    WaitSite row{work_.names[method], work_.tree.frames(site.longest), site.wait};
    for (const auto& [holder, time] : site.holders) {
      if (holder != 0) row.holders.push_back({work_.threads.describe(holder, work_.report), time});
    }
    keep_largest(row.holders, &Tally::amount, 5);
    section.sites.push_back(std::move(row));
  }
}

void WaitCollector::find_blocking_call(const StackTimes& stacks) {
  struct Call {
    Nanos total = 0;
    StackId longest = 0;
  };
  PoolSection& pool = work_.report.pool;
  std::map<NameId, Call> calls;
  const std::vector<Nanos>& times = stacks.times();
  for (StackId stack = 1; stack < times.size(); ++stack) {
    if (times[stack] == 0 || !work_.tree[stack].in_work_item) continue;
    Call& call = calls[work_.tree[stack].site];
    accumulate(call.total, times[stack]);
    if (call.longest == 0 || times[stack] > times[call.longest]) call.longest = stack;
  }
  for (const auto& [method, call] : calls) {
    if (call.total <= pool.blocked) continue;
    pool.blocked = call.total;
    pool.blocking_method = work_.names[method];
    pool.blocking_stack = work_.tree.frames(call.longest);
  }
}

void WaitCollector::finish(const StackTimes& sampled) {
  ProcessReport& report = work_.report;
  for (auto& [id, thread] : work_.threads.all()) {
    if (is_certain(thread.lock)) end_wait(Use::lock, thread, report.end);
    if (is_certain(thread.wait)) end_wait(Use::wait, thread, report.end);
  }
  list_sites(lock_sites_, report.locks);
  list_sites(wait_sites_, report.waits);
  report.locks.observed = work_.time_covered(nettrace::Kind::contention_start);

  find_blocking_call(blocked_);
  find_blocking_call(sampled);
  // Samples see every kind of wait. Events without stacks make no graph.
  const StackTimes& fullest = sampled.times().size() > 1 ? sampled : blocked_;
  if (fullest.times().size() > 1) report.blocked = work_.tree.profile(fullest, CallTree::Blame::site);
}

}  // namespace ep::report
