// `record -o -`, and the decoding of what a real runtime rarely sends.
#include <fcntl.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "tests/catch.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/judge.hpp"
#include "tests/support/target.hpp"

namespace ep::test {

TEST_CASE("record streams a clean trace, whose loose and rare payloads are decoded or flagged", "[record]") {
  if (!require_runtime()) return;
  const TempDir folder;
  Arguments line{eventpiped_path(),
                 "record",
                 "-o",
                 "-",
                 "--no-rundown",
                 "--no-stacks",
                 "--providers",
                 "Test-Loose:0xFFFFFFFFFFFF:5,Microsoft-Windows-DotNETRuntime:0xC00008301D:5",
                 "--"};
  for (const std::string& word : target_command_line()) line.push_back(word);
  line.insert(line.end(), {"loose", "rare-events"});
  const Outcome recorded =
      run(line, {.environment = {{"TMPDIR", folder.path()}}, .directory = folder.path()});
  CHECK(recorded.status == 0);
  CHECK(contains(recorded.errors, "ready "));
  CHECK(!exists(folder / "-"));
  write_text(folder / "a.nettrace", recorded.output);
  CHECK(judge(folder / "a.nettrace").count("Test-Loose") == 9);

  std::map<std::string, std::string> fields;  // of the last event of each name
  for (const std::string& text :
       lines_of(run_ok({eventpiped_path(), "convert", folder / "a.nettrace", "--to", "jsonl"}))) {
    const auto event = nlohmann::json::parse(text);
    fields[event["event"]] = event["fields"].dump();
    const bool is_raw = event["fields"].contains("raw");
    if (is_raw != event.contains("undecoded") || (is_raw && event["provider"] != "Test-Loose")) FAIL(text);
  }
  CHECK(fields["Enums"] == R"({"after":50,"colour":2,"offset":-2})");
  CHECK(fields["Surplus"] == R"({"kept":20,"raw":"1400000015000000"})");
  CHECK(fields["Lacking"] == R"({"kept":30,"raw":"1e000000"})");
  CHECK(contains(fields["Undeclared"], R"("raw":"080000000500000006000000")"));
  CHECK(contains(fields["Listed"], R"("raw":"06000000020008000900")"));
  CHECK(contains(fields["Terminated"], R"({"before":60,"raw":)"));
  CHECK(contains(fields["AppDomainAssemblyResolveHandlerInvoked"], R"("AssemblyName":"Absent.Library)"));
  CHECK(contains(fields["GCPerHeapHistory"], R"("Values":[{)"));
  CHECK(contains(fields["TypeLoadStop"], R"("TypeName":)"));
}

TEST_CASE("record refuses to stream to a terminal", "[record]") {
  const FileDescriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  REQUIRE(unlockpt(terminal.get()) == 0);
  const auto screen = open_file(ptsname(terminal.get()), O_RDWR | O_NOCTTY);
  const Outcome refused = run({eventpiped_path(), "record", "-o", "-", "--preset", "gc", "--", "true"},
                              {.output_fd = screen->get()});
  CHECK(refused.status == 2);
  CHECK(contains(refused.errors, "terminal"));
}

}  // namespace ep::test
