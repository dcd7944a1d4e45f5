#include "daemon/process/crash_guard.hpp"
#include "daemon/service/reconcile.hpp"
#include "tests/catch.hpp"

namespace ep::daemon {
namespace {

using Action = Decision::Action;

ProcessFacts shop_process() {
  return {"i1", 17, "Shop.Api", "dotnet Shop.Api.dll", "8.0.1", 8, {{"TIER", "web"}}};
}

struct OnePolicy {
  config::Policy policy;
  RunBook book;
  RecordingKey key{"p", "i1"};

  std::optional<Decision> at(Timestamp now) const {
    const ProcessFacts process = shop_process();
    const auto decisions = reconcile({.policies = {{"p", policy}}}, {&process}, book, now);
    return decisions.contains(key) ? std::optional(decisions.at(key)) : std::nullopt;
  }

  bool decides(Timestamp now, Action action, Timestamp until = never) const {
    const auto decision = at(now);
    return decision && decision->action == action && decision->until == until;
  }
};

// Attaches at `from` and again every ten seconds, and each time the program dies a second later.
Timestamp die_repeatedly(CrashGuard& guard, Timestamp from, int times) {
  for (int i = 0; i < times; ++i, from += 10 * second) guard.ended(shop_process(), from, from + second, true);
  return from - 9 * second;
}

}  // namespace

TEST_CASE("every part of a match must hold") {
  const auto holds = [](const config::Match& match) {
    return matches(match, shop_process(), {{"zone", "a"}});
  };
  CHECK(holds({}));
  CHECK(holds({"Shop.*", "*Api.dll", "17", {{"TIER", "w*"}}, {{"zone", "a"}}}));
  CHECK(!holds({.name = "Shop"}));
  CHECK(!holds({.name = "Shop.*", .command_line = "java *"}));
  CHECK(!holds({.pid = "1"}));
  CHECK(!holds({.env = {{"UNSET", "*"}}}));
  CHECK(!holds({.labels = {{"zone", "b"}}}));
}

TEST_CASE("a plain policy records what it matches while it is enabled") {
  OnePolicy one;
  CHECK(one.decides(5, Action::record));
  SECTION("disabled") {
    one.policy.enabled = false;
  }
  SECTION("for another program") {
    one.policy.match.name = "Other";
  }
  CHECK(!one.at(5));
}

TEST_CASE("a timed policy runs once, or again after `every`") {
  OnePolicy one{{.duration = 10}};
  CHECK(one.decides(100, Action::begin_run, 110));
  one.book.runs[one.key] = {100};
  CHECK(one.decides(109, Action::record, 110));
  CHECK(one.decides(110, Action::done));
  one.policy.every = 60;
  CHECK(one.decides(110, Action::wait, 160));
  CHECK(one.decides(160, Action::begin_run, 170));
  CHECK(one.decides(1000, Action::begin_run, 1010));  // missed runs are not made up for
}

TEST_CASE("a run that a restart cut short is not resumed") {
  OnePolicy one{{.duration = 10}};
  one.book.runs[one.key] = {100, true};
  CHECK(one.decides(105, Action::done));
}

TEST_CASE("policies that start on a trigger or a reload wait for a request") {
  OnePolicy one{{.start = config::Start::reload, .duration = 10}};
  CHECK(!one.at(100));
  one.policy.start = config::Start::trigger;
  one.book.requests.insert({"p", "another process"});
  CHECK(one.decides(100, Action::wait));
  one.book.requests.insert(one.key);
  CHECK(one.decides(100, Action::begin_run, 110));
}

TEST_CASE("a program that dies three times just after we attach is left alone for a while") {
  CrashGuard guard;
  Timestamp now = die_repeatedly(guard, hour, 2);
  CHECK(guard.left_alone_until(shop_process(), now) == 0);
  now = die_repeatedly(guard, now + second, 1);
  CHECK(guard.left_alone_until(shop_process(), now) == now + CrashGuard::pause);
  CHECK(guard.left_alone_until(shop_process(), now + CrashGuard::pause) == 0);
  CHECK(guard.left_alone_until({.name = "Shop.Api", .command_line = "other arguments"}, now) == 0);
}

TEST_CASE("other endings do not add up to a crash loop") {
  CrashGuard guard;
  Timestamp now = die_repeatedly(guard, hour, 2);
  SECTION("a clean exit") {
    guard.ended(shop_process(), now, now + second, false);
  }
  SECTION("a late death") {
    guard.ended(shop_process(), now, now + minute, true);
  }
  SECTION("deaths of long ago") {
    now += hour;
  }
  now = die_repeatedly(guard, now + 2 * minute, 1);
  CHECK(guard.left_alone_until(shop_process(), now) == 0);
}

TEST_CASE("copies that are killed together are one death") {
  CrashGuard guard;
  for (int copy = 0; copy < 5; ++copy) guard.ended(shop_process(), hour, hour + second + copy, true);
  CHECK(guard.left_alone_until(shop_process(), hour + 2 * second) == 0);
}

}  // namespace ep::daemon
