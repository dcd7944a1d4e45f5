#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "analysis/aggregates/collector.hpp"
#include "analysis/aggregates/ranking.hpp"

namespace ep::report {
namespace {

using analysis::ThreadState;

constexpr size_t max_places = 1000;
constexpr size_t max_placed_threads = 20'000;

// Follows where each thread stands from one snapshot to the next.
class SnapshotCollector : public Collector {
 public:
  explicit SnapshotCollector(Workspace& work) : work_(work), section_(work.result.snapshots) {
    section_.pool_threads = section_.blocked_pool_threads = work.new_track();
    read_snapshots_before_range();
  }

  bool reads(const nettrace::EventType& type) const override {
    return analysis::is_thread_stack(type) || type.kind == nettrace::Kind::contention_stop;
  }
  void observe(const nettrace::Event& event) override;
  void finish() override;

 private:
  struct Sighting {
    PlacedThread thread;
    StackId stack = 0;
    uint64_t holder = 0;  // of the lock that it waits for, at this moment
    uint32_t snapshots_here = 1;
  };
  using Sightings = std::map<uint64_t, Sighting>;  // by thread

  void read_snapshots_before_range();
  void add_thread(const nettrace::Event& event, analysis::ProcessReader& reader);
  size_t place_of(const nettrace::Event& event, analysis::ProcessReader& reader, StackId stack,
                  ThreadState state);
  void end_snapshot();
  void follow_threads();
  void count_threads();
  void note_holders();
  const Sighting* holder_for(const Sighting& waiter) const;
  void list_groups();
  void settle_lines();

