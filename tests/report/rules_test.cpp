// The rules that judge a process against its own past, on made traces.
#include "base/text.hpp"
#include "tests/report/helpers.hpp"
#include "tests/report/made_trace.hpp"

namespace ep::test {
namespace {

using EachSecond = std::function<void(MadeTrace& trace, Nanos now, int troubled_for)>;

// The report on 10 s of health and then trouble. `troubled_for` is 0 in the first 10 s.
Json story(const EachSecond& each_second, int seconds = 30,
           nettrace::Ending ending = nettrace::Ending::stopped) {
  const TempDir folder;
  MadeTrace trace("Shop", "all", 100, "10.0.1");
  for (int at = 0; at <= seconds; ++at) each_second(trace, at * second, std::max(at - 10, 0));
  return process_in({trace.save(folder / "a.nettrace", ending)});
}

// Requires that there is just one, of this kind.
Json only_finding(const Json& process, const std::string& kind) {
  INFO(process["findings"].dump(2));
  REQUIRE(kinds_of(process) == kind);
  return process["findings"][0];
}

std::string verdict_on(const Json& process, const std::string& topic) {
  return row_with(process["checks"], "topic", topic)["verdict"];
}

void serve(MadeTrace& trace, Nanos now) {
  trace.cpu(now, 1, 50 * millisecond, {"Shop.Orders.List"});
}

void memory(MadeTrace& trace, Nanos now, double heap_megabytes, double native_megabytes) {
  trace.counter(now, "working-set", heap_megabytes + native_megabytes, "Mean");
  trace.counter(now, "gc-heap-size", heap_megabytes, "Mean");
}

}  // namespace

TEST_CASE("a rise in CPU use is put down to the app's own method") {
  const auto rise = [](Nanos each_thread, uint64_t threads, const std::string& innermost) {
    return story([&](MadeTrace& trace, Nanos now, int troubled_for) {
      serve(trace, now);
      for (uint64_t thread = 2; troubled_for > 0 && thread < 2 + threads; ++thread)
        trace.cpu(now, thread, each_thread,
                  {innermost, "Shop.Tax+<SumAsync>d__1.MoveNext", "Shop.Orders.Place"});
    });
  };
  const Json spike = only_finding(rise(500 * millisecond, 3, "System.Decimal.Add"), "cpu_spike");
  CHECK(
      spike["text"] ==
      "CPU use rose from 0.05 to 1.6 cores for 19.9s, in Shop.Tax.SumAsync (called from Shop.Orders.Place).");
  CHECK(spike["culprit"] == "Shop.Tax.SumAsync");
  CHECK(spike["confidence"] == "certain");
  CHECK(spike["since_ms"] == 10'000);
  CHECK(glob_match("eventpiped convert */a.nettrace --to folded --profile cpu --since 20*Z",
                   spike["next"].get<std::string>()));
  only_finding(rise(second, 1, "System.Decimal.Add"), "spinning_thread");
  const Json regex = rise(second, 1, "System.Text.RegularExpressions.RegexInterpreter.Scan");
  CHECK(only_finding(regex, "runaway_regex")["culprit"] == "Shop.Tax.SumAsync");
}

TEST_CASE("a rise in a handler that was inlined into generated code is still found") {
  const auto rise = [](const std::string& innermost) {
    return story([&](MadeTrace& trace, Nanos now, int troubled_for) {
      serve(trace, now);
      if (troubled_for == 0) return;
      trace.cpu(now, 2, second,
                {innermost, "dynamicClass.lambda_method5",
                 "Microsoft.AspNetCore.Routing.EndpointMiddleware.Invoke"});
    });
  };
  const Json regex = rise("System.Text.RegularExpressions.RegexInterpreter.Scan");
  CHECK(only_finding(regex, "runaway_regex")["culprit"] ==
        "ASP.NET's lambda_method5 (probably an inlined handler)");
  CHECK(rise("Microsoft.AspNetCore.Http.HttpResponseJsonExtensions.WriteAsJsonAsync")["findings"].empty());
}

TEST_CASE("steady work, a scheduled job and more traffic are not CPU spikes") {
  const auto busy_when = [](const std::function<bool(Nanos)>& is_busy, double items, int seconds) {
    return story(
        [&](MadeTrace& trace, Nanos now, int) {
          serve(trace, now);
          if (is_busy(now)) trace.cpu(now, 2, second, {"Shop.Tax.Sum"});
          trace.counter(now, "threadpool-completed-items-count", is_busy(now) ? items : 10);
        },
        seconds);
  };
  const Json steady = busy_when([](Nanos) { return true; }, 10, 30);
  CHECK(kinds_of(steady).empty());
  CHECK(verdict_on(steady, "CPU use") == "well");
  CHECK(kinds_of(busy_when([](Nanos now) { return now % minute > 45 * second; }, 10, 300)).empty());
  const auto later = [](Nanos now) { return now > 10 * second; };
  CHECK(kinds_of(busy_when(later, 20'000, 30)).empty());
  CHECK(kinds_of(busy_when(later, 10, 30)) == "spinning_thread");
}

TEST_CASE("a heap that keeps growing is found, with its rate and the time left") {
  const Json finding =
      only_finding(story([](MadeTrace& trace, Nanos now, int troubled_for) {
                     trace.heap_after_collection(now, (100 + 10 * troubled_for) << 20, 10 + troubled_for);
                     if (troubled_for > 0) trace.cpu(now, 1, 20 * millisecond, {"Shop.Cache.Put"});
                   }),
                   "memory_growth");
  CHECK(finding["text"] ==
        "The managed heap keeps growing by 10MiB a second, from 100MiB to 300MiB in 20s, and would fill the "
        "container's or machine's memory (30% full) within about 1.17m, most likely allocated in "
        "Shop.Cache.Put.");
  CHECK(finding["confidence"] == "likely");
  CHECK(finding["since_ms"] == 10'000);
}

TEST_CASE("a cache that levels off, a sawtooth, warm-up and uncollected garbage are not leaks") {
  const auto heap_of = [](const std::function<int(int)>& megabytes_at, int seconds) {
    return story(
        [&](MadeTrace& trace, Nanos now, int) {
          const int megabytes = megabytes_at(static_cast<int>(now / second));
          trace.heap_after_collection(now, static_cast<uint64_t>(megabytes) << 20);
          memory(trace, now, megabytes * 1.05, 50);
        },
        seconds);
  };
  const Json levelled = heap_of([](int at) { return 100 + 10 * std::clamp(at - 10, 0, 14); }, 30);
  CHECK(kinds_of(levelled).empty());
  CHECK(verdict_on(levelled, "memory growth") == "well");
  CHECK(kinds_of(heap_of([](int at) { return 100 + 10 * std::max(at % 30 - 8, 0); }, 88)).empty());
  CHECK(kinds_of(heap_of([](int at) { return 100 + 10 * std::max(at - 10, 0) - (at > 21 ? 30 : 0); }, 30))
            .empty());
  const auto from_the_start = [](int at) { return 100 + 10 * at; };
  CHECK(verdict_on(heap_of(from_the_start, 30), "memory growth") == "unjudged");
  CHECK(kinds_of(heap_of(from_the_start, 90)) == "memory_growth");

  const Json garbage = story(
      [](MadeTrace& trace, Nanos now, int troubled_for) { memory(trace, now, 10 + 5 * troubled_for, 50); });
  CHECK(kinds_of(garbage).empty());
  CHECK(verdict_on(garbage, "memory growth") == "unjudged");
}

TEST_CASE("native memory is told from the heap, and a leak of timers or assemblies explains it") {
  const auto leak_with = [](const std::string& counter) {
    return story([&](MadeTrace& trace, Nanos now, int troubled_for) {
      memory(trace, now, 10, 50 + 5 * troubled_for);
      trace.counter(now, counter, 40 + 10 * troubled_for, "Mean");
    });
  };
  CHECK(glob_match("Native memory keeps growing by 4.77MiB a second, * in 20s; the trace does not show*",
                   only_finding(leak_with("other"), "memory_growth")["text"].get<std::string>()));
  const Json timers = only_finding(leak_with("active-timer-count"), "timer_leak");
  CHECK(timers["text"] ==
        "Timers leak: active ones grew from 40 to 240 in 20s (10.0 a second); the trace does not show which "
        "method creates them; this led to growing memory.");
  CHECK(timers["consequences"][0]["kind"] == "memory_growth");
  only_finding(leak_with("assembly-count"), "assembly_leak");
}

TEST_CASE("threads leak only if their ids are not used again after collections") {
  const auto threads = [](bool collects, uint32_t ids) {
    return story([&](MadeTrace& trace, Nanos now, int troubled_for) {
      for (uint32_t count = 0; troubled_for > 0 && count < 5; ++count) {
        const uint32_t number = static_cast<uint32_t>(troubled_for) * 5 + count;
        trace.thread_created(now, 10 + number % ids, 1000 + number);
      }
      memory(trace, now, 10, 50);
      if (collects) trace.collection(now, 0, millisecond);
    });
  };
  CHECK(contains(only_finding(threads(true, 1000), "thread_leak")["text"].get<std::string>(),
                 "100 were started in 20s"));
  CHECK(kinds_of(threads(true, 10)).empty());
  CHECK(contains(row_with(threads(false, 1000)["checks"], "topic", "threads")["reason"].get<std::string>(),
                 "100 threads were started"));
}

TEST_CASE("pauses are put down to forced collections, large objects or an allocation storm") {
  const auto pauses = [](uint32_t reason, double allocated, const MadeTrace::Methods& stack) {
    return story([&](MadeTrace& trace, Nanos now, int troubled_for) {
      serve(trace, now);
      trace.counter(now, "alloc-rate", troubled_for > 0 ? allocated : 1 << 20);
      if (troubled_for == 0) return;
      trace.cpu(now, 2, 20 * millisecond, stack);
      trace.collection(now, 0, 250 * millisecond, reason);
    });
  };
  const Json forced = only_finding(pauses(1, 0, {"System.GC.Collect", "Shop.Cache.Trim"}), "forced_gc");
  CHECK(
      glob_match("GC.Collect forced 20 collections in 19.9s, with 5s of pauses, called by Shop.Cache.Trim; "
                 "this led to long GC pauses.",
                 forced["text"].get<std::string>()));
  const MadeTrace::Methods allocating{"System.GC.AllocateNewArray", "Shop.Pdf.Render"};
  CHECK(only_finding(pauses(4, 500 << 20, allocating), "large_object_churn")["consequences"].size() == 2);
  CHECK(glob_match(
      "Allocation rose from 1MiB to 500MiB a second for *, most likely in Shop.Pdf.Render; this led*",
      only_finding(pauses(0, 500 << 20, allocating), "allocation_storm")["text"].get<std::string>()));
  CHECK(only_finding(pauses(0, 0, allocating), "long_gc_pause")["culprit"] == "Shop.Pdf.Render");
}

TEST_CASE("a deadlock is a cycle of waits that never end") {
  const auto waits = [](uint64_t first_holder, uint64_t second_holder, uint64_t second_lock) {
    return story([&](MadeTrace& trace, Nanos now, int troubled_for) {
      serve(trace, now);
      if (troubled_for != 1) return;
      trace.lock_start(now, 7, {"System.Threading.Monitor.Enter", "Shop.Stock.Take"}, first_holder, 0xA);
      trace.lock_start(now + 1, 8, {"Shop.Bank.Pay"}, second_holder, second_lock);
      trace.lock_start(now + 2, 9, {"Shop.Stock.Count"}, first_holder, 0xA);
    });
  };
  const Json cycle = only_finding(waits(8, 7, 0xB), "deadlock");
  CHECK(
      cycle["text"] ==
      "A deadlock has lasted 19s: thread 7 in Shop.Stock.Take and thread 8 in Shop.Bank.Pay each wait for a "
      "lock that another of them holds; this led to long waits for locks.");
  CHECK(cycle["confidence"] == "certain");
  CHECK(only_finding(waits(0, 0, 0xB), "deadlock")["confidence"] == "likely");
  CHECK(!contains(kinds_of(waits(8, 1, 0xB)), "deadlock"));
  CHECK(!contains(kinds_of(waits(0, 0, 0xA)), "deadlock"));
}

TEST_CASE("a convoy says what its holder did while others waited") {
  const auto convoy = [](bool holder_runs) {
    const Json process = story([&](MadeTrace& trace, Nanos now, int troubled_for) {
      serve(trace, now);
      if (troubled_for == 0) return;
      trace.lock_start(now, 7, {"Shop.Cache.Get"}, 8, 0xA);
      if (holder_runs) trace.cpu(now + 1, 8, 200 * millisecond, {"Shop.Cache.Reload"});
      trace.lock_stop(now + 500 * millisecond, 7);
      trace.cpu(now + 600 * millisecond, 8, 30 * millisecond, {"Shop.Mail.Send"});
    });
    return only_finding(process, "hot_lock")["text"].get<std::string>();
  };
  CHECK_THAT(convoy(true), Catch::Matchers::EndsWith(
                               "while the holder was in Shop.Cache.Reload; this led to a CPU spike."));
  CHECK(contains(convoy(false), "while the holder was not running"));
}

TEST_CASE("an abnormal exit is always reported, and blames only a fresh and unusual exception") {
  const auto exit_after = [](int first_throw, int last_throw) {
    const Json process = story(
        [&](MadeTrace& trace, Nanos now, int troubled_for) {
          serve(trace, now);
          if (troubled_for >= first_throw && troubled_for <= last_throw)
            trace.exception(now, "Oops", {"Shop.Bank.Pay"});
        },
        30, nettrace::Ending::process_vanished);
    return only_finding(process, "abnormal_exit");
  };
  CHECK(exit_after(19, 19)["text"] ==
        "The process ended abnormally after 30s of this trace, 1s after Oops was thrown in Shop.Bank.Pay.");
  CHECK(exit_after(19, 19)["culprit"] == "Shop.Bank.Pay");
  CHECK(exit_after(1, 20)["culprit"] == "");
  CHECK(contains(exit_after(5, 5)["text"].get<std::string>(), "no exception was recorded just before"));
  CHECK(kinds_of(story([](MadeTrace& trace, Nanos now, int) { serve(trace, now); }, 30,
                       nettrace::Ending::process_exited))
            .empty());
}

TEST_CASE("a report says what it could not judge, and its next command runs") {
  const TempDir folder;
  MadeTrace quiet;
  quiet.cpu(0, 1, millisecond, {"Shop.Orders.List"});
  const std::string text = eventpiped({"report", quiet.save(folder / "quiet.nettrace")}).output;
  CHECK(contains(text, "too little to judge"));
  CHECK(contains(text, "Not judged: memory growth: the preset counters was not recorded."));

  MadeTrace storm;
  for (Nanos at = 0; at < 1000; ++at) storm.exception(at, "Oops", {"Shop.Bank.Pay"});
  const std::string next = process_in({storm.save(folder / "it's $HOME.nettrace")})["findings"].at(0)["next"];
  CHECK(run_ok({"sh", "-c", "eventpiped() { \"$0\" \"$@\"; }; " + next, eventpiped_path()}) ==
        "Shop.Bank.Pay;Oops 1000\n");
}

}  // namespace ep::test
