#include <list>

#include "daemon/discovery/process_table.hpp"
#include "daemon/service/trigger_runner.hpp"
#include "sinks/metrics/store.hpp"
#include "tests/config/loading.hpp"
#include "tests/daemon_units/fakes.hpp"
#include "tests/support/net.hpp"

namespace ep::daemon {
namespace {

// The parts of a Service, on one process, with made sources.
struct ServiceRig {
  // ${FOLDER} in the policy file is `folder`.
  explicit ServiceRig(const std::string& policy_file) {
    configure(policy_file);
    triggers.process_found(process);
    recorder.process_found(process);
  }
  ~ServiceRig() { stop(); }

  void configure(const std::string& policy_file) {
    const config::Config config = config::valid(policy_file, {{"FOLDER", folder.path()}});
    REQUIRE(sinks.configure(config.sinks));
    triggers.configure(config);
    recorder.configure(config, false);
  }
  void end_process() {
    runtime.end_as(process);
    recorder.process_gone(process);
  }
  void stop() {
    if (std::exchange(stopped, true)) return;
    io::run(recorder.stop_all(monotonic_now() + test::patience));
    io::run(dumper.flush());
    io::run(sinks.close_all(monotonic_now() + test::patience));
  }
  // The result comes when the trigger's order has been carried out.
  const std::optional<sinks::DumpResult>& fire(const std::string& trigger) {
    std::optional<sinks::DumpResult>& slot = fired.emplace_back();
    REQUIRE(triggers.fire(trigger,
                          [&] { return [&slot](sinks::DumpResult result) { slot = std::move(result); }; }));
    return slot;
  }
  Numbers numbers_in(std::string_view subfolder) const {
    std::vector<test::KeptEvent> events;
    for (const std::string& path : test::find_files(folder / subfolder, ".nettrace")) {
      const test::Decoded file = test::decode_all(as_bytes(test::read_text(path)));
      CHECK(file.ended);
      events.insert(events.end(), file.events.begin(), file.events.end());
    }
    return numbers_of(events);
  }

  test::TempDir folder;
  FakeRuntime runtime{folder.path()};
  ProcessPtr process = runtime.identified_process();
  MadeSources sources;
  std::list<std::optional<sinks::DumpResult>> fired;
  int processes_ended = 0;
  bool stopped = false;

  SinkSet sinks{{.state_directory = folder / "state", .metrics = std::make_shared<sinks::MetricStore>()}};
  Recorder recorder{sinks,
                    nullptr,
                    {.process_ended =
                         [this](const ProcessPtr& ended) {
                           ++processes_ended;
                           triggers.process_ended(ended);
                         }},
                    sources.plan()};
  RingDumper dumper{sinks, recorder};
  TriggerRunner triggers{recorder, dumper};
};

std::string policy_to_disk(std::string_view settings, std::string_view subfolder = "a") {
  return fmt::format(
      "policies: {{p: {{providers: 'Test:1', rundown: false, sinks: disk, {}}}}}\n"
      "sinks: {{disk: {{type: file, directory: '${{FOLDER}}/{}'}}}}\n",
      settings, subfolder);
}

constexpr const char* rings_and_triggers = R"(
policies:
  p: {providers: 'Test:1', rundown: false, sinks: [ring, other, broken]}
  elsewhere: {providers: 'Test:1', match: {name: Other}, start: trigger, duration: 1s, sinks: ring}
sinks:
  ring: {type: ring, directory: '${FOLDER}/dumps'}
  other: {type: ring, directory: '${FOLDER}/other'}
  broken: {type: ring, directory: '${FOLDER}/file/dumps'}
triggers:
  soon: {when: {event: {name: Never}}, dump: ring, after: 700ms}
  late: {when: {event: {name: Never}}, dump: ring, after: 4m}
  now: {when: {event: {name: Never}}, dump: other}
  bad-dump: {when: {event: {name: Never}}, dump: broken}
  bad-start: {when: {event: {name: Never}}, dump: other, start: elsewhere}
)";

sinks::DumpResult result_of(const std::optional<sinks::DumpResult>& slot) {
  REQUIRE(run_until([&] { return slot.has_value(); }));
  return slot.value_or(sinks::DumpResult());
}

// Declare it before the runtimes, so that they end first.
struct TableRig {
  ~TableRig() {
    std::ignore = run_until([&] { return table->processes().empty(); });
    table->stop();
  }

  void look() const {
    REQUIRE(table->configure({.directories = {folder.path()}}));
    io::run(table->settle(monotonic_now() + test::patience));
  }

  test::TempDir folder;
  std::vector<uint32_t> found;
  std::vector<uint32_t> gone;
  std::shared_ptr<ProcessTable> table = std::make_shared<ProcessTable>(
      ProcessTable::Handlers{[this](const ProcessPtr& process) { found.push_back(process->facts().pid); },
                             [this](const ProcessPtr& process) { gone.push_back(process->facts().pid); }});
};

using Pids = std::vector<uint32_t>;

}  // namespace

