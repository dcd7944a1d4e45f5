// top, tail, export and report, as through `kubectl exec`.
#include <fcntl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "tests/daemon/helpers.hpp"

namespace ep::test {
namespace {

Arguments asking(const Daemon& daemon, Arguments arguments) {
  arguments.insert(arguments.begin(), eventpiped_path());
  arguments.insert(arguments.end(), {"--state-directory", daemon.state_directory()});
  return arguments;
}

// A tail sees only the events that come after it has begun.
void wait_until_tailing(const std::function<bool()>& has_output, Target& target) {
  REQUIRE(wait_until([&] {
    target.command("emit start=1000000");
    sleep_for(50 * millisecond);
    return has_output();
  }));
}

std::string numbers_read_from(const Arguments& source) {
  Arguments arguments{eventpiped_path(), "convert", "--to", "jsonl"};
  arguments.insert(arguments.end(), source.begin(), source.end());
  return numbers_in(parse_lines(run_ok(arguments)));
}

}  // namespace

TEST_CASE("export holds closed files, open files and rings, and every command reads it") {
  if (!require_runtime()) return;
  const std::string sinks = GENERATE("disk", "ring", "disk, ring");
  CAPTURE(sinks);
  Daemon daemon(policy_file(numbers_policy("numbers", "", sinks), "rotate: {age: 1s}, compression: zstd",
                            "  ring: {type: ring, directory: '${FOLDER}/dumps'}\n"));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "numbers");
  target.command("emit count=500");
  if (sinks != "ring") REQUIRE(wait_until([&] { return !daemon.files("numbers", ".zst").empty(); }));
  target.command("emit count=500 start=500");
  daemon.wait_for_events("numbers", 1000);

  const std::string archive = daemon.folder() / "out.tar";
  const Outcome exported = daemon.command({"export", "-o", "-"});
  REQUIRE(said(exported) == exported.output);
  write_text(archive, exported.output);
  CHECK(numbers_read_from({archive}) == first_numbers(1000));
  CHECK(numbers_read_from({"--state-directory", daemon.state_directory()}) == first_numbers(1000));
  CHECK(info_at(archive, "/truncated") == "false");
  CHECK_CONTAINS(run_ok({eventpiped_path(), "report", archive}), "Target");
  CHECK_CONTAINS(daemon.command({"report"}).output, "Target");
  CHECK(find_files(daemon.folder() / "dumps").empty());

  const std::string unpacked = daemon.folder().shared_folder("unpacked");
  run_ok({"tar", "-xf", archive, "-C", unpacked});
  CHECK(numbers_read_from({unpacked}) == first_numbers(1000));
  if (sinks == "ring") CHECK(numbers_in(judge(find_files(unpacked).at(0))) == first_numbers(1000));

  constexpr size_t tar_block = 512;
  const size_t end_of_last_member = (exported.output.find_last_not_of('\0') / tar_block + 1) * tar_block;
  for (const size_t length : {tar_block + 100, end_of_last_member}) {
    write_text(archive, exported.output.substr(0, length));
    CHECK(eventpiped({"info", archive}).status == 1);
  }
  CHECK_CONTAINS(daemon.command({"export", "--since", "2100-01-01T00:00:00Z"}).errors,
                 "no file reaches into that time");
  CHECK(daemon.command({"export", "--since", "soon"}).status == 2);

  if (sinks != "disk") return;
  daemon.stop(SIGKILL);
  REQUIRE(daemon.command({"export", "-o", archive}).status == 0);
  CHECK(numbers_read_from({archive}) == first_numbers(1000));
}

TEST_CASE("export holds JSON lines that are still being written, and says what it left out") {
  if (!require_runtime()) return;
  const Daemon daemon(policy_file(numbers_policy("numbers"), "format: jsonl"));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "numbers");
  target.command("emit count=50");
  daemon.wait_for_status([](const DaemonStatus& now) { return now.sink("disk").delivered >= 50; });
  const std::string archive = daemon.folder() / "out.tar";
  REQUIRE(daemon.command({"export", "-o", archive}).status == 0);
  CHECK(numbers_in(parse_lines(run_ok({"tar", "-xOf", archive}))) == first_numbers(50));

  write_text(daemon.traces() + "/numbers-20260301T120000Z-1.nettrace", std::string(100, 'x'));
  CHECK(daemon.command({"export", "-o", archive}).status == 1);
  CHECK_CONTAINS(run_ok({"tar", "-xOf", archive, "errors.txt"}), "not a nettrace file");
}

