// The page in real browsers. page_checks.js works inside the page; page_user.py presses keys and moves the
// mouse.
#include <unistd.h>

#include <random>

#include "tests/report/helpers.hpp"
#include "tests/report/made_trace.hpp"

namespace ep::test {
namespace {

std::string page_of(Arguments arguments) {
  arguments.insert(arguments.begin(), {eventpiped_path(), "report", "--format", "html"});
  return run_ok(arguments);
}

// Gives "passed", or the first thing that went wrong.
std::string run_checks(std::string page, std::string_view function) {
  const TempDir folder;
  const std::string checks = read_text(source_path("tests/report/page_checks.js"));
  page.insert(page.rfind("</body>"), fmt::format("<script>{}\nrunChecks({});</script>", checks, function));
  write_text(folder / "page.html", page);
  Arguments browser{"chromium",
                    "--headless",
                    "--disable-gpu",
                    "--disable-quic",
                    "--no-first-run",
                    "--disable-background-networking",
                    "--disable-component-update",
                    "--disable-sync",
                    "--window-size=1280,900",
                    "--user-data-dir=" + folder / "profile",
                    "--dump-dom"};
  if (geteuid() == 0) browser.emplace_back("--no-sandbox");
  browser.push_back("file://" + folder / "page.html");
  const std::string dom = run_ok(browser);
  const size_t begin = dom.find("<title>") + 7;
  return dom.substr(begin, dom.find("</title>") - begin);
}

// Ten seconds, in which Parse takes `parsing` of each second and Render a quarter.
MadeTrace shop_trace(Nanos parsing) {
  MadeTrace trace;
  trace.name_thread(1, "import-1");
  trace.name_thread(2, ".NET TP Worker");
  for (Nanos at = 0; at < 10 * second; at += second) {
    trace.cpu(at, 1, parsing, {"Shop.Json.Parse", "Shop.Api.Post"});
    trace.cpu(at, 1, 250 * millisecond, {"Shop.Page.Render", "Shop.Api.Get"});
    trace.lock_start(at, 2, {"Shop.Cache.Get"}, 1);
    trace.lock_stop(at + (at == 7 * second ? 400 : 5) * millisecond, 2);
  }
  return trace;
}

// Forty seconds. In the second half Quote takes a further 0.8 of a core.
MadeTrace incident_trace(Nanos quoting) {
  MadeTrace trace;
  trace.name_thread(1, "import-1");
  trace.name_thread(2, ".NET TP Worker");
  MadeTrace::Methods deep(60, "Shop.Tree.Walk");
  deep.front() = "Shop.Tree.ParseLeaf";
  trace.cpu(0, 1, microsecond, {"Shop.Settings.ParseOnce"});
  for (Nanos at = second; at <= 40 * second; at += second) {
    trace.cpu(at, 1, 60 * millisecond, {"Shop.Json.Parse", "Shop.Api.Post"}, "POST /orders");
    trace.cpu(at, 1, 20 * millisecond, {"libcoreclr.so", "System.String.Concat", "Shop.Api.Post"});
    trace.cpu(at, 1, 20 * millisecond, deep);
    if (at > 20 * second) trace.cpu(at, 2, quoting, {"Shop.Prices.Quote", "Shop.Api.Get"}, "GET /quote");
    if (at == 40 * second) break;
    trace.lock_start(at, 1, {"Shop.Cache.Put"}, 2);
    trace.lock_stop(at + 2 * millisecond, 1);
    trace.lock_start(at + 2 * millisecond, 2, {"Shop.Cache.Get"}, 1);
    trace.lock_stop(at + (at == 7 * second ? 402 : 3) * millisecond, 2);
  }
  return trace;
}

void check_as_a_user(const std::string& browser) {
  if (!require_tool(browser) || !require_tool("python3")) return;
  const TempDir folder;
  MadeTrace other("Billing", "all", 200);
  other.cpu(second, 1, millisecond, {"Billing.Run.Main"});
  write_text(folder / "page.html", page_of({incident_trace(800 * millisecond).save(folder / "new.nettrace"),
                                            other.save(folder / "other.nettrace"), "--baseline",
                                            incident_trace(millisecond).save(folder / "old.nettrace")}));
  const std::string said =
      run_ok({"python3", "-B", source_path("tests/report/page_user.py"), browser, folder / "page.html"});
  CHECK(said.ends_with("all passed\n"));
}

// Gives the trace's path.
std::string trace_of_real_program(const std::string& path, const Arguments& commands) {
  const std::string providers =
      "Microsoft-Windows-DotNETRuntime:0x4300001c01d:5,Microsoft-DotNETCore-SampleProfiler:0:4";
  Target target({.environment = {{"DOTNET_EnableEventPipe", "1"},
                                 {"DOTNET_EventPipeConfig", providers},
                                 {"DOTNET_EventPipeOutputPath", path}}});
  for (const std::string& line : commands) target.command(line);
  REQUIRE(target.exit() == 0);
  return path;
}

}  // namespace

TEST_CASE("a user works the page with keys and a mouse in Chromium", "[browsers]") {
  check_as_a_user("chromium");
}

TEST_CASE("a user works the page with keys and a mouse in Firefox", "[browsers]") {
  check_as_a_user("firefox-esr");
}

TEST_CASE("the page sorts, opens rows, jumps to a maximum, and searches and zooms its flame graphs",
          "[page]") {
  if (!require_tool("chromium")) return;
  const TempDir folder;
  const std::string page = page_of({shop_trace(750 * millisecond).save(folder / "new.nettrace"), "--baseline",
                                    shop_trace(100 * millisecond).save(folder / "old.nettrace")});
  CHECK(run_checks(page, "checkInteraction") == "passed");
}

TEST_CASE("a trace's text stays text on the page", "[page]") {
  if (!require_tool("chromium")) return;
  const TempDir folder;
  const std::string hostile =
      "</script><!--<script><img src=x onerror='window,owned=1'>\"/*DATA*/ \xe2\x80\xa8";
  MadeTrace trace(hostile);
  trace.name_thread(1, hostile);
  trace.cpu(0, 1, second, {"Shop." + hostile}, hostile);
  trace.lock_start(0, 2, {"Shop." + hostile}, 1);
  for (Nanos at = 0; at < 1000; ++at) trace.exception(at, hostile, {"Shop." + hostile}, hostile);
  trace.lock_stop(minute, 2);
  trace.save(folder / "a.nettrace");
  CHECK(run_checks(page_of({folder.path(), "--baseline", folder.path()}), "checkHostileText") == "passed");
}

TEST_CASE("the page of a real program has every section", "[page]") {
  if (!require_tool("chromium") || !require_runtime()) return;
  const TempDir folder;
  const std::string busy = trace_of_real_program(
      folder / "busy.nettrace",
      {"spin seconds=0.2", "convoy hold=5", "throw", "starve seconds=0.2", "allocate", "gc"});
  const std::string calm = trace_of_real_program(folder / "calm.nettrace", {"throw"});
  CHECK(run_checks(page_of({busy, "--baseline", calm}), "checkEverySection") == "passed");
}

TEST_CASE("the page drills into a heap", "[page]") {
  if (!require_tool("chromium") || !require_runtime()) return;
  const TempDir folder;
  Target target;
  for (const char* name : {"a.nettrace", "b.nettrace"}) {
    target.command("leak-list count=1000");
    run_ok({eventpiped_path(), "heap", "-p", std::to_string(target.pid()), "--state-directory",
            folder / "state", "-o", folder / name});
  }
  CHECK(run_checks(page_of({folder.path()}), "checkHeap") == "passed");
}

TEST_CASE("the page merges replicas, and leads to the odd one", "[page]") {
  if (!require_tool("chromium")) return;
  const TempDir folder;
  for (const uint32_t pid : {1U, 2U, 3U}) {
    MadeTrace trace("Shop", "all", pid);
    for (Nanos at = 0; at < 20 * second; at += second)
      trace.cpu(at, 1, (pid == 2 ? 900 : 100) * millisecond, {"Shop.Json.Parse", "Shop.Api.Post"});
    trace.save(folder / fmt::format("{}.nettrace", pid));
  }
  CHECK(run_checks(page_of({folder.path()}), "checkReplicas") == "passed");
}

TEST_CASE("the page of a busy hour of several processes stays under 5 MB", "[page]") {
  if (!require_tool("chromium")) return;
  const TempDir folder;
  for (uint32_t pid = 1; pid <= 3; ++pid) {
    std::mt19937 random(pid);
    MadeTrace trace("Shop", "all", pid);
    for (Nanos at = 0; at <= hour; at += 4 * second) {
      MadeTrace::Methods stack(6);
      for (std::string& method : stack) method = fmt::format("Shop.{:x>280}.Run", random() % 10'000);
      const uint64_t thread = 10 + random() % 300;
      trace.cpu(at, thread, 20 * millisecond, stack);
      trace.lock_start(at, thread, stack, 10);
      trace.lock_stop(at + static_cast<Nanos>(random() % 100) * millisecond, thread);
      trace.collection(at + 500 * millisecond, millisecond, 5 * millisecond);
    }
    trace.save(folder / fmt::format("{}.nettrace", pid));
  }
  const std::string page = page_of({folder.path()});
  CHECK(page.size() < 5'000'000);
  CHECK(run_checks(page, "checkSeveralProcesses") == "passed");
}

}  // namespace ep::test
