#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/text.hpp"
#include "tests/cpu/profiles.hpp"

namespace ep::test {
namespace {

// As a container runtime's default profile does.
void deny_perf_event_open() {
  std::array<sock_filter, 4> filter{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
    _exit(126);
}

void check_split_beside_sleepers(int runtime, bool sees_proc, int sleepers = 5) {
  CAPTURE(runtime, sees_proc, sleepers);
  if (!require_runtime(runtime) || (!sees_proc && !require_namespaces())) return;
  DaemonOptions options = sees_proc ? DaemonOptions() : without_proc();
  options.start = false;  // or samples of the app's start-up would be counted
  Daemon daemon(policy_file(cpu_policy("cpu", fast_runtime)), options);
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  target.command(fmt::format("sleepers count={}", sleepers));
  // Waits are told by their names, which come late for methods that are first used after attach.
  target.command("background split seconds=0.05");
  target.command("join");
  daemon.start();
  daemon.wait_for("cpu");
  const double before = cpu_milliseconds(target);
  const double main_before = main_thread_milliseconds(target);
  // The full accuracy takes long to reach, so it is asked of one version.
  // Many threads make each tick dear, and so samples rare.
  const bool in_full = runtime == newest_runtime && sleepers < 100;
  // Both are 0 while the app is idle.
  CHECK(wait_until([&] {
    target.command("background split seconds=0.7");
    const std::string status = daemon.status().json;
    target.command("join");
    const auto figure = [&](const std::string& key) {
      return std::stod(json_at(status, "/recordings/0/cpu/" + key));
    };
    return figure("duty_cycle") > 0 && figure("estimated_cost") > 0;
  }));
  // This comes last, as a sample of the main thread stands for all that it has used since its sample before.
  work_until(daemon, "cpu", in_full ? enough_for_a_split : enough_for_a_split / 4, target, "split seconds=2");
  const double used = cpu_milliseconds(target) - before;
  const double used_by_main = main_thread_milliseconds(target) - main_before;
  CHECK(sampler_status(daemon, "sampler") == "\"runtime\"");
  CHECK(sampler_status(daemon, "estimated_weights") == (sees_proc ? "false" : "true"));
  if (runtime == 3) CHECK_CONTAINS(warnings_of(daemon.wait_for("cpu")), "prefer sampler: kernel");
  finish(daemon);

  const Folded profile(daemon, "cpu");
  INFO(profile.text());
  fmt::print(".NET {}, /proc {}: ", runtime, sees_proc ? "visible" : "hidden");
  // With many threads the app hardly moves between the ticks of a burst, and a few bursts cannot give the
  // split.
  const double split = profile.split("Cpu.Heavy", "Cpu.Light");
  if (sleepers < 100) CHECK(split == Approx(75).margin(in_full ? 5 : 10));
  CHECK(profile.milliseconds("SleepForEver") == 0);
  CHECK(profile.milliseconds("Cpu.Split") > 0.8 * profile.milliseconds());
  if (!sees_proc) return;
  // The process's time includes the sampler's own thread, which is in no profile.
  CHECK(profile.milliseconds() > 0.8 * used_by_main);
  CHECK(profile.milliseconds() < 1.2 * used);
}

}  // namespace

TEST_CASE("the runtime's sampler weighs by CPU time, and leaves sleepers out", "[weighted]") {
  check_split_beside_sleepers(GENERATE(11, 10, 9, 8, 6, 3), true);
}

TEST_CASE("without /proc the runtime's sampler drops known waits, and says that it estimates",
          "[estimated]") {
  check_split_beside_sleepers(GENERATE(11, 10, 9, 8, 6, 3), false);
}

TEST_CASE("a hundred sleeping threads stay out of a CPU profile", "[weighted]") {
  check_split_beside_sleepers(newest_runtime, true, 100);
}

TEST_CASE("mode: wall shows where threads are blocked", "[wall]") {
  const int runtime = GENERATE(3, 8, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(policy_file(cpu_policy("wall", "mode: wall, budget: 20%")));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  target.command("sleepers count=2");
  work_until(daemon, "wall", 400, target, "convoy threads=4 rounds=4");
  finish(daemon);
  const Folded profile(daemon, "wall", {"--profile", "wall"});
  INFO(profile.text());
  // Each thread that lived throughout has the same time.
  CHECK(profile.milliseconds("SleepForEver") ==
        Approx(2 * profile.milliseconds("Program.Main")).epsilon(0.2));
  CHECK(profile.milliseconds("Threads.HoldLock") > 0);
}

TEST_CASE("auto falls back to the runtime's sampler, and says why and what would allow the kernel's") {
  if (!require_runtime() || !require_namespaces() || !require_events_on_threads()) return;
  struct Case {
    DaemonOptions daemon;
    std::optional<User> app_user;
    std::string_view cause, remedy;
  };
  Case one = GENERATE(
      Case{{.before_exec = deny_perf_event_open}, std::nullopt, "perf_event_open is denied", "seccomp"},
      Case{{.user = User{12012, plain_user.gid}}, plain_user, "perf_event_open is denied", "CAP_PERFMON"},
      Case{without_proc(), std::nullopt, "PID namespace", "shareProcessNamespace"});
  CAPTURE(one.remedy);
  one.daemon.start = false;
  Daemon daemon(policy_file(cpu_policy("cpu", "sampler: auto, budget: 20%")), one.daemon);
  Target target({.tmpdir = daemon.tmpdir(), .user = one.app_user});
  // An app's socket is for its own user alone, unless it opens it up.
  if (one.app_user) run_ok({"chmod", "g+rw", target.socket_path()});
  daemon.start();
  work_until(daemon, "cpu", 30, target, "spin seconds=1");
  CHECK(sampler_status(daemon, "sampler") == "\"runtime\"");
  CHECK_CONTAINS(sampler_status(daemon, "detail"), one.cause);
  CHECK_CONTAINS(daemon.command({"status"}).output, one.remedy);
  CHECK_CONTAINS(daemon.log(), one.cause);
  finish(daemon);
  CHECK(Folded(daemon, "cpu").milliseconds("Cpu.Spin") > 0);
}

TEST_CASE("sampler: kernel does not fall back") {
  if (!require_runtime()) return;
  const Daemon daemon(policy_file(cpu_policy("cpu", fast_kernel)), {.before_exec = deny_perf_event_open});
  const Target target({.tmpdir = daemon.tmpdir()});
  const auto status = daemon.wait_for_status(
      [](const DaemonStatus& now) { return contains(now.json, "perf_event_open is denied"); });
  CHECK(!contains(status.json, "in bursts"));
}

TEST_CASE("the sampler's suspensions stay out of a gc recording beside it") {
  const int runtime = GENERATE(8, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(policy_file(cpu_policy("cpu", fast_runtime) + "  gc: {presets: [gc], sinks: [disk]}\n"));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  daemon.wait_for("gc");
  int64_t collections = 0;
  work_until(daemon, "cpu", 200, [&] {
    target.command("spin seconds=0.2");
    target.command("gc");
    ++collections;
  });
  finish(daemon);
  const Verdict verdict = judge_policy(daemon, "gc");
  const auto count = [&](int id) { return verdict.count("Microsoft-Windows-DotNETRuntime", id); };
  constexpr int gc_start = 1, restart_end = 3, suspend_begin = 9;
  CHECK(count(gc_start) >= collections);
  CHECK(count(suspend_begin) >= collections);
  // Tiered compilation suspends the app a few times too.
  CHECK(count(suspend_begin) <= count(gc_start) + 10);
  CHECK(count(restart_end) == count(suspend_begin));
}

TEST_CASE("startup records native libraries, from the kernel's records or else from the maps") {
  const bool from_kernel = GENERATE(true, false);
  CAPTURE(from_kernel);
  if (!require_runtime() || !require_events_on_cpus()) return;
  Daemon daemon(policy_file("  start: {presets: [startup], sinks: [disk]}\n"),
                {.before_exec = from_kernel ? std::function<void()>() : deny_perf_event_open});
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("start");
  target.command("load path=libresolv.so.2");
  finish(daemon);
  std::map<std::string, std::vector<int64_t>> uncertainties;
  for (const JsonLine& line : events_of(daemon, "start", "EventPiped")) {
    if (line.event != "LibraryLoad") continue;
    const std::string& path = line.fields.at("Path");
    const std::string name(file_name(path.substr(0, path.find(".so"))));
    uncertainties[name].push_back(std::stoll(line.fields.at("UncertaintyNs")));
  }
  REQUIRE(uncertainties["libcoreclr"].size() == 1);
  REQUIRE(uncertainties["libresolv"].size() == 1);
  CHECK(uncertainties["libcoreclr"][0] > 0);  // it was there before us
  CHECK((uncertainties["libresolv"][0] == 0) == from_kernel);
}

}  // namespace ep::test
