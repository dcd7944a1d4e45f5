#include "config/plan.hpp"
#include "daemon/sources/eventpipe/seam.hpp"
#include "tests/config/loading.hpp"
#include "tests/daemon_units/fakes.hpp"

namespace ep::daemon {
namespace {

using nettrace::GapReason;
using test::KeptEvent;
using test::numbered;

void append_events(const nettrace::Block& block, std::vector<KeptEvent>& events) {
  for (nettrace::RowReader rows(block); rows.next();) events.push_back(test::kept(rows.row()));
}

// One process, and what has been sent on of its events.
struct Received {
  void take(const nettrace::BatchPtr& batch) {
    append_events(batch->block, events);
    gaps.insert(gaps.end(), batch->gaps.begin(), batch->gaps.end());
    gap_times.resize(gaps.size(), batch->start());
  }
  bool has_timed_gap(GapReason reason) const {
    return std::ranges::any_of(gaps, [&](const auto& gap) { return gap.reason == reason && gap.length > 0; });
  }

  test::TempDir folder;
  FakeRuntime runtime{folder.path()};
  AttachmentPtr attachment = std::make_shared<Attachment>(runtime.identified_process());
  std::vector<KeptEvent> events;
  std::vector<nettrace::Gap> gaps;
  std::vector<Timestamp> gap_times;
};

struct PipelineRig : Received {
  explicit PipelineRig(const config::Policy& policy = {})
      : pipeline(attachment, policy, [this](const nettrace::BatchPtr& batch) { take(batch); }) {}

  Pipeline pipeline;
  uint32_t input = pipeline.add_input({});
};

struct RecordingRig : Received {
  ~RecordingRig() {
    recording->abort();
    std::ignore = run_until([&] { return files_whole > 0; });
  }

  void start(const config::Policy& policy = {.name = "p"}) {
    recording = std::make_shared<Recording>(attachment, policy, sources.plan());
    recording->start({.batch =
                          [this](const nettrace::OriginPtr& from, const nettrace::BatchPtr& batch) {
                            origin = from;
                            take(batch);
                          },
                      .finished = [this] { ++finished; },
                      .files_whole = [this](const std::vector<std::string>&) { ++files_whole; }});
  }
  void wait_for_end() const {
    REQUIRE(run_until([&] { return files_whole > 0; }));
    CHECK(finished == 1);
    CHECK(recording->finished());
  }
  void stop() const {
    recording->stop();
    wait_for_end();
  }
  RecordingState state() const { return recording->status().state; }
  bool warns(std::string_view part) const {
    return std::ranges::any_of(recording->status().warnings,
                               [&](const std::string& warning) { return test::contains(warning, part); });
  }

  MadeSources sources;
  RecordingPtr recording;
  nettrace::OriginPtr origin;
  int finished = 0;
  int files_whole = 0;
};

// Two sessions that overlap. An event's only frame is its number, which the seam does not look at.
struct Overlap {
  static constexpr Timestamp new_opens = second + 200 * millisecond;
  static constexpr Timestamp old_closes = new_opens + 150 * millisecond;

  explicit Overlap(uint32_t seed) {
    std::mt19937 random(seed);
    const auto between = [&](int64_t low, int64_t high) {
      return std::uniform_int_distribution<int64_t>(low, high)(random);
    };
    const int64_t payloads = std::array{1, 2, 1'000'000}[seed % 3];
    for (uint64_t thread = 1; thread <= 6; ++thread) {
      // From a busy thread to one that may be silent through the whole overlap.
      const int64_t slowness = between(7, 14);
      for (Timestamp time = second; time < old_closes + 200 * millisecond;) {
        KeptEvent event = numbered(between(1, payloads), time, {++count});
        event.thread = thread;
        if (time < old_closes) in_old.push_back(event);
        event.time += between(-5'000, 5'000);
        if (event.time > new_opens) in_new.push_back(event);
        time += between(20'000, 30'000) << between(0, slowness);
      }
    }
    std::ranges::sort(in_old, {}, &KeptEvent::time);
    std::ranges::sort(in_new, {}, &KeptEvent::time);
  }

