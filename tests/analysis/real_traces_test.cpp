// info and convert against TraceEvent, on traces that other tools recorded.
#include <nlohmann/json.hpp>

#include "analysis/traces/process_reader.hpp"
#include "base/text.hpp"
#include "nettrace/payload.hpp"
#include "tests/catch.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/judge.hpp"
#include "tests/support/target.hpp"

namespace ep::test {
namespace {

using TypeCounts = std::map<std::pair<std::string, int>, int64_t>;

// TraceEvent makes up an id for each kind of GCDynamicEvent.
int true_id(std::string_view provider, int id) {
  return provider == nettrace::runtime_provider && id > 65'000 ? 39 : id;
}

void check_counts_agree(const Verdict& verdict) {
  const auto info = nlohmann::json::parse(run_ok({eventpiped_path(), "info", "--json", verdict.path}));
  CHECK(info["events"] == verdict.events);
  CHECK(info["lost"] == verdict.lost);
  CHECK(info["truncated"] == false);
  TypeCounts ours;
  TypeCounts theirs;
  for (const auto& type : info["types"]) ours[{type["provider"], type["id"]}] += type["count"].get<int64_t>();
  for (const auto& type : verdict.types)
    theirs[{type.provider, true_id(type.provider, type.id)}] += type.count;
  CHECK(ours == theirs);
}

// Nothing for the values that TraceEvent presents in a form of its own.
std::optional<bool> same_value(const nettrace::Value& ours, const std::string& theirs) {
  if (ours.field->name == "MethodFlags" || ours.field->name.ends_with("Mechanisms")) return {};
  if (contains(theirs, "EXCEPTION_DURING_VALUE_LOOKUP") || ours.field->type == nettrace::FieldType::date)
    return {};
  if (ours.as_text() == theirs) return true;
  if (ours.is_real())
    return std::isnan(ours.as_number()) || ours.as_number() == std::stod(theirs) ||
           Approx(ours.as_number()) == std::stod(theirs);
  return !ours.is_text() && std::to_string(ours.as_signed()) == theirs;  // it has few unsigned types
}

// Gives the number of fields that were compared.
size_t check_events_agree(const Verdict& verdict) {
  // Events of one type on one thread come in the same order from both.
  std::map<std::tuple<std::string, int, int64_t>, std::deque<const Verdict::Event*>> expected;
  for (const Verdict::Event& event : verdict.listed)
    expected[{event.provider, true_id(event.provider, event.id), event.thread}].push_back(&event);

  const auto traces = analysis::find_traces({verdict.path});
  analysis::ProcessReader reader(traces->processes.at(0));
  nettrace::PayloadReader payload;
  std::map<std::string, std::string> differences;
  size_t compared = 0;
  while (const nettrace::Event* event = reader.next()) {
    auto& queue = expected[{event->type->provider, event->type->id, event->thread}];
    if (queue.empty()) continue;  // TraceLog keeps most of the rundown to itself
    const Verdict::Event& theirs = *queue.front();
    queue.pop_front();
    const auto differs = [&](const std::string& what, const std::string& ours, const std::string& other) {
      differences.try_emplace(event->type->name + '.' + what, fmt::format("{}, not {}", ours, other));
    };
    if (const UtcTime time = event->time + reader.utc_offset(); std::abs(time - theirs.time) > microsecond)
      differs("time", rfc3339(time), rfc3339(theirs.time));
    for (size_t i = 0; i < theirs.stack.size(); ++i) {
      const std::string name =
          i < event->stack.size() ? reader.namer().frame(event->stack[i], event->time).text : "";
      if (!theirs.stack[i].empty() && name != theirs.stack[i]) differs("stack", name, theirs.stack[i]);
    }
    payload.read(*event);
    for (const auto& [name, value] : theirs.fields) {
      const nettrace::Value* ours = payload.find(name);
      const auto same = ours != nullptr ? same_value(*ours, value) : std::nullopt;
      if (same) ++compared;
      if (same == false) differs(name, ours->as_text(), value);
    }
  }
  for (const auto& [what, how] : differences) FAIL_CHECK(what << ": " << how);
  for (const auto& [key, queue] : expected) CHECK(queue.empty());
  return compared;
}

// Of the lines that match `glob`.
double folded_sum(const std::string& folded, std::string_view glob) {
  double sum = 0;
  for (const std::string& line : lines_of(folded)) {
    if (glob_match(glob, line)) sum += std::stod(line.substr(line.rfind(' ')));
  }
  return sum;
}

std::string folded_profile(const std::string& path, const std::string& option, const std::string& value) {
  return run_ok({eventpiped_path(), "convert", path, "--to", "folded", option, value});
}

constexpr const char* activity_providers =
    "Microsoft-DotNETCore-SampleProfiler,System.Threading.Tasks.TplEventSource:0x40080:4,"
    "Microsoft-Diagnostics-DiagnosticSource:0x802:4:FilterAndPayloadSpecs=\"[AS]*/"
    "-Propagate:-SpanId;ParentSpanId\n"
    "Microsoft.AspNetCore/Microsoft.AspNetCore.Routing.EndpointMatched:-Request.Method;Request.Path;"
    "RV=Request.RouteValues.*Enumerate\"";

}  // namespace

TEST_CASE("TraceEvent's own test files read the same here", "[.public]") {
  // They are not ours to ship, so this runs only when asked for by name.
  const char* folder = std::getenv("EVENTPIPED_PUBLIC_TRACES");
  const auto paths = folder != nullptr ? find_files(folder, ".nettrace") : std::vector<std::string>{};
  if (paths.empty()) {
    skip("set EVENTPIPED_PUBLIC_TRACES to a folder of PerfView's .nettrace test files");
    return;
  }
  if (!require_runtime()) return;
  for (const Verdict& verdict : judge_all(paths)) {
    CAPTURE(verdict.path);
    check_counts_agree(verdict);
    // With its stacks, the largest has a million frames to list.
    if (verdict.events < 50'000) check_events_agree(judge(verdict.path, {.list_events = true}));
  }
}

TEST_CASE("a fresh trace from each runtime reads as in TraceEvent, and gives every profile", "[traces]") {
  const int runtime = GENERATE(3, 6, 8, 9, 10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime) || !require_tool("dotnet-trace")) return;
  const TempDir folder;
  const std::string path = folder / "a.nettrace";
  Target target({.runtime = runtime});
  target.command("fields-enabled");
  target.command("sleepers");
  const Arguments providers{
      "--providers",
      "Test-Numbers:0x3:5,Test-Fields:0xFFFFFFFFFFFF:5,Test-SelfDescribing:0xFFFFFFFFFFFF:5,"
      "Microsoft-Windows-DotNETRuntime:0x1C01D:5,Microsoft-DotNETCore-SampleProfiler"};
  record_with_dotnet_trace(target, path, providers, [&] {
    target.wait_enabled();
    for (const char* line : {"emit count=20 threads=2", "fields", "gc", "allocate megabytes=5",
                             "throw count=3", "convoy threads=2 rounds=2 hold=50", "split seconds=0.3"}) {
      target.command(line);
    }
  });

  const Verdict verdict = judge(path, {.list_events = true});
  CHECK(verdict.count("Test-Fields") == 12);
  check_counts_agree(verdict);
  CHECK(check_events_agree(verdict) > 1000);
  CHECK(glob_match(fmt::format("Process * Target, pid {}\n*Runtime * {}.*", target.pid(), runtime),
                   eventpiped({"info", path}).output));
  CHECK(lines_of(eventpiped({"convert", path, "--to", "jsonl"}).output).size() ==
        static_cast<size_t>(verdict.events));

  const std::string cpu = folded_profile(path, "--profile", "cpu");
  CHECK(folded_sum(cpu, "*Target.Cpu.Heavy*") > 0);
  CHECK(folded_sum(cpu, "*SleepForEver*") == 0);
  CHECK(folded_sum(folded_profile(path, "--profile", "wall"), "*SleepForEver*") > 0);
  CHECK(folded_sum(folded_profile(path, "--profile", "exceptions"),
                   "*Threads.Fail*;System.InvalidOperationException *") == 3);
  CHECK(folded_sum(folded_profile(path, "--profile", "contention"), "*Threads.HoldLock*") > 0);
  CHECK(folded_sum(folded_profile(path, "--profile", "allocations"), "*Memory.Allocate*") ==
        Approx(5e6).epsilon(0.3));
}

TEST_CASE("another tool's samples are put under their activities", "[traces]") {
  const int runtime = GENERATE(6, 10);
  if (!require_runtime(runtime) || !require_tool("dotnet-trace")) return;
  const TempDir folder;
  Target target({.runtime = runtime});
  record_with_dotnet_trace(target, folder / "a.nettrace", {"--providers", activity_providers},
                           [&] { target.command("activities seconds=1"); });
  const std::string folded = folded_profile(folder / "a.nettrace", "--by", "activity");
  CHECK(folded_sum(folded, "browse;*Cpu.Shared*") > 0);
  CHECK(folded_sum(folded, "checkout;*Cpu.Shared*") > folded_sum(folded, "browse;*Cpu.Shared*"));
  CHECK(folded_sum(folded, "(no activity);*Cpu.Shared*") == 0);
}

TEST_CASE("another tool's samples are put under their requests' routes", "[traces]") {
  if (!require_runtime() || !require_tool("dotnet-trace")) return;
  const TempDir folder;
  Shop shop;
  shop.port();
  record_with_dotnet_trace(shop, folder / "a.nettrace", {"--providers", activity_providers}, [&] {
    for (int i = 0; i < 20; ++i) shop.get(fmt::format("/search/red%20{}", i));
  });
  const std::string folded = folded_profile(folder / "a.nettrace", "--by", "activity");
  CHECK(folded_sum(folded, "*Catalog.Search*") > 0);
  CHECK(folded_sum(folded, "GET /search/{term};*Catalog.Search*") == folded_sum(folded, "*Catalog.Search*"));
}

}  // namespace ep::test
