// Stacks and names in each form that an app's code can take.
#include <filesystem>

#include "base/text.hpp"
#include "tests/cpu/profiles.hpp"

namespace ep::test {
namespace {

constexpr std::string_view spinner_stack = "Mill.Program.Main;Mill.Wheel.Drive;Mill.Wheel.Turn";

// Lets the app compute for `samples` samples. Gives the warnings of the policy "cpu".
std::string sample_spinner(Daemon& daemon, Spinner& spinner, int64_t samples, const std::string& mode = "") {
  daemon.wait_for("cpu");
  spinner.wait_for_commands();
  spinner.spin(mode);
  daemon.wait_for_events("cpu", samples);
  std::string warnings = warnings_of(daemon.wait_for("cpu"));
  finish(daemon);
  spinner.kill();
  return warnings;
}

}  // namespace

TEST_CASE("a loop that was replaced on the stack keeps its caller", "[forms]") {
  const int runtime = GENERATE(8, 9, 10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime) || !require_events_on_cpus()) return;
  Daemon daemon(policy_file(cpu_policy("cpu", fast_kernel)), {.start = false});
  Spinner spinner({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  daemon.start();
  sample_spinner(daemon, spinner, 2000);
  const Folded profile(daemon, "cpu");
  INFO(profile.text());
  CHECK(profile.milliseconds(spinner_stack) > 0.9 * profile.milliseconds("Wheel.Turn"));
  CHECK(profile.milliseconds("Wheel.Turn;Mill.Wheel.Turn") == 0);
}

TEST_CASE("a replaced loop keeps its caller while it is in a callee without a frame", "[forms]") {
  const int runtime = GENERATE(10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime) || !require_events_on_cpus()) return;
  Daemon daemon(policy_file(cpu_policy("cpu", fast_kernel)), {.start = false});
  Spinner spinner({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  daemon.start();
  sample_spinner(daemon, spinner, 2000, "leaf");
  const Folded profile(daemon, "cpu");
  INFO(profile.text());
  CHECK(profile.milliseconds("Main;Mill.Wheel.DriveLeaf;Mill.Wheel.TurnLeaf;Mill.Wheel.Step") >
        0.9 * profile.milliseconds("Wheel.Step"));
}

TEST_CASE("a replaced loop whose caller is beyond the copied stack says that it is unknown", "[forms]") {
  if (!require_runtime() || !require_events_on_cpus()) return;
  Daemon daemon(policy_file(cpu_policy("cpu", fast_kernel)), {.start = false});
  Spinner spinner({.tmpdir = daemon.tmpdir()});
  daemon.start();
  sample_spinner(daemon, spinner, 600, "deep");
  const Folded profile(daemon, "cpu");
  INFO(profile.text());
  CHECK(profile.milliseconds("Program.Main;[unknown caller];Mill.Wheel.TurnDeep;Mill.Wheel.Grind") > 0);
  CHECK(profile.milliseconds("TurnDeep;Mill.Wheel.TurnDeep") == 0);
  CHECK(judge_policy(daemon, "cpu").methods.contains("Mill.Wheel.TurnDeep"));
}

TEST_CASE("a single-file app's precompiled methods are named under the kernel's sampler", "[forms]") {
  if (!require_published_apps() || !require_events_on_cpus()) return;
  Daemon daemon(policy_file(cpu_policy("cpu", fast_kernel)), {.start = false});
  Spinner spinner({.tmpdir = daemon.tmpdir()}, Spinner::single_file());
  daemon.start();
  // Drive sets no frame pointer, so Main is restored only once a snapshot has told where Drive starts.
  CHECK(sample_spinner(daemon, spinner, 2500).empty());
  const Folded profile(daemon, "cpu");
  INFO(profile.text());
  CHECK(profile.milliseconds("Mill.Wheel.Drive;Mill.Wheel.Turn") > 0.8 * profile.milliseconds());
  CHECK(profile.milliseconds(spinner_stack) > 0);
}

TEST_CASE("a Native AOT app is named from its symbols, and status says what it cannot give", "[forms]") {
  const std::string_view sampler = GENERATE(fast_kernel, fast_runtime);
  CAPTURE(sampler);
  if (!require_published_apps() || !require_events_on_cpus()) return;
  Daemon daemon(policy_file(cpu_policy("cpu", sampler) +
                            "  thrown: {presets: [exceptions], providers: [{name: Test-Spinner}], stacks: "
                            "true, sinks: [disk]}\n"));
  Spinner spinner({.tmpdir = daemon.tmpdir()}, Spinner::native_aot());
  CHECK(wait_until([&] { return contains(warnings_of(daemon.wait_for("thrown")), "Native AOT app"); }));
  CHECK(!contains(sample_spinner(daemon, spinner, 100), "no names"));
  const Folded profile(daemon, "cpu");
  INFO(profile.text());
  CHECK(profile.milliseconds(spinner_stack) > profile.milliseconds() / 2);
  // When a later runtime gives these, the warning must change.
  const Verdict thrown = judge_policy(daemon, "thrown");
  CHECK(thrown.count("Microsoft-Windows-DotNETRuntime", 80) == 1);
  CHECK(thrown.count("Test-Spinner", 1) == 1);
  CHECK(thrown.with_stacks == 0);
}

TEST_CASE("a Native AOT app beside the symbols of another program has a warning and no names", "[forms]") {
  if (!require_published_apps() || !require_events_on_cpus()) return;
  const TempDir folder;
  std::filesystem::copy_file(Spinner::native_aot(), folder / "Spinner");
  std::string symbols = read_text(Spinner::native_aot() + ".dbg");
  const size_t build_id = symbols.find(std::string_view("\3\0\0\0GNU\0", 8)) + 8;
  ++symbols.at(build_id);
  write_text(folder / "Spinner.dbg", symbols);
  Daemon daemon(policy_file(cpu_policy("cpu", fast_kernel)));
  Spinner spinner({.tmpdir = daemon.tmpdir()}, folder / "Spinner");
  CHECK_CONTAINS(sample_spinner(daemon, spinner, 100), "deploy the .dbg file");
  CHECK(Folded(daemon, "cpu").milliseconds("Wheel") == 0);
}

TEST_CASE("a Native AOT app is told without /proc, and an app without a rundown is not taken for one",
          "[forms]") {
  if (!require_published_apps() || !require_namespaces()) return;
  Daemon daemon(policy_file(numbers_policy("one", "stacks: true")), without_proc());
  Target plain({.tmpdir = daemon.tmpdir(), .environment = {{"DOTNET_EventPipeRundown", "0"}}});
  attached(daemon, plain, "one");
  const Spinner spinner({.tmpdir = daemon.tmpdir()}, Spinner::native_aot());
  CHECK(wait_until([&] {
    return contains(warnings_of(daemon.wait_for("one", "streaming", spinner.pid())), "no names either");
  }));
  finish(daemon);
  CHECK(occurrences(daemon.log(), fmt::format("Target (pid {}): it is a Native AOT", plain.pid())) == 0);
}

}  // namespace ep::test