  uint64_t count = 0;
  std::vector<KeptEvent> in_old;
  std::vector<KeptEvent> in_new;
};

std::vector<nettrace::BlockPtr> in_blocks(const std::vector<KeptEvent>& events) {
  std::vector<nettrace::BlockPtr> blocks;
  for (auto next = events.begin(); next != events.end();) {
    const auto first = std::exchange(next, next + std::min<ptrdiff_t>(25, events.end() - next));
    blocks.push_back(block_of({first, next}));
  }
  return blocks;
}

}  // namespace

TEST_CASE("a pipeline merges its inputs by time, and holds what is later than asked for") {
  PipelineRig rig;
  const uint32_t other = rig.pipeline.add_input({});
  rig.pipeline.push(rig.input,
                    block_of({numbered(1, 10), numbered(3, 30), numbered(4, 40), numbered(5, 50)}));
  rig.pipeline.push(other, block_of({numbered(2, 20), numbered(6, 60)}));
  rig.pipeline.release(40);
  CHECK(numbers_of(rig.events) == Numbers{1, 2, 3, 4});
  CHECK(rig.pipeline.holds_anything());
  rig.pipeline.release(never);
  CHECK(numbers_of(rig.events) == Numbers{1, 2, 3, 4, 5, 6});
  CHECK(!rig.pipeline.holds_anything());
  CHECK(rig.pipeline.totals().events == 6);
}

TEST_CASE("a pipeline keeps stacks only if the policy has them") {
  for (const bool stacks : {false, true}) {
    PipelineRig rig({.stacks = stacks});
    rig.pipeline.push(rig.input, block_of({numbered(1, 10, {0x1000, 0x2000})}));
    rig.pipeline.release(never);
    CHECK(rig.events.at(0).stack.size() == (stacks ? 2U : 0U));
  }
}

TEST_CASE("a pipeline drops what the policy did not ask for, and that is no loss") {
  const config::Policy policy = config::valid_policy("providers: 'Test:1:4'");
  const config::Plan plan = config::plan(policy, 8);
  PipelineRig rig(policy);
  const uint32_t input = rig.pipeline.add_input(Selection(plan, 0, plan.sessions.at(0).providers, false));
  const KeptEvent foreign{nettrace::make_event_type({.provider = "Other", .id = 1, .name = "A"}), 20};
  const KeptEvent verbose{nettrace::make_event_type({.provider = "Test", .id = 2, .name = "B", .level = 5}),
                          30};
  rig.pipeline.push(input, block_of({numbered(1, 10), foreign, verbose, numbered(2, 40)}));
  rig.pipeline.release(never);
  CHECK(rig.events.size() == 2);
  CHECK(numbers_of(rig.events) == Numbers{1, 2});
  CHECK(rig.pipeline.totals().all_lost() == 0);
}

TEST_CASE("a pipeline redacts every repeat, and counts what it cannot decode as lost") {
  PipelineRig rig({.redact = {"number"}});
  KeptEvent cut_short = numbered(4, 40);
  cut_short.payload.resize(3);
  rig.pipeline.push(rig.input, block_of({numbered(1, 10), numbered(2, 20), numbered(3, 30), cut_short}));
  rig.pipeline.release(never);
  CHECK(numbers_of(rig.events) == Numbers{0, 0, 0});
  REQUIRE(rig.gaps.size() == 1);
  CHECK(rig.gaps[0].reason == GapReason::undecodable);
  CHECK(rig.pipeline.totals().all_lost() == 1);
}

TEST_CASE("a pipeline adds up gaps by reason, and sends them with the events that it holds") {
  PipelineRig rig;
  rig.pipeline.push(rig.input, block_of({numbered(1, 10)}));
  rig.pipeline.add_gap({GapReason::runtime_buffer, 3});
  rig.pipeline.add_gap({GapReason::runtime_buffer, 4});
  rig.pipeline.release(5);
  CHECK(rig.gaps.empty());
  rig.pipeline.release(10);
  REQUIRE(rig.gaps.size() == 1);
  CHECK(rig.gaps[0].events == 7);
  rig.pipeline.add_gap({GapReason::throttled, 0, second});
  rig.pipeline.release(20);
  CHECK(rig.has_timed_gap(GapReason::throttled));
  CHECK(rig.pipeline.totals().all_lost() == 7);
}

TEST_CASE("a pipeline dates an outage by its end, between the events around it") {
  PipelineRig rig;
  rig.pipeline.push(rig.input, block_of({numbered(1, 10), numbered(2, 20), numbered(3, 40)}));
  rig.pipeline.add_outage({GapReason::no_room, 0, 15}, 30);
  rig.pipeline.release(25);
  CHECK(rig.gaps.empty());
  rig.pipeline.release(never);
  CHECK(rig.gap_times == std::vector<Timestamp>{30});
  CHECK(numbers_of(rig.events) == Numbers{1, 2, 3});
}

TEST_CASE("a pipeline in a flood sends events early and loses none") {
  PipelineRig rig;
  for (int64_t number = 0; number < 200; ++number) {
    KeptEvent large = numbered(number, 10 + number);
    large.payload.resize(60'000);
    rig.pipeline.push(rig.input, block_of({large}));
  }
  CHECK(rig.pipeline.held_bytes() <= 8 * mebibyte);
  CHECK(!rig.events.empty());
  rig.pipeline.release(never);
  CHECK(rig.events.size() == 200);
  CHECK(std::ranges::is_sorted(numbers_of(rig.events)));
}

TEST_CASE("a recording streams, and at its stop waits for its source's last events") {
  RecordingRig rig;
  rig.start();
  CHECK(rig.state() == RecordingState::waiting);
  MadeSource& source = rig.sources.opened(0);
  CHECK(rig.state() == RecordingState::streaming);
  source.emit_number(1);
  REQUIRE(run_until([&] { return !rig.events.empty(); }));
  CHECK(rig.origin->process.name == "Shop");
  CHECK(rig.origin->process.policy == "p");

  source.linger();
  rig.recording->stop();
  REQUIRE(run_until([&] { return source.was_told_to_stop(); }));
  CHECK(!rig.recording->finished());
  source.emit_number(2);
  source.end_with({});
  rig.wait_for_end();
  CHECK(numbers_of(rig.events) == Numbers{1, 2});
  CHECK(rig.gaps.empty());
  CHECK(rig.state() == RecordingState::done);
}

TEST_CASE("a recording ends with its process, and its origin hides arguments under redact") {
  RecordingRig rig;
  rig.start({.name = "p", .redact = {"password"}});
  rig.sources.opened(0).emit_number(1);
  rig.runtime.end_as(rig.attachment->process);
  rig.wait_for_end();
  REQUIRE(numbers_of(rig.events) == Numbers{1});
  CHECK(rig.origin->process.command_line == "dotnet [redacted]");
}

TEST_CASE("a recording that is aborted finishes, and says that events are missing") {
  RecordingRig rig;
  rig.start();
  rig.sources.opened(0).linger();
  rig.recording->abort();
  rig.wait_for_end();
  CHECK(rig.warns("last events are missing"));
}

TEST_CASE("an exception while a recording starts leaves it stoppable and finished") {
  RecordingRig rig;
  rig.sources.plans_to_fail = 1;
  rig.start();
  SECTION("left alone") {
    rig.wait_for_end();
  }
  rig.stop();
  CHECK(rig.state() == RecordingState::failed);
  CHECK(rig.warns("planted in the plan"));
  CHECK(rig.attachment->process->opening_sources() == 0);
}

TEST_CASE("an exception from a source's make() is retried, with a gap") {
  RecordingRig rig;
  rig.sources.makes_to_fail = 1;
  rig.start();
  CHECK(rig.warns("planted in make"));
  CHECK(rig.state() == RecordingState::failed);
  rig.sources.opened(0).emit_number(1);
  CHECK(rig.state() == RecordingState::streaming);
  CHECK(!rig.warns("planted in make"));
  rig.stop();
  CHECK(numbers_of(rig.events) == Numbers{1});
  CHECK(rig.has_timed_gap(GapReason::session_restart));
}

TEST_CASE("a source that was shed for lack of room comes back, with a gap") {
  RecordingRig rig;
  rig.start();
  rig.sources.opened(0).end_with(Error{"held back", ENOSPC});
  REQUIRE(run_until([&] { return rig.warns("held back"); }));
  CHECK(rig.state() == RecordingState::waiting);
  rig.sources.opened(1);
  rig.stop();
  CHECK(rig.has_timed_gap(GapReason::no_room));
}

TEST_CASE("a recording past its max_rate closes its source, and keeps what it had read") {
  RecordingRig rig;
  rig.start({.name = "p", .max_rate = 10});
  MadeSource& source = rig.sources.opened(0);
  source.emit(block_of(std::vector(50, numbered(1, monotonic_now()))));
  CHECK(source.was_told_to_stop());
  REQUIRE(run_until([&] { return source.ended(); }));
  rig.stop();
  CHECK(rig.events.size() == 50);
  CHECK(rig.has_timed_gap(GapReason::throttled));
  CHECK(rig.warns("max_rate"));
}

TEST_CASE("a backlog that is read at once is no flood") {
  RateLimit limit(100);
  const Timestamp now = 2 * hour;
  SECTION("in many blocks") {
    for (Timestamp time = now - minute; time < now; time += 100 * millisecond)
      REQUIRE(!limit.count(9, time, time + 99 * millisecond, now));
  }
  SECTION("in one block") {
    CHECK(!limit.count(5'900, now - minute, now, now));
  }
  CHECK(!limit.was_passed());
}

TEST_CASE("a flood passes the rate limit, even if it is read late") {
  RateLimit limit(100);
  CHECK(!limit.count(100, hour, hour + millisecond, hour + minute));
  const Timestamp until = limit.count(1, hour + millisecond, hour + millisecond, hour + minute).value_or(0);
  CHECK(until > hour + minute);
  CHECK(limit.closed_until() == until);
  // What drains from the closed sources does not lengthen the pause.
  CHECK(!limit.count(1'000, until - 2, until - 1, until - 1));
  CHECK(!limit.count(100, until, until, until));
  CHECK(!RateLimit(std::nullopt).count(1'000'000, hour, hour, hour));
}

TEST_CASE("the pause after a flood grows while floods go on, and is short again after a calm") {
  RateLimit limit(100);
  const auto pause_at = [&](Timestamp now) { return limit.count(1'000, now, now, now).value_or(now) - now; };
  Nanos pause = pause_at(hour);
  for (int flood = 0; flood < 5; ++flood) pause = pause_at(limit.closed_until());
  CHECK(pause > 30 * second);
  pause = pause_at(limit.closed_until() + 2 * minute);
  CHECK((pause > 0 && pause <= 3 * second));
}

TEST_CASE("a seam gives each event of two overlapping streams once") {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    const Overlap overlap(seed);
    Seam seam;
    for (const nettrace::BlockPtr& block : in_blocks(overlap.in_old)) seam.note_old(*block);
    for (const nettrace::BlockPtr& block : in_blocks(overlap.in_new)) seam.hold_new(block);
    if (seed % 2 == 0) seam.old_still_open(Overlap::old_closes);
    std::vector<KeptEvent> joined = overlap.in_old;
    for (const nettrace::BlockPtr& block : seam.release()) append_events(*block, joined);

    std::vector<int> copies(overlap.count);
    for (const KeptEvent& event : joined) ++copies.at(event.stack.at(0) - 1);
    REQUIRE(std::ranges::count(copies, 0) == 0);
    REQUIRE(joined.size() == overlap.count);
  }
}

}  // namespace ep::daemon
