// Source lines, from real runtimes. The comments in tests/dotnet/Lines say which line each should be.
#include <filesystem>

#include "base/text.hpp"
#include "tests/report/helpers.hpp"

namespace ep::test {
namespace {

constexpr const char* build_beside_pdb = "lines/release_netcoreapp3.1";
constexpr const char* build_with_embedded_pdb = "lines/release_net6.0";

int line_marked(const std::string& comment) {
  const std::vector<std::string> lines = lines_of(read_text(source_path("tests/dotnet/Lines/Program.cs")));
  const auto marked =
      std::ranges::find_if(lines, [&](const std::string& line) { return line.ends_with("// " + comment); });
  REQUIRE(marked != lines.end());
  return static_cast<int>(marked - lines.begin()) + 1;
}

bool holds_line(const Json& source, const std::string& comment) {
  return source.at("file").get<std::string>().ends_with("/Lines/Program.cs") &&
         source.at("line") <= line_marked(comment) && source.at("last_line") >= line_marked(comment);
}

bool is_line(const Json& source, const std::string& comment) {
  return holds_line(source, comment) && source.at("line") == source.at("last_line");
}

std::string dotnet_of(int runtime) {
  return target_command_line(runtime).front();
}

// From the app's start, so that the offsets come with each method's load.
std::string record_lines(const TempDir& folder, const std::string& build, int runtime, bool is_optimised,
                         Arguments options = {}) {
  const std::string path = folder / "lines.nettrace";
  const bool spins = !options.empty();
  options.insert(options.begin(),
                 {eventpiped_path(), "record", "-o", path, "--preset", "exceptions,contention"});
  options.insert(options.end(), {"--", dotnet_of(runtime), build + "/Lines.dll", spins ? "spin" : ""});
  Subprocess recorder(options, {.environment = {{"TMPDIR", folder.path()},
                                                {"DOTNET_TieredCompilation", is_optimised ? "0" : "1"}}});
  recorder.write("\n");
  recorder.close_input();
  REQUIRE(recorder.wait() == 0);
  return path;
}

void check_lines(const Json& process, bool is_optimised) {
  const auto thrown = [&](const std::string& type) { return row_with(process["exceptions"], "type", type); };
  for (const std::string type : {"Plain", "Second", "InLambda"}) {
    const Json row = thrown("Lines." + type);
    CAPTURE(row.dump());
    CHECK(is_line(row.at("source"), "throws " + type));
  }
  // Optimised code has no entry for the await that follows the throw.
  const Json awaited = thrown("Lines.Awaited").at("source");
  CHECK(awaited.at("line") == line_marked("throws Awaited"));
  CHECK(awaited.at("last_line") <= line_marked("throws Awaited") + (is_optimised ? 1 : 0));
  const auto caller_in = [](const Json& row) {
    const Json& stack = row["stack"];
    return row.at("stack_sources")
        .at(static_cast<size_t>(std::find(stack.begin(), stack.end(), row["method"]) - stack.begin()) + 1);
  };
  CAPTURE(caller_in(thrown("Lines.Inlined")).dump(), caller_in(thrown("Lines.Joined")).dump(),
          caller_in(thrown("Lines.Moved")).dump());
  CHECK(is_line(caller_in(thrown("Lines.Inlined")), is_optimised ? "inlines Inlined" : "leads to Inlined"));
  CHECK(holds_line(caller_in(thrown("Lines.Joined")), "leads to Joined"));
  CHECK(holds_line(caller_in(thrown("Lines.Moved")), "leads to Moved"));

  CHECK(holds_line(thrown("System.NullReferenceException").at("source"), "throws NullReferenceException"));
  for (const std::string type : {"System.IndexOutOfRangeException", "Lines.Twin", "Lines.LaterTwin"}) {
    const Json row = thrown(type);
    CAPTURE(row.dump());
    CHECK(
        (!row.contains("source") || holds_line(row["source"], "throws " + type.substr(type.find('.') + 1))));
  }
  const Json wait = row_with(process["contention"], "method", "Lines.Program.Locks");
  CAPTURE(wait.dump());
  CHECK(is_line(wait.at("source"), "waits"));
}

}  // namespace

TEST_CASE("plain, async, lambda and inlined code have the lines of the source", "[lines]") {
  const int runtime = GENERATE(6, 8, 9, 10, 11);
  const bool is_optimised = GENERATE(false, true);
  if (!require_runtime(runtime)) return;
  CAPTURE(runtime, is_optimised);
  const TempDir folder;
  const std::string build = tool_path(is_optimised ? build_with_embedded_pdb : build_beside_pdb);
  check_lines(process_in({record_lines(folder, build, runtime, is_optimised)}), is_optimised);
}

TEST_CASE("code that was compiled twice before the daemon came has its lines, in a joined trace too",
          "[lines]") {
  const int runtime = GENERATE(3, 8, 10);
  if (!require_runtime(runtime)) return;
  CAPTURE(runtime);
  const TempDir sockets;
  Subprocess app({dotnet_of(runtime), tool_path(build_beside_pdb) + "/Lines.dll", "warm"},
                 {.environment = {{"TMPDIR", sockets.path()},
                                  {"DOTNET_TC_BackgroundWorkerTimeoutMs", "0"},
                                  {"DOTNET_TC_CallCountingDelayMs", "0"},
                                  {"DOTNET_TieredPGO", "0"}}});
  REQUIRE(app.read_line() == "ready");
  Daemon daemon(
      "sinks: {disk: {type: file, directory: '${TRACES}'}}\n"
      "policies: {all: {presets: [exceptions, contention], stacks: true, sinks: [disk]}}\n",
      {.tmpdir = sockets.path()});
  daemon.wait_for("all");
  app.write("\n");
  REQUIRE(app.read_line() == "done");
  REQUIRE(daemon.stop() == 0);

  const Json process = process_in({daemon.traces()});
  check_lines(process, !contains(row_with(process["exceptions"], "type", "Lines.Inlined")["stack"].dump(),
                                 "Program.Small"));
  const std::string joined = sockets / "joined.nettrace";
  run_ok({eventpiped_path(), "convert", daemon.traces(), "--to", "nettrace", "--since", "-1h", "-o", joined});
  CHECK(process_in({joined})["exceptions"] == process["exceptions"]);
}

TEST_CASE("a PDB counts only if it has the assembly's id, wherever it is", "[lines]") {
  if (!require_runtime()) return;
  namespace files = std::filesystem;
  const TempDir folder;
  files::copy(tool_path(build_beside_pdb), folder / "app");
  const std::string path = record_lines(folder, folder / "app", newest_runtime, false);
  files::create_directories(folder / "symbols/a");
  files::create_directories(folder / "symbols/b/c");
  files::rename(folder / "app/Lines.pdb", folder / "symbols/b/c/Lines.pdb");
  // The same source, built for another framework.
  files::copy(tool_path(build_with_embedded_pdb) + "/Lines.dll", folder / "symbols/a/Lines.dll");
  files::copy(tool_path("target/release_net6.0/Target.pdb"), folder / "app/Lines.pdb");

  const Json without = process_in({path, "--symbols", folder / "symbols/a"});
  CHECK(!contains(without.dump(), "Program.cs"));
  CHECK(contains(row_with(without["missing"], "section", "lines")["text"].get<std::string>(), "for Lines: "));
  check_lines(process_in({path, "--symbols", folder / "symbols"}), false);

  const Outcome refused = eventpiped({"report", path, "--symbols", folder / "absent"});
  CHECK(refused.status == 2);
  CHECK(contains(refused.errors, "absent"));
}

TEST_CASE("the text, the page and pprof have the lines, and CPU time has its busiest", "[lines]") {
  if (!require_runtime()) return;
  const TempDir folder;
  const std::string path =
      record_lines(folder, tool_path(build_beside_pdb), newest_runtime, false, {"--cpu"});
  const Json spinner = row_with(process_in({path})["cpu"]["own_methods"], "method", "Lines.Program.Spins");
  CAPTURE(spinner.dump());
  CHECK(spinner.at("source").at("last_line") <= line_marked("spins"));
  CHECK(spinner.at("source").at("line") >= line_marked("spins") - 1);

  const std::string place = fmt::format("Lines.Program.Locks (Program.cs:{})", line_marked("waits"));
  for (const char* format : {"text", "html"})
    CHECK(contains(run_ok({eventpiped_path(), "report", path, "--format", format}), place));

  if (!require_tool("go")) return;
  run_ok({eventpiped_path(), "convert", path, "--to", "pprof", "--profile", "exceptions", "-o",
          folder / "p.pb.gz"});
  const std::string top = run_ok({"go", "tool", "pprof", "-top", "-lines", folder / "p.pb.gz"});
  for (const char* comment : {"throws Plain", "throws Second"})
    CHECK(glob_match(fmt::format("*Lines.Program.TwoWays */Program.cs:{}\n*", line_marked(comment)), top));
}

}  // namespace ep::test