TEST_CASE("tail filters, tells a slow reader what it missed, and costs the recording nothing", "[live]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("numbers", "stacks: false") +
                            "  gc: {presets: [counters], sinks: [disk]}\n"));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "numbers");
  CHECK_CONTAINS(daemon.command({"tail", "nope"}).errors, "no policy named 'nope'");
  CHECK(daemon.command({"tail", "--where", "Number"}).status == 2);

  Subprocess chosen(asking(daemon, {"tail", "--json", "--provider", "test-*", "--event", "Numbered",
                                    "--where", "Number=*000000"}));
  Subprocess slow(asking(daemon, {"tail", "numbers"}));
  wait_until_tailing([&] { return !chosen.output().empty() && !slow.output().empty(); }, target);
  CHECK_CONTAINS(slow.output(),
                 fmt::format("Target[{}] numbers Test-Numbers/Numbered number=1000000", target.pid()));
  slow.signal(SIGSTOP);
  constexpr int64_t count = 200'000;
  target.command(fmt::format("emit count={} start=1 rate=100000", count));
  daemon.wait_for_events("numbers", count);
  slow.signal(SIGCONT);
  CHECK(wait_until([&] { return contains(slow.output(), "events: this command was read too slowly"); }));
  CHECK_FALSE(contains(slow.output(), "System.Runtime"));
  for (const JsonLine& line : parse_lines(chosen.output())) CHECK(line.fields.at("number") == "1000000");
  CHECK(daemon.status().find("numbers").at(0).lost == 0);
  CHECK(daemon.status().sink("disk").dropped == 0);

  // More readers than the limit come and vanish, even with no events to write to them.
  for (int reader = 0; reader < 10; ++reader) {
    std::array<int, 2> ends{};
    REQUIRE(pipe2(ends.data(), O_CLOEXEC) == 0);
    close(ends[0]);
    const FileDescriptor closed_pipe(ends[1]);
    CHECK(wait_until([&] {
      return run(asking(daemon, {"tail", "--event", "none"}), {.output_fd = closed_pipe.get()}).status == 0;
    }));
  }
  slow.signal(SIGSTOP);
  finish(daemon);
  CHECK(chosen.wait() == 1);
  CHECK_CONTAINS(chosen.errors(), "the daemon has stopped");
}

TEST_CASE("top shows a process's figures and its finding", "[live]") {
  if (!require_runtime()) return;
  Daemon daemon(
      policy_file("  all: {presets: [counters, contention, requests], stacks: true, sinks: [disk]}\n"));
  CHECK_CONTAINS(daemon.command({"top", "--once"}).output, "No .NET process");
  Target target({.tmpdir = daemon.tmpdir()});
  Shop shop({.tmpdir = daemon.tmpdir()});
  daemon.wait_for_events("all", 20, target.pid());
  target.command("deadlock");
  nlohmann::json rows;
  CHECK(wait_until([&] {
    shop.get("/");
    rows = nlohmann::json::parse(daemon.command({"top", "--json"}).output)["processes"];
    return rows.size() == 2 && !rows[0]["findings"].empty() && rows[1]["requests_per_second"] > 0;
  }));
  INFO(rows.dump(2));
  CHECK(rows[0]["pid"] == target.pid());
  CHECK(rows[0]["requests_per_second"].is_null());
  CHECK(rows[0]["working_set_bytes"].get<double>() / 1024 ==
        Approx(process_figure(target.pid(), "VmRSS")).epsilon(0.3));
  const std::string table = daemon.command({"top", "--once"}).output;
  CHECK_CONTAINS(table, "ALLOC/s");
  CHECK_CONTAINS(table, "deadlock (now): ");
}

TEST_CASE("bash completes commands, flags and choices") {
  const auto completed = [](const std::string& words) {
    const std::string script = fmt::format(
        R"(. "$0"; COMP_WORDS=(eventpiped {}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _eventpiped "$1"; echo "${{COMPREPLY[*]}}")",
        words);
    return run_ok(
        {"bash", "-c", script, source_path("packaging/completions/eventpiped.bash"), eventpiped_path()});
  };
  CHECK(completed("t") == "top tail\n");
  CHECK(completed("report --bas") == "--baseline\n");
  CHECK(completed("report --format ''") == "text json html\n");
  CHECK(completed("report -o ''") == "\n");
}

}  // namespace ep::test