TEST_CASE("a recorder tells of a process's end only when its recordings have finished") {
  ServiceRig rig(policy_to_disk("match: {env: {TIER: web}}"));
  MadeSource& source = rig.sources.opened(0);
  CHECK(rig.recorder.list().at(0).status.state == RecordingState::streaming);
  source.linger();
  rig.end_process();
  CHECK(rig.recorder.list().empty());
  CHECK(rig.processes_ended == 0);
  source.emit_number(1);
  source.end_with({});
  rig.stop();
  CHECK(rig.processes_ended == 1);
  CHECK(rig.numbers_in("a") == Numbers{1});
}

TEST_CASE("a recorder keeps a recording's source when only its sink changes") {
  ServiceRig rig(policy_to_disk("revision: 1"));
  MadeSource& source = rig.sources.opened(0);
  source.emit_number(1);
  REQUIRE(run_until([&] { return rig.recorder.list().at(0).status.totals.events == 1; }));
  rig.configure(policy_to_disk("revision: 1", "b"));
  CHECK(!rig.sinks.has_retired());
  source.emit_number(2);
  rig.stop();
  CHECK(rig.sources.made.size() == 1);
  CHECK(rig.numbers_in("a") == Numbers{1});
  CHECK(rig.numbers_in("b") == Numbers{2});
}

TEST_CASE("a retired sink stays open for a recording that is finishing") {
  ServiceRig rig(policy_to_disk("revision: 1"));
  MadeSource& old_source = rig.sources.opened(0);
  old_source.linger();
  rig.configure(policy_to_disk("revision: 2", "b"));
  rig.sources.opened(1).emit_number(2);
  REQUIRE(run_until([&] { return old_source.was_told_to_stop(); }));
  CHECK(rig.sinks.has_retired());
  old_source.emit_number(1);
  old_source.end_with({});
  REQUIRE(run_until([&] { return !rig.sinks.has_retired() && rig.sinks.all_closed(); }));
  CHECK(rig.numbers_in("a") == Numbers{1});
  rig.stop();
  CHECK(rig.numbers_in("b") == Numbers{2});
  CHECK(rig.sinks.tally("disk").delivered == 2);
}

TEST_CASE("a recorder starts a policy by itself once the process has its min_age") {
  ServiceRig rig(policy_to_disk("min_age: 300ms"));
  rig.sources.opened(0);
  CHECK(monotonic_now() >= rig.process->facts().started + 300 * millisecond);
}

TEST_CASE("a process under min_age is left alone, unless the policy is asked for") {
  ServiceRig rig(policy_to_disk("min_age: 1h"));
  CHECK(rig.recorder.list().at(0).status.state == RecordingState::waiting);
  CHECK(rig.sources.made.empty());
  SECTION("it ends young") {
    rig.end_process();
    rig.stop();
    CHECK(rig.sources.made.empty());
    CHECK(test::find_files(rig.folder / "a").empty());
  }
  SECTION("it is asked for") {
    CHECK(rig.recorder.start("p", "", nullptr));
    CHECK(rig.sources.made.size() == 1);
  }
}

TEST_CASE("a recorder starts again a recording that failed at its start") {
  ServiceRig rig(policy_to_disk("enabled: false"));
  rig.sources.plans_to_fail = 1;
  rig.configure(policy_to_disk("enabled: true"));
  CHECK(rig.recorder.list().at(0).status.state == RecordingState::failed);
  // This reconciles, which spares the test the pause before a retry.
  REQUIRE(run_until([&] {
    rig.recorder.process_found(rig.process);
    return !rig.sources.made.empty();
  }));
  rig.sources.opened(0).emit_number(1);
  rig.stop();
  CHECK(rig.numbers_in("a") == Numbers{1});
}

TEST_CASE("a recorder gives up on a stuck source at the deadline, and keeps its events") {
  ServiceRig rig(policy_to_disk("revision: 1"));
  MadeSource& source = rig.sources.opened(0);
  source.linger();
  source.emit_number(1);
  REQUIRE(run_until([&] { return rig.recorder.list().at(0).status.totals.events == 1; }));
  io::run(rig.recorder.stop_all(monotonic_now()));
  CHECK(source.ended());
  rig.stop();
  CHECK(rig.numbers_in("a") == Numbers{1});
}

TEST_CASE("a trigger's dump waits for `after`, and holds the aftermath") {
  ServiceRig rig(rings_and_triggers);
  MadeSource& source = rig.sources.opened(0);
  source.emit_number(1);
  const Timestamp fired_at = monotonic_now();
  const auto& dump = rig.fire("soon");
  source.emit_number(2);
  CHECK(result_of(dump).files.size() == 1);
  CHECK(monotonic_now() >= fired_at + 700 * millisecond);
  CHECK(rig.numbers_in("dumps") == Numbers{1, 2});
}