  Workspace& work_;
  SnapshotSection& section_;
  analysis::TracedProcess earlier_files_;  // the call tree's cache refers to these
  std::map<std::pair<StackId, ThreadState>, size_t> places_by_stack_;
  std::map<std::tuple<NameId, Awaited, Runner>, size_t> places_;
  Sightings previous_;
  Sightings current_;
  Timestamp current_time_ = 0;
  std::map<std::pair<NameId, size_t>, uint64_t> holders_;  // by waiting method and the holder's place
};

void SnapshotCollector::read_snapshots_before_range() {
  const Aggregates& result = work_.result;
  const Timestamp since = result.start - analysis::context_before_range;
  for (const analysis::TraceFile& file : work_.process.files) {
    if (file.first < result.start && file.last >= since &&
        std::ranges::any_of(
            file.types,
            [](const analysis::EventCount& type) {
              return type.id == analysis::thread_stack_id && type.provider == nettrace::own_provider;
            }))
      earlier_files_.files.push_back(file);
  }
  if (earlier_files_.files.empty()) return;
  analysis::ProcessReader reader(earlier_files_);
  for (const nettrace::Event* event = reader.next(); event != nullptr && event->time < result.start;
       event = reader.next()) {
    if (event->time >= since && analysis::is_thread_stack(*event->type)) add_thread(*event, reader);
  }
}

void SnapshotCollector::observe(const nettrace::Event& event) {
  if (event.type->kind != nettrace::Kind::contention_stop) return add_thread(event, work_.reader);
  // The thread has got its lock since the snapshot.
  const auto seen = current_.find(event.thread);
  if (seen == current_.end()) return;
  seen->second.thread.stood_still = false;
  seen->second.thread.still_since = current_time_;
}

void SnapshotCollector::add_thread(const nettrace::Event& event, analysis::ProcessReader& reader) {
  if (event.time != current_time_) end_snapshot();
  current_time_ = event.time;
  if (current_.size() >= max_placed_threads) return;
  analysis::ThreadStack facts = analysis::decode_thread_stack(event);
  Sighting seen{.thread = {.id = event.thread,
                           .stood_still = facts.stood_still,
                           .still_since = std::max<Timestamp>(event.time - facts.still_for, 0),
                           .here_since = event.time,
                           .lock = facts.lock,
                           .lock_owner = facts.lock_owner},
                .stack = work_.tree.intern(event, reader.namer(), &reader.file()),
                .holder = facts.stood_still ? facts.lock_owner : 0};
  // The events of a lock that often changes hands say more than the snapshot does.
  const auto known = work_.threads.all().find(event.thread);
  if (known != work_.threads.all().end() && known->second.lock && facts.state != ThreadState::idle &&
      work_.is_recorded_at(known->second.lock->file, event.time)) {
    if (facts.state == ThreadState::running) facts.state = ThreadState::blocked;
    const LockOwners::Lock* lock = work_.lock_owners.find(known->second.lock->lock_id);
    if (lock != nullptr && lock->owner != 0) seen.holder = lock->owner;
  }
  seen.thread.place = place_of(event, reader, seen.stack, facts.state);
  if (facts.state == ThreadState::blocked && facts.stood_still)
    seen.thread.spot =
        analysis::waiting_spot(analysis::name_frames(event.stack, event.time, *reader.names()));
  current_[event.thread] = std::move(seen);
}

size_t SnapshotCollector::place_of(const nettrace::Event& event, analysis::ProcessReader& reader,
                                   StackId stack, ThreadState state) {
  if (const auto known = places_by_stack_.find({stack, state}); known != places_by_stack_.end())
    return known->second;
  const analysis::NamedFrames frames = analysis::name_frames(event.stack, event.time, *reader.names());
  const CallTree::Node& node = work_.tree[stack];
  const bool is_pool = node.in_work_item || work_.names[node.entry].starts_with(
                                                "System.Threading.PortableThreadPool+WorkerThread");
  const Runner runner = analysis::runs_finalizer(frames) ? Runner::finalizer
                        : is_pool                        ? Runner::pool
                                                         : Runner::own_thread;
  Awaited awaited = analysis::awaited_by(frames, state);
  // A worker that has no work item is free, whatever it is doing.
  if (is_pool && !node.in_work_item) awaited = Awaited::nothing;
  // Threads run in many places, so those may fill only half of the table.
  const size_t limit = awaited == Awaited::nothing ? max_places / 2 : max_places;
  std::tuple key(node.site, awaited, runner);
  if (places_.size() >= limit && !places_.contains(key)) std::get<NameId>(key) = Names::other;
  const auto [entry, is_new] = places_.try_emplace(key, section_.places.size());
  if (is_new) {
    section_.places.push_back(
        {work_.names[std::get<NameId>(key)], awaited, runner, work_.tree.frames(stack), work_.new_track()});
  }
  return places_by_stack_[{stack, state}] = entry->second;
}

void SnapshotCollector::end_snapshot() {
  if (current_.empty()) return;
  follow_threads();
  count_threads();
  if (current_time_ >= work_.result.start) {
    ++section_.count;
    note_holders();
  }
  section_.latest = current_time_;
  previous_ = std::exchange(current_, {});
}

void SnapshotCollector::follow_threads() {
  for (const auto& [id, earlier] : previous_) {
    const PlacedThread& before = earlier.thread;
    ThreadPlace& place = section_.places[before.place];
    const auto seen = current_.find(id);
    if (seen == current_.end() || seen->second.thread.still_since > section_.latest)
      place.longest_ended_stay = std::max(place.longest_ended_stay, section_.still_for(before));
    if (seen == current_.end()) continue;
    PlacedThread& thread = seen->second.thread;
    thread.seen_running = before.seen_running;
    thread.seen_waiting = before.seen_waiting;
    if (thread.place == before.place) {
      thread.here_since = before.here_since;
      seen->second.snapshots_here = earlier.snapshots_here + 1;
    } else {
      (place.awaited == Awaited::nothing ? thread.seen_running : thread.seen_waiting) +=
          earlier.snapshots_here;
    }
  }
}

void SnapshotCollector::count_threads() {
  std::map<size_t, double> counts;
  for (const auto& [id, seen] : current_) ++counts[seen.thread.place];
  double in_pool = 0;
  double blocked = 0;
  for (const auto& [index, count] : counts) {
    ThreadPlace& place = section_.places[index];
    place.threads.average(current_time_, count);
    if (place.runner != Runner::pool) continue;
    in_pool += count;
    if (place.awaited != Awaited::nothing) blocked += count;
  }
  section_.pool_threads.average(current_time_, in_pool);
  section_.blocked_pool_threads.average(current_time_, blocked);
}

// Where no event names the holder, it is taken to be a thread that has got further in the waiter's method.
const SnapshotCollector::Sighting* SnapshotCollector::holder_for(const Sighting& waiter) const {
  const auto could_hold = [&](const Sighting& other) {
    return other.thread.place != waiter.thread.place && work_.tree[other.stack].site_is_app;
  };
  if (const auto named = current_.find(waiter.holder); named != current_.end() && could_hold(named->second))
    return &named->second;
  const NameId method = work_.tree[waiter.stack].site;
  const Sighting* found = nullptr;
  for (const auto& [id, other] : current_) {
    StackId frame = could_hold(other) ? other.stack : 0;
    while (frame != 0 && work_.tree[frame].name != method) frame = work_.tree[frame].parent;
    if (frame == 0) continue;
    if (found != nullptr) return nullptr;
    found = &other;
  }
  return found;
}

void SnapshotCollector::note_holders() {
  std::set<size_t> places;
  for (const auto& [id, seen] : current_) {
    if (section_.place_of(seen.thread).awaited != Awaited::lock || !places.insert(seen.thread.place).second)
      continue;
    if (const Sighting* holder = holder_for(seen))
      ++bounded_entry(holders_, {work_.tree[seen.stack].site, holder->thread.place}, {Names::other, 0});
  }
}

void SnapshotCollector::list_groups() {
  std::map<size_t, SnapshotSection::Group> groups;
  for (const PlacedThread& thread : section_.threads) {
    SnapshotSection::Group& group = groups[thread.place];
    group = {thread.place, group.threads + 1, std::max(group.longest_still, section_.still_for(thread))};
  }
  for (const auto& [place, group] : groups) section_.groups.push_back(group);
  keep_largest(section_.groups, [&](const SnapshotSection::Group& group) {
    const ThreadPlace& place = section_.places[group.place];
    return std::tuple(work_.result.own_code.has(place.method), place.awaited != Awaited::work, group.threads);
  });
}

// A place has the stack that was first seen there, which may be at another line of the method than now.
void SnapshotCollector::settle_lines() {
  std::map<size_t, std::map<analysis::LineId, StackId>> stacks;  // by place and line
  for (const auto& [id, seen] : previous_)
    stacks[seen.thread.place].emplace(work_.tree[seen.stack].site_line, seen.stack);
  for (const auto& [place, by_line] : stacks) {
    CallStack& stack = section_.places[place].stack;
    if (by_line.size() == 1 && by_line.begin()->first != 0) {
      stack = work_.tree.frames(by_line.begin()->second);
    } else {
      stack.lines.clear();
    }
  }
}

void SnapshotCollector::finish() {
  constexpr Nanos longest_stand_in = minute;
  end_snapshot();
  // A short range may hold no snapshot. One from just before it then stands in.
  if (section_.latest < work_.result.start - longest_stand_in) {
    section_ = {};
    return;
  }
  settle_lines();
  for (auto& [id, seen] : previous_) section_.threads.push_back(std::move(seen.thread));
  list_groups();
  for (const auto& [key, snapshots] : holders_)
    section_.holders.push_back({work_.names[key.first], key.second, snapshots});
  keep_largest(section_.holders, &HolderSighting::snapshots);
}

}  // namespace

CollectorPtr make_snapshot_collector(Workspace& work) {
  return std::make_unique<SnapshotCollector>(work);
}

}  // namespace ep::report
