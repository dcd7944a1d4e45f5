// How the rules use evidence that was recorded for only a few seconds, and how they treat warm-up.
#include "base/units.hpp"
#include "tests/report/helpers.hpp"
#include "tests/report/made_trace.hpp"

namespace ep::test {
namespace {

Json findings_over_30_seconds(const std::function<void(MadeTrace&, int)>& each_second) {
  const TempDir folder;
  MadeTrace trace("Shop", "all", 100, "10.0.1");
  for (int at = 0; at <= 30; ++at) each_second(trace, at);
  return process_in({trace.save(folder / "a.nettrace")})["findings"];
}

}  // namespace

TEST_CASE("a leak is put down to the new allocator, not to one that makes more garbage") {
  const bool samples_the_past = GENERATE(true, false);
  const Json findings = findings_over_30_seconds([&](MadeTrace& trace, int at) {
    const auto leaked = static_cast<uint64_t>(std::max(at - 10, 0)) * 5 * mebibyte;
    trace.heap_after_collection(at * second, 50 * mebibyte + leaked);
    trace.counter(at * second, "alloc-rate", (at > 10 ? 45.0 : 40.0) * mebibyte);
    if ((samples_the_past && at == 4) || at == 13 || at == 14)
      trace.allocation(at * second, 40 * mebibyte, "System.String", {"Shop.Page.Render"});
    if (at == 13 || at == 14) trace.allocation(at * second, 5 * mebibyte, "Shop.Visit", {"Shop.Audit.Keep"});
  });
  INFO(findings.dump(2));
  REQUIRE(findings.size() == 1);
  CHECK(findings[0]["culprit"] == "Shop.Audit.Keep");
  CHECK(contains(findings[0]["text"].get<std::string>(), "Shop.Visit"));
}

TEST_CASE("a storm stays with the method that threw, once that is inlined into its caller") {
  const auto culprit_if_callee_throws_until = [](int until) {
    return findings_over_30_seconds([&](MadeTrace& trace, int at) {
             for (int count = 0; at >= 10 && count < 200; ++count) {
               const Nanos now = at * second + count * millisecond;
               const bool in_callee = at < 12 || (at < until && count == 0);
               trace.exception(now, "System.FormatException",
                               in_callee ? MadeTrace::Methods{"Shop.Price.Parse", "Shop.Import.Run"}
                                         : MadeTrace::Methods{"Shop.Import.Run"});
             }
           })
        .at(0)["culprit"];
  };
  CHECK(culprit_if_callee_throws_until(12) == "Shop.Price.Parse");
  CHECK(culprit_if_callee_throws_until(30) == "Shop.Import.Run");
}

TEST_CASE("the compiling of a start does not hide a loop that follows it") {
  const Json findings = findings_over_30_seconds([](MadeTrace& trace, int at) {
    if (at >= 10) return trace.cpu(at * second + 900 * millisecond, 2, 900 * millisecond, {"Shop.Feed.Poll"});
    trace.compilation(at * second, 450 * millisecond, 3, true);
    trace.compilation(at * second + 460 * millisecond, 450 * millisecond, 3, true);
  });
  INFO(findings.dump(2));
  REQUIRE(findings.size() == 1);
  CHECK(findings[0]["culprit"] == "Shop.Feed.Poll");
}

TEST_CASE("waits for a lock are warm-up only while the app is busy compiling") {
  const auto findings_if_compiling_for = [](Nanos each) {
    return findings_over_30_seconds([&](MadeTrace& trace, int at) {
      trace.counter(at * second, "alloc-rate", 0);
      if (at < 5 || at >= 20) return;
      trace.lock_start(at * second, 2, {"Shop.Model.Build"});
      for (int method = 0; method < 100; ++method)
        trace.compilation(at * second + method * 8 * millisecond, each, 3);
      trace.lock_stop(at * second + 900 * millisecond, 2, 900 * millisecond);
    });
  };
  CHECK(findings_if_compiling_for(7 * millisecond).empty());
  CHECK(findings_if_compiling_for(millisecond).at(0)["kind"] == "hot_lock");
}

}  // namespace ep::test