TEST_CASE("a trigger's dump waits no longer than its process or the daemon lives") {
  ServiceRig rig(rings_and_triggers);
  MadeSource& source = rig.sources.opened(0);
  source.emit_number(1);
  const auto& first = rig.fire("late");
  const auto& again = rig.fire("late");
  result_of(rig.fire("now"));
  CHECK(!first);
  source.emit_number(2);
  SECTION("the process ends") {
    rig.end_process();
  }
  SECTION("the daemon ends") {
    rig.stop();
  }
  CHECK(result_of(first).files.size() == 1);
  CHECK(result_of(again).files == result_of(first).files);
  CHECK(rig.numbers_in("dumps") == Numbers{1, 2});
}

TEST_CASE("requests to fire that overlap each report only their own failure") {
  ServiceRig rig(rings_and_triggers);
  test::write_text(rig.folder / "file", "");
  rig.sources.opened(0).emit_number(1);
  const auto& bad_dump = rig.fire("bad-dump");
  const auto& good = rig.fire("now");
  const auto& bad_start = rig.fire("bad-start");

  CHECK(result_of(good).errors.empty());
  CHECK(result_of(good).files.size() == 1);
  CHECK(result_of(bad_dump).files.empty());
  REQUIRE(result_of(bad_dump).errors.size() == 1);
  config::expect_contains(result_of(bad_dump).errors[0], "dump failed");
  REQUIRE(result_of(bad_start).errors.size() == 1);
  config::expect_contains(result_of(bad_start).errors[0], "elsewhere matches no running process");
}

TEST_CASE("the process table finds old and new sockets, and tells of each end") {
  TableRig rig;
  FakeRuntime early(rig.folder.path(), {.pid = 1, .cookie = 1});
  rig.look();
  REQUIRE(rig.found == Pids{1});
  const ProcessFacts facts = rig.table->processes().at(0)->facts();
  CHECK(facts.name == "Shop");
  CHECK(facts.major == 8);
  CHECK(facts.environment.at("TIER") == "web");

  const FakeRuntime late(rig.folder.path(), {.pid = 2, .cookie = 2});
  REQUIRE(run_until([&] { return rig.found.size() == 2; }));
  early.end();
  REQUIRE(run_until([&] { return !rig.gone.empty(); }));
  CHECK(rig.gone == Pids{1});
  REQUIRE(rig.table->processes().size() == 1);
  CHECK(rig.table->processes()[0]->facts().pid == 2);
}

TEST_CASE("the process table knows a runtime by its cookie, not by its pid or socket") {
  TableRig rig;
  const FakeRuntime runtime(rig.folder.path(), {.pid = 1, .cookie = 1});
  const FakeRuntime same_cookie(rig.folder.path(), {.pid = 2, .cookie = 1});
  rig.table->add_socket(runtime.path());
  rig.look();
  CHECK(rig.found.size() == 1);

  const std::string container = rig.folder.shared_folder("container");
  const FakeRuntime same_pid(container, {.pid = rig.found.at(0), .cookie = 2});
  REQUIRE(rig.table->configure({.directories = {rig.folder.path(), container}}));
  io::run(rig.table->settle(monotonic_now() + test::patience));
  CHECK(rig.found.size() == 2);
  CHECK(rig.table->processes().size() == 2);
}

TEST_CASE("the process table lists a socket that is no runtime's until it goes, and never a dead one") {
  TableRig rig;
  test::listen_unix(rig.folder / "dotnet-diagnostic-4-1-socket");
  FakeRuntime other(rig.folder.path(), {.pid = 5, .speaks_protocol = false});
  rig.look();
  CHECK(rig.found.empty());
  REQUIRE(rig.table->unreachable().size() == 1);
  CHECK(rig.table->unreachable()[0].pid == 5);
  config::expect_contains(rig.table->unreachable()[0].reason, "does not answer as a .NET runtime does");
  other.end();
  CHECK(run_until([&] { return rig.table->unreachable().empty(); }));
}

TEST_CASE("the process table limits how many runtimes one peer may claim to be") {
  TableRig rig;
  std::list<FakeRuntime> runtimes;
  for (uint32_t pid = 1; pid <= 17; ++pid) runtimes.emplace_back(rig.folder.path(), FakeIdentity{pid, pid});
  rig.look();
  CHECK(rig.found.size() == 16);
  REQUIRE(rig.table->unreachable().size() == 1);
  config::expect_contains(rig.table->unreachable()[0].reason, "limit of 16 runtimes");
}

namespace {

io::Task<> collect(io::Gather<int>& gather, std::optional<std::vector<int>>& results) {
  std::vector<int> all = co_await gather.results();
  results = std::move(all);
}

}  // namespace

TEST_CASE("a gather waits for every callback, from whichever thread") {
  io::Gather<int> gather;
  std::optional<std::vector<int>> results;
  io::run(collect(gather, results));
  CHECK((results == std::vector<int>()));

  results.reset();
  const auto slow = gather.add();
  gather.add()(1);
  io::spawn(collect(gather, results));
  io::run(io::sleep_for(millisecond));
  CHECK(!results.has_value());
  std::thread(slow, 2).join();
  REQUIRE(run_until([&] { return results.has_value(); }));
  CHECK((results == std::vector{1, 2}));
}

}  // namespace ep::daemon
