#include <random>

#include "analysis/aggregates/distribution.hpp"
#include "tests/report/helpers.hpp"
#include "tests/report/made_trace.hpp"

namespace ep::test {

TEST_CASE("a distribution's percentiles are within 2%, and the rest is exact") {
  std::mt19937_64 random(GENERATE(1U, 2U, 3U));
  std::vector<Nanos> lengths(1 + random() % 5000);
  std::array<report::Distribution, 2> halves;
  Nanos total = 0;
  for (Nanos& length : lengths) {
    length = static_cast<Nanos>(random() >> (24 + random() % 40));
    total += length;
    halves.at(random() % 2).add({.start = length + 1, .length = length});
  }
  report::Distribution all = halves[0];
  all.merge(halves[1]);
  std::ranges::sort(lengths);
  CHECK(all.count() == lengths.size());
  CHECK(all.total() == total);
  CHECK(all.min() == lengths.front());
  CHECK(all.longest().start == lengths.back() + 1);
  for (const unsigned percent : {1U, 50U, 90U, 99U}) {
    const Nanos exact = lengths[(lengths.size() * percent + 99) / 100 - 1];
    CHECK(static_cast<double>(all.percentile(percent)) == Approx(exact).epsilon(0.02));
  }
}

TEST_CASE("threads are grouped by role, by name with numbers folded, then by entry method") {
  const TempDir folder;
  MadeTrace trace;
  const std::vector<std::string> names{".NET TP Worker", ".NET TP Worker", "import-1",
                                       "import-22",      "import-3",       "dotnet"};
  for (size_t index = 0; index < names.size(); ++index) trace.name_thread(index + 1, names[index]);
  for (const uint64_t thread : {1, 2, 3, 4, 6, 100}) {
    trace.cpu(second, thread, 20 * millisecond,
              {"Shop.Json.Parse", "Shop.Jobs+<>c.<Sweep>b__0", "System.Threading.Thread.StartCallback"},
              thread <= 2 ? "GET /orders" : "");
  }
  const Json process = process_in({trace.save(folder / "a.nettrace")});
  const Json& groups = process["thread_groups"];
  CHECK(groups.size() == 4);
  CHECK(row_with(groups, "name", "Pool workers")["time_ms"]["cpu"] == 40);
  CHECK(row_with(groups, "name", "import-#")["threads"] == 3);
  CHECK(row_with(groups, "name", "import-#")["idle"] == 1);
  CHECK(row_with(groups, "name", "Shop.Jobs.Sweep")["threads"] == 1);
  CHECK(row_with(groups, "name", "Main thread")["threads"] == 1);
  CHECK(process["cpu"]["methods"][0] == Json{{"method", "Shop.Json.Parse"},
                                             {"display", "Shop.Json.Parse"},
                                             {"owner", "app"},
                                             {"self_ms", 120},
                                             {"total_ms", 120},
                                             {"self_samples", 6},
                                             {"total_samples", 6}});
  CHECK(process["cpu"]["activities"] == Json::array({{{"name", "GET /orders"}, {"ms", 40}, {"samples", 2}}}));
}

TEST_CASE("what a trace lacks comes with the preset that collects it") {
  const TempDir folder;
  MadeTrace trace;
  trace.exception(0, "Oops");
  const Json missing = process_in({trace.save(folder / "a.nettrace")})["missing"];
  CHECK(contains(row_with(missing, "section", "locks")["text"].get<std::string>(), "preset contention"));
  CHECK(contains(row_with(missing, "section", "exceptions")["text"].get<std::string>(), "stacks: true"));
}

TEST_CASE("a trace's text cannot control the terminal") {
  const TempDir folder;
  const std::string hostile =
      "\x1b]0;owned\a\r\xc2\x9b"
      "2J";
  MadeTrace trace(hostile);
  trace.name_thread(1, hostile);
  for (Nanos at = 0; at < 1000; ++at) trace.exception(at, hostile, {"Shop." + hostile}, hostile);
  trace.save(folder / "a.nettrace");
  for (const char* format : {"text", "json", "html"}) {
    const Outcome outcome =
        eventpiped({"report", folder.path(), "--baseline", folder.path(), "--format", format});
    CHECK(contains(outcome.output, "owned"));
    CHECK(outcome.output.find_first_of("\x1b\a\r") == std::string::npos);
    CHECK(!contains(outcome.output, "\xc2\x9b"));
  }
}

TEST_CASE("report refuses bad requests, and says what it can of a cut file") {
  const TempDir folder;
  MadeTrace trace;
  for (Nanos at = 0; at < 20'000; ++at) trace.exception(at * millisecond, "Oops");
  const std::string path = trace.save(folder / "a.nettrace");
  const std::string whole = read_text(path);

  CHECK(eventpiped({"report", path, "--format", "pdf"}).status == 2);
  CHECK(eventpiped({"report", path, "--fail-on-regression"}).status == 2);
  CHECK(eventpiped({"report", path, "-o", path}).status == 2);
  CHECK(read_text(path) == whole);
  CHECK(eventpiped({"report", folder / "none"}).status == 1);
  CHECK(contains(eventpiped({"report", path, "--since", "+1h"}).errors, "they span"));

  write_text(path, whole.substr(0, whole.size() * 3 / 4));
  const Json process = process_in({path});
  CHECK(process["cut_files"] == 1);
  CHECK(process["exception_count"] > 0);
}

TEST_CASE("damaged traces never crash the report") {
  const TempDir folder;
  MadeTrace trace;
  for (Nanos at = 0; at < 10 * second; at += second) {
    trace.lock_start(at, 2, {"Shop.A", "Shop.B"}, 3);
    trace.cpu(at, 3, millisecond, {"Shop.C"}, "GET /");
    trace.collection(at, millisecond, millisecond);
    trace.lock_stop(at + 5 * millisecond, 2);
    trace.exception(at + 6 * millisecond, "Oops");
  }
  const std::string whole = read_text(trace.save(folder / "a.nettrace"));
  std::mt19937 random(GENERATE(range(0U, 60U)));
  std::string damaged = whole;
  for (int flips = 0; flips < 3; ++flips) damaged[random() % damaged.size()] = static_cast<char>(random());
  write_text(folder / "a.nettrace", damaged);
  const Outcome outcome =
      eventpiped({"report", folder.path(), "--baseline", folder.path(), "--format", "html"});
  INFO(outcome.errors);
  CHECK((outcome.status == 0 || contains(outcome.errors, "a.nettrace")));
  CHECK(outcome.status <= 1);
}

}  // namespace ep::test
