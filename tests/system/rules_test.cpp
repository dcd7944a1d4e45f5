// The rules that judge Resources and Exit events, on made traces.
#include <csignal>

#include "analysis/events/system_events.hpp"
#include "base/units.hpp"
#include "tests/report/helpers.hpp"
#include "tests/report/made_trace.hpp"

namespace ep::test {
namespace {

using analysis::Resources;
using SystemSecond = std::function<Resources(MadeTrace& trace, Nanos now, uint32_t troubled_for)>;

// The report on 10 s of health and 20 s of trouble.
Json system_story(const SystemSecond& each_second, const std::optional<analysis::Exit>& exit = {}) {
  const TempDir folder;
  MadeTrace trace("Shop", "all", 100, "10.0.1");
  for (uint32_t at = 0; at <= 30; ++at) {
    trace.cpu(at * second, 1, 20 * millisecond, {"Shop.Orders.List"});
    Resources resources = each_second(trace, at * second, std::max(at, 10U) - 10);
    resources.threads += 20;
    trace.own(at * second, encode(resources));
  }
  if (exit) trace.own(30 * second, encode(*exit));
  const auto ending = exit ? nettrace::Ending::process_vanished : nettrace::Ending::stopped;
  return process_in({trace.save(folder / "a.nettrace", ending)});
}

std::string sole_sentence(const Json& process, const std::string& kind) {
  INFO(process["findings"].dump(2));
  REQUIRE(kinds_of(process) == kind);
  return process["findings"][0]["text"];
}

Json throttled_story(Nanos quota, Nanos own_share) {
  return system_story([=](MadeTrace& trace, Nanos now, uint32_t troubled_for) {
    if (troubled_for > 0) trace.cpu(now, 2, 10 * own_share, {"Shop.Tax.Sum"});
    return Resources{.cpu_quota = quota,
                     .cpu_period = 100 * millisecond,
                     .throttled_periods = 9 * troubled_for,
                     .cpu_time = 10 * own_share * troubled_for};
  });
}

Resources grow_native_memory(MadeTrace& trace, Nanos now, uint32_t troubled_for) {
  trace.counter(now, "working-set", 50 + 10 * troubled_for, "Mean");
  trace.counter(now, "gc-heap-size", 5, "Mean");
  if (troubled_for > 0)
    trace.cpu(now, 2, 20 * millisecond,
              {"System.Runtime.InteropServices.Marshal.AllocHGlobal", "Shop.Pdf.Load"});
  return {.memory_limit = 512 * mebibyte, .memory_used = (50 + 10 * troubled_for) * mebibyte};
}

Json story_of_exit(const analysis::Exit& exit) {
  return system_story(
      [](MadeTrace& trace, Nanos now, uint32_t troubled_for) {
        if (troubled_for == 19) trace.exception(now, "Oops", {"Shop.Bank.Pay"});
        return Resources();
      },
      exit);
}

}  // namespace

TEST_CASE("throttling names the limit and the use, and follows a spike that causes it") {
  const std::string alone =
      sole_sentence(throttled_story(10 * millisecond, 10 * millisecond), "cpu_throttling");
  CHECK(contains(alone, "limit of 0.10 cores throttled it in 90% of the periods for 20s"));
  CHECK(contains(alone, "used 0.10 cores, in Shop.Tax.Sum"));
  CHECK(contains(sole_sentence(throttled_story(50 * millisecond, 50 * millisecond), "cpu_spike"),
                 "led to CPU throttling at the container's limit of 0.50 cores in 90% of the periods"));
  CHECK(contains(sole_sentence(throttled_story(50 * millisecond, millisecond), "cpu_throttling"),
                 "other processes in its cgroup"));
}

TEST_CASE("throttling that ends with the start is no finding") {
  const Json process = system_story([](MadeTrace&, Nanos now, uint32_t) {
    return Resources{.cpu_quota = 20 * millisecond,
                     .cpu_period = 100 * millisecond,
                     .throttled_periods = static_cast<uint64_t>(10 * std::min<Nanos>(now / second, 15))};
  });
  CHECK(kinds_of(process).empty());
  CHECK(row_with(process["checks"], "topic", "CPU throttling")["verdict"] == "unjudged");
}

TEST_CASE("a leak of descriptors names their kind, the time left and the method") {
  const auto opening_for = [](uint32_t seconds) {
    return system_story([=](MadeTrace& trace, Nanos now, uint32_t troubled_for) {
      if (troubled_for > 0) trace.cpu(now, 2, 5 * millisecond, {"System.IO.File.OpenRead", "Shop.Logo.Load"});
      return Resources{.descriptors = 100 + 20 * std::min(troubled_for, seconds),
                       .descriptor_limit = 1000,
                       .newest_descriptors = "files in /logos"};
    });
  };
  CHECK(
      sole_sentence(opening_for(20), "descriptor_leak") ==
      "File descriptors leak, mostly files in /logos: open ones grew from 100 to 500 in 20s (20.0 a second), "
      "and would reach the limit of 1,000 in about 25s, most likely opened in Shop.Logo.Load.");
  CHECK(row_with(opening_for(10)["checks"], "topic", "open descriptors")["verdict"] == "well");
}

TEST_CASE("the system's count of threads shows a leak without any collection") {
  const Json process = system_story(
      [](MadeTrace&, Nanos, uint32_t troubled_for) { return Resources{.threads = 5 * troubled_for}; });
  CHECK(contains(sole_sentence(process, "thread_leak"), "from 20 to 120 in 20s"));
}

TEST_CASE("growing memory has the time left to the cgroup's limit, and an OOM kill has the growth") {
  CHECK(contains(sole_sentence(system_story(grow_native_memory), "memory_growth"),
                 "would reach the container's limit of 512MiB in about 27"));
  const analysis::Exit exit{.signal = SIGKILL,
                            .oom_kill = analysis::OomKill::counted,
                            .memory_limit = 512 * mebibyte,
                            .memory_used = 500 * mebibyte};
  const std::string killed = sole_sentence(system_story(grow_native_memory, exit), "oom_kill");
  for (const char* part : {"limit of 512MiB, of which 500MiB", "native memory grew", "Shop.Pdf.Load"})
    CHECK(contains(killed, part));
}

TEST_CASE("an exception is blamed for a crash, but not for a kill or an end that was asked for") {
  CHECK(story_of_exit({.signal = SIGABRT})["findings"].at(0)["culprit"] == "Shop.Bank.Pay");
  CHECK(story_of_exit({.signal = SIGKILL})["findings"].at(0)["culprit"] == "");
  CHECK(story_of_exit({.report = analysis::CrashReport::absent})["findings"].at(0)["culprit"] == "");
  CHECK(kinds_of(story_of_exit({.signal = SIGTERM})).empty());
  const Json rethrown =
      story_of_exit({.report = analysis::CrashReport::found,
                     .exception_type = "Oops",
                     .frames = {"System.Runtime.ExceptionServices.ExceptionDispatchInfo.Throw()",
                                "Program.<Main>(System.String[])"}});
  CHECK(
      contains(sole_sentence(rethrown, "abnormal_exit"), "an unhandled Oops, first thrown in Shop.Bank.Pay"));
}

TEST_CASE("without the app's /proc, its limits are not judged") {
  const TempDir folder;
  MadeTrace trace;
  for (Nanos at = 0; at < 30; ++at) trace.counter(at * second, "working-set", 50, "Mean");
  const Json checks = process_in({trace.save(folder / "a.nettrace")})["checks"];
  for (const char* topic : {"open descriptors", "CPU throttling"})
    CHECK(contains(row_with(checks, "topic", topic)["reason"].get<std::string>(), "/proc"));
}

}  // namespace ep::test
