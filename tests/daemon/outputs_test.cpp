// JSON lines, the stdout and socket sinks, and redaction.
#include <unistd.h>

#include "tests/daemon/helpers.hpp"
#include "tests/daemon/peers.hpp"

namespace ep::test {

TEST_CASE("a file, stdout and a socket get the same JSON lines, with named stacks", "[outputs]") {
  const int runtime = GENERATE(3, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(
      policy_file(numbers_policy("orders", "stacks: true", "disk, console, wire"), "format: jsonl", R"(
  console: {type: stdout}
  wire: {type: socket, address: 'unix://${FOLDER}/wire.sock', format: jsonl}
labels: {pod: 'web "7"'}
)"),
      {.start = false});
  const Receiver receiver(listen_unix(daemon.folder() / "wire.sock"));
  daemon.start();
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  const auto recording = attached(daemon, target, "orders");
  const std::string before = rfc3339(utc_now() - second);
  target.command("emit count=300 via=late");
  REQUIRE(wait_until([&] { return parse_lines(daemon.process().output()).size() == 300; }));
  finish(daemon);

  for (const auto& text : {read_all(daemon.files("orders", ".jsonl")), daemon.process().output(),
                           receiver.finished_streams().at(0)}) {
    const auto lines = parse_lines(text);
    REQUIRE(numbers_in(lines) == "0-299");
    const JsonLine& line = lines.front();
    CHECK(line.time > before);
    CHECK(line.time < rfc3339(utc_now() + second));
    CHECK(line.pid == target.pid());
    CHECK(line.thread == target.pid());
    CHECK(line.instance == recording.instance);
    CHECK(line.process == "Target");
    CHECK(line.policy == "orders");
    CHECK(line.id == 1);
    CHECK(line.event == "Numbered");
    CHECK(line.labels.at("pod") == "web \"7\"");
    const auto late = std::ranges::find(line.stack, "Target.Numbers.Late");
    CAPTURE(line.stack);
    CHECK(std::find(late, line.stack.end(), "Target.Program.Main") != line.stack.end());
  }
}

TEST_CASE("every field type comes out as valid JSON", "[outputs]") {
  const int runtime = GENERATE(6, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(policy_file(
      "  all: {providers: [{name: Test-Fields}, {name: Test-SelfDescribing, level: 5}], sinks: [disk]}\n",
      "format: jsonl"));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  daemon.wait_for("all");
  target.command("fields");
  finish(daemon);

  const std::string text = read_all(daemon.files("all", ".jsonl"));
  const auto plain = parse_lines(text, "Test-Fields");
  REQUIRE(plain.size() == 12);
  CHECK(plain[0].fields.at("i64") == "-9223372036854775808");
  CHECK(plain[1].fields.at("u64") == "18446744073709551615");
  CHECK(plain[2].fields.at("f64") == "-0.1");
  CHECK(plain[6].fields.at("text") == "\"caf\u00e9 \u4e16\u754c \U0001F600\"");
  CHECK(plain[8].fields.at("text") == "\"lone \uFFFD and \uFFFD\"");
  CHECK(plain[9].fields.at("guid") == "\"01020304-0506-0708-090a-0b0c0d0e0f10\"");
  const auto described = parse_lines(text, "Test-SelfDescribing");
  REQUIRE(described.size() == 4);
  CHECK(described[0].fields ==
        std::map<std::string, std::string>{{"first", "true"}, {"second", "false"}, {"after", "7"}});
  CHECK(described[1].fields.at("numbers") == "[1,-2,3]");
  CHECK(described[2].fields.at("Corner") == R"({"X":1,"Y":2})");
}

TEST_CASE("redaction holds in every format, and only for the policy that asks", "[outputs]") {
  const int runtime = GENERATE(6, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(policy_file(R"(
  open:
    providers: &providers
      - {name: Test-Fields}
      - {name: Test-SelfDescribing, level: verbose}
      - {name: Microsoft-Diagnostics-DiagnosticSource, keywords: 0x2, arguments: {FilterAndPayloadSpecs: Test.Listener/Connect}}
    sinks: [disk, lines]
  closed: {providers: *providers, redact: ["Pass*", ConnectionString], stacks: true, rundown: true, sinks: [disk, lines]}
)",
                            "", "  lines: {type: file, directory: '${TRACES}/lines', format: jsonl}\n"));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir(), .arguments = {"ping Password=hunter2"}});
  CHECK_THROWS(target.answer());  // the argument is there only to be seen in the command line
  daemon.wait_for("open");
  daemon.wait_for("closed");
  target.command("secrets secret=hunter2");
  finish(daemon);

  const auto times_in = [&](const char* policy, const char* suffix, const std::string& word) {
    std::string bytes = read_all(daemon.files(policy, suffix));
    std::erase(bytes, '\0');  // makes UTF-16 searchable
    return occurrences(bytes, word);
  };
  for (const char* suffix : {".nettrace", ".jsonl"}) {
    CAPTURE(suffix);
    CHECK(times_in("open", suffix, "hunter2") >= 4);
    CHECK(times_in("closed", suffix, "hunter2") == 0);
    CHECK(times_in("closed", suffix, "alice") == 3);
  }
  const Verdict closed = judge_policy(daemon, "closed");
  CHECK(closed.count("Test-Fields") == 1);
  CHECK(closed.lost == 0);
}

TEST_CASE("a socket sink waits for its receiver, and starts afresh when it comes back", "[outputs]") {
  const std::string format = GENERATE("nettrace", "jsonl");
  CAPTURE(format);
  if (!require_runtime()) return;
  Daemon daemon(policy_file(
      numbers_policy("one", "stacks: true", "wire"), "",
      fmt::format("  wire: {{type: socket, address: 'unix://${{FOLDER}}/wire.sock', format: {}}}\n",
                  format)));
  const std::string address = daemon.folder() / "wire.sock";
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  target.command("emit count=100");
  daemon.wait_for_events("one", 100);
  {
    const Receiver first(listen_unix(address));
    const auto status =
        daemon.wait_for_status([](const DaemonStatus& now) { return now.sink("wire").delivered >= 100; });
    CHECK(status.sink("wire").dropped == 0);
  }
  unlink(address.c_str());
  target.command("emit count=100 start=100");
  daemon.wait_for_events("one", 200);
  const Receiver again(listen_unix(address));
  REQUIRE(wait_until([&] { return !again.streams().empty(); }));
  target.command("emit count=100 start=200");
  finish(daemon);

  const std::string stream = again.finished_streams().at(0);
  if (format == "jsonl") {
    CHECK(numbers_in(parse_lines(stream)) == "100-299");
    return;
  }
  write_text(daemon.folder() / "again.nettrace", stream);
  const Verdict verdict = judge(daemon.folder() / "again.nettrace");
  CHECK(numbers_in(verdict) == "100-299");
  CHECK(verdict.methods.contains("Target.Numbers.Early"));
}

TEST_CASE("standard output that nobody reads, or that is closed, costs other sinks nothing", "[outputs]") {
  const bool closed = GENERATE(false, true);
  CAPTURE(closed);
  if (!require_runtime()) return;
  const auto stuck_pipe = [closed] {
    int ends[2];
    if (pipe(ends) != 0) _exit(126);
    dup2(ends[1], STDOUT_FILENO);
    if (closed) close(ends[0]);
  };
  Daemon daemon(
      policy_file(numbers_policy("one", "", "console, disk"), "", "  console: {type: stdout, queue: 1MiB}\n"),
      {.before_exec = stuck_pipe});
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  target.command("emit count=3000 pad=1000");
  daemon.wait_for_status([](const DaemonStatus& now) { return now.sink("console").dropped > 0; });
  finish(daemon);
  CHECK(numbers_in(judge_policy(daemon, "one")) == "0-2999");
}

}  // namespace ep::test
