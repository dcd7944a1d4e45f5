#include "daemon/triggers/engine.hpp"

#include "analysis/events/heap_events.hpp"
#include "config/load.hpp"
#include "daemon/triggers/limiter.hpp"
#include "daemon/triggers/watch.hpp"
#include "tests/catch.hpp"
#include "tests/metrics/events.hpp"
#include "tests/support/system.hpp"

namespace ep::test {
namespace {

// With one trigger, "t".
config::Config config_with(const std::string& trigger) {
  const config::Loaded loaded = config::parse({{"test.yaml", R"(
policies:
  all: {presets: [gc, contention, exceptions, counters], meters: [M], providers: [Own], sinks: [ring]}
  deep: {start: trigger, duration: 1s, presets: [gc], sinks: [ring]}
sinks: {ring: {type: ring, directory: unused}}
triggers: {t: {dump: ring, )" + trigger + "}}"}});
  if (!loaded.config) FAIL(loaded.errors.front().text());
  return loaded.config.value_or(config::Config{});
}

using Reasons = std::vector<std::string>;

Reasons met_by(const std::string& when, Events& events) {
  Reasons reasons;
  const auto watch = triggers::make_watch(config_with("when: " + when).triggers.at("t"),
                                          [&](const auto& reason) { reasons.push_back(reason()); });
  watch->observe(&events, *events.batch());
  return reasons;
}

// "instance: reason" for each order.
Reasons said_by(const triggers::Orders& orders) {
  Reasons all;
  for (const triggers::Order& order : orders) all.push_back(order.subject.instance + ": " + order.reason);
  return all;
}

struct Running {
  triggers::Engine engine{[] {}};
  triggers::Orders orders;

  explicit Running(const std::string& trigger) { engine.configure(config_with(trigger)); }

  static triggers::Subject subject(const std::string& instance) { return {instance, "App", 1, {"t"}}; }
  void give(const nettrace::OriginPtr& origin, Events& events) {
    engine.observe(subject(origin->process.instance), origin, events.batch());
  }
  triggers::TriggerStatus after_trips(uint64_t count) {
    REQUIRE(wait_until([&] {
      for (const triggers::Order& order : engine.take_orders()) orders.push_back(order);
      return engine.status().at(0).fired + engine.status().at(0).suppressed >= count;
    }));
    return engine.status().at(0);
  }
};

}  // namespace

TEST_CASE("a threshold on a histogram tests each observation") {
  Events events;
  CHECK(met_by("{metric: dotnet.gc.pause.duration, above: 200ms}",
               events.pause(0, 150).pause(200, 150).pause(400, 250)) ==
        Reasons{"dotnet.gc.pause.duration was 250ms, above 200ms"});
  events.at(0)
      .lock_wait(90)
      .at(600)
      .lock_wait(1)
      .at(1200)
      .lock_wait(90)
      .at(1800)
      .lock_wait(90)
      .at(2300)
      .lock_wait(90);
  CHECK(met_by("{metric: dotnet.monitor.lock_wait.duration, above: 50ms, for: 1s}", events).size() == 1);
}

TEST_CASE("what spans our own pause is not held against the app") {
  Events events;
  // The app stood still at 1 s, and ran again at 1.9 s.
  const auto paused = [&]() -> Events& {
    const nettrace::EncodedEvent mark = analysis::encode(analysis::OwnPause{}, 0);
    return events.at(2000).add(
        {nettrace::own_provider, mark.type->id, "OwnPause", 0, "i64 WithinNsAgo, i64 EndedNsAgo"}, second,
        100 * millisecond);
  };
  const std::string long_wait = "{metric: dotnet.monitor.lock_wait.duration, above: 500ms}";
  CHECK(met_by(long_wait, paused().lock_wait(1500)).empty());
  CHECK(met_by(long_wait, paused().at(2900).lock_wait(2400)) ==
        Reasons{"dotnet.monitor.lock_wait.duration was 1s, above 500ms"});
  const std::string many_throws = "{metric: dotnet.exceptions, above: 100}";
  CHECK(met_by(many_throws, paused().increase("exception-count", 900, 2)).empty());
  CHECK(met_by(many_throws, paused().at(3000).increase("exception-count", 900)).size() == 1);
}

TEST_CASE("a counter is tested as a rate, over the interval in its payload") {
  Events events;
  events.increase("exception-count", 400, 5).at(5000).increase("exception-count", 400, 5);
  events.at(5001).increase("exception-count", 1, 0.001).at(5500).increase("exception-count", 59, 0.499);
  CHECK(met_by("{metric: dotnet.exceptions, above: 100}", events) ==
        Reasons{"dotnet.exceptions was 120/s, above 100/s"});

  for (const double time : {0, 600, 1200, 1800, 1900}) events.at(time).exception(time < 1500 ? "A" : "B");
  CHECK(met_by("{metric: dotnet.exceptions, above: 2}", events) ==
        Reasons{"dotnet.exceptions was 3/s, above 2/s"});
  events.exception("A").exception("A").exception("B");
  CHECK(met_by("{metric: dotnet.exceptions, above: 1, labels: {error.type: B}}", events).empty());
}

TEST_CASE("the series of a size are added up, once a poll is whole") {
  Events events;
  const auto poll = [&](double time, double young, double old) -> Events& {
    return events.at(time).level("gen-0-size", young).level("gen-2-size", old);
  };
  poll(0, 100, 800), poll(1000, 800, 100);
  CHECK(met_by("{metric: dotnet.gc.last_collection.heap.size, above: 1KiB}", poll(2000, 600, 600)).size() ==
        1);
  CHECK(met_by("{metric: dotnet.gc.last_collection.heap.size, below: 1KiB}", poll(0, 600, 600)).empty());
}

TEST_CASE("`for` starts again after a dip, and after a silence") {
  Events events;
  for (const double time : {0, 1000, 2000, 3000, 4000, 60'000, 61'000, 62'000})
    events.at(time).level("cpu-usage", time == 2000 ? 10 : 90);
  CHECK(met_by("{metric: dotnet.process.cpu.utilization, above: 80%, for: 2s}", events).size() == 1);
}

TEST_CASE("an app's own metrics are tested in their own unit") {
  Events events;
  const auto slow = [&]() -> Events& {
    return events.meter("Histogram", "wait", "0.5=20;0.99=300", "", "M", "ms");
  };
  CHECK(met_by("{metric: wait, above: 200ms}", slow()) == Reasons{"wait was 300, above 200"});
  CHECK(met_by("{metric: wait, above: 200}", slow()).size() == 1);
  CHECK(met_by("{metric: wait, above: 1s}", slow()).empty());
  CHECK(met_by("{metric: wait, above: 200ms, labels: {quantile: 0.5}}", slow()).empty());
  for (const std::string name : {"cpu-usage", "System.Runtime.cpu-usage"}) {
    events.level("cpu-usage", 70, "System.Runtime", "%").level("cpu-usage", 90, "System.Runtime", "%");
    CHECK(met_by("{metric: " + name + ", above: 80%}", events).size() == 1);
  }
}

TEST_CASE("exceptions go by type, and events by every glob") {
  Events events;
  CHECK(met_by("{exception: '*.TimeoutException'}",
               events.exception("A").exception("System.TimeoutException")) ==
        Reasons{"System.TimeoutException was thrown"});
  const nettrace::TypeDescription reply{"Own", 1, "Reply", 0, "u32 Status, text Path"};
  events.add(reply, 200U, std::string("/pay"))
      .add(reply, 503U, std::string("/"))
      .add(reply, 500U, std::string("/pay"));
  events.add({"Other", 1, "Reply", 0, "u32 Status, text Path"}, 500U, std::string("/pay"));
  CHECK(met_by("{event: {provider: Own, name: 'Rep*', fields: {Status: '5*', Path: '/p*'}}}", events) ==
        Reasons{"the event Own/Reply was raised"});
}

TEST_CASE("the cooldown is per process, and the hourly limit across them") {
  const config::Trigger trigger{.cooldown = 10 * minute, .max_per_hour = 3};
  triggers::Limiter limiter;
  CHECK(limiter.allow(trigger, "a", 0));
  CHECK_FALSE(limiter.allow(trigger, "a", 9 * minute));
  CHECK(limiter.allow(trigger, "b", 9 * minute));
  CHECK(limiter.allow(trigger, "a", 10 * minute));
  CHECK_FALSE(limiter.allow(trigger, "c", 59 * minute));
  CHECK(limiter.allow(trigger, "c", 60 * minute));
  CHECK_FALSE(limiter.allow(trigger, "d", 61 * minute));
}

TEST_CASE("an event in two recordings fires once, and the cooldown survives a change to the trigger") {
  Running running("when: {exception: '*'}, start: deep");
  const auto origin = origin_of("a");
  Events one;
  Events other(40 * microsecond);
  running.give(origin, one.at(0).exception("A"));
  running.give(origin_of("a"), other.at(0).exception("A"));
  // The worker takes batches in order, so this one's firing shows that it is done with those.
  running.give(origin_of("b"), one.exception("B"));
  CHECK(running.after_trips(2).suppressed == 0);
  REQUIRE(said_by(running.orders) == Reasons{"a: A was thrown", "b: B was thrown"});
  CHECK(running.orders.front().trigger->start == std::vector<std::string>{"deep"});
  running.engine.note_files(running.orders.back(), {"ring/b"});
  running.engine.note_files(running.orders.front(), {"ring/a"});
  CHECK(running.engine.status().at(0).last.value_or(triggers::Firing{}).files == Reasons{"ring/b"});

  running.engine.configure({});
  running.engine.configure(config_with("when: {exception: 'A*'}"));
  running.give(origin, one.at(10).exception("A").exception("A"));
  CHECK(running.after_trips(4).suppressed == 2);
}

TEST_CASE("only an abnormal exit fires, and a crash loop is held to max_per_hour") {
  Running running("when: {exit: abnormal}, max_per_hour: 2");
  CHECK(running.engine.process_ended(Running::subject("clean"), false).empty());
  CHECK(running.engine.process_ended({.instance = "unmatched"}, true).empty());
  CHECK(contains(said_by(running.engine.process_ended(Running::subject("a"), true)).at(0), "last 100 ms"));
  CHECK(running.engine.process_ended(Running::subject("b"), true).size() == 1);
  CHECK(running.engine.process_ended(Running::subject("c"), true).empty());
  CHECK(running.engine.status().at(0).suppressed == 1);
}

TEST_CASE("firing by hand ignores the limits, and says what is wrong") {
  Running running("when: {exit: abnormal}, max_per_hour: 1");
  const auto orders =
      running.engine.fire("t", {Running::subject("a"), {.instance = "unmatched"}, Running::subject("b")});
  REQUIRE(orders);
  CHECK(said_by(*orders) == Reasons{"a: fired by hand", "b: fired by hand"});
  CHECK(running.engine.process_ended(Running::subject("a"), true).size() == 1);
  CHECK(contains(running.engine.fire("u", {}).error().message, "no trigger"));
  CHECK(contains(running.engine.fire("t", {}).error().message, "no running process"));
}

}  // namespace ep::test
