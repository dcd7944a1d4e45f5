#include <sys/resource.h>

#include "base/text.hpp"
#include "tests/cpu/profiles.hpp"

namespace ep::test {

TEST_CASE("one event for each CPU serves two apps, and finds a 3:1 split", "[kernel]") {
  if (!require_runtime() || !require_runtime(3) || !require_events_on_cpus()) return;
  Daemon daemon(policy_file(cpu_policy("cpu", fast_kernel)));
  const auto perf_events = [&] {
    return occurrences(run({"ls", "-l", fmt::format("/proc/{}/fd", daemon.pid())}).output, "perf_event");
  };
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("cpu");
  const double before = main_thread_milliseconds(target);
  while (main_thread_milliseconds(target) - before < enough_for_a_split) target.command("split seconds=0.5");
  const double used = main_thread_milliseconds(target) - before;
  CHECK(sampler_status(daemon, "sampler") == "\"kernel\"");
  CHECK(std::stod(sampler_status(daemon, "duty_cycle")) == 1);
  CHECK(std::stod(sampler_status(daemon, "estimated_cost")) > 0);
  CHECK_CONTAINS(daemon.command({"status"}).output, "kernel sampler, duty cycle 100%, estimated cost");
  CHECK_CONTAINS(sampler_status(daemon, "detail"), "each CPU");

  const size_t for_one = perf_events();
  Target other({.runtime = 3, .tmpdir = daemon.tmpdir()});
  daemon.wait_for("cpu", "streaming", other.pid());
  CHECK(for_one > 0);
  CHECK(perf_events() == for_one);
  other.command("spin seconds=0.3");  // its start alone may bring enough samples
  while (daemon.wait_for("cpu", "streaming", other.pid()).events < 100) other.command("spin seconds=0.3");
  finish(daemon);

  const Folded profile(daemon, "cpu");
  INFO(profile.text());
  CHECK(profile.split("Cpu.Heavy", "Cpu.Light") == Approx(75).margin(5));
  CHECK(profile.milliseconds("Cpu.Split") == Approx(used).epsilon(0.2));
  CHECK(profile.milliseconds("Cpu.Spin") > 0);
}

TEST_CASE("a plain user samples 500 threads and new ones, with little locked memory", "[kernel]") {
  if (!require_runtime() || !require_events_on_threads()) return;
  const auto limit_locked_memory = [] {
    const rlimit small{0x10000, 0x10000};
    setrlimit(RLIMIT_MEMLOCK, &small);
  };
  Daemon daemon(policy_file(cpu_policy("cpu", fast_kernel)),
                {.user = plain_user, .before_exec = limit_locked_memory, .start = false});
  Target target({.tmpdir = daemon.tmpdir(), .user = plain_user});
  target.command("sleepers count=500");
  daemon.start();
  work_until(daemon, "cpu", enough_for_a_split, [&] {
    target.command("background split seconds=0.5");
    target.command("join");
  });
  CHECK_CONTAINS(sampler_status(daemon, "detail"), "each thread");
  finish(daemon);
  const Folded profile(daemon, "cpu", {"--by", "thread"});
  INFO(profile.text());
  CHECK(profile.split("Cpu.Heavy", "Cpu.Light") == Approx(75).margin(5));
  CHECK(profile.milliseconds("SleepForEver") == 0);
}

TEST_CASE("samples taken in windows still add up to the CPU time used", "[windows]") {
  struct Case {
    std::string_view cpu, command;
    std::optional<User> user;
  };
  // Without context switches, the second would be within its budget.
  const Case one = GENERATE(Case{"frequency: 499, budget: 1.5%", "spin seconds=1", std::nullopt},
                            Case{"frequency: 199, budget: 1.7%", "relay threads=60 seconds=1", plain_user});
  CAPTURE(one.cpu, one.command);
  if (!require_runtime() || !require_events_on_cpus() || !require_events_on_threads()) return;
  Daemon daemon(policy_file(cpu_policy("cpu", fmt::format("sampler: kernel, {}", one.cpu))),
                {.user = one.user});
  Target target({.tmpdir = daemon.tmpdir(), .user = one.user});
  daemon.wait_for("cpu");
  const double before = cpu_milliseconds(target);
  double least_duty_cycle = 1;
  const auto work = [&] {
    target.command(one.command);
    least_duty_cycle = std::min(least_duty_cycle, std::stod(sampler_status(daemon, "duty_cycle")));
  };
  while (cpu_milliseconds(target) - before < 5000) work();
  work_until(daemon, "cpu", 1, work);  // what is used after the last window is in no sample
  const double used = cpu_milliseconds(target) - before;
  finish(daemon);
  const double sampled = Folded(daemon, "cpu").milliseconds();
  fmt::print("{}: duty cycle {:.2f}, {:.0f} of {:.0f} ms\n", one.command, least_duty_cycle, sampled, used);
  CHECK(least_duty_cycle < 1);
  CHECK(sampled == Approx(used).epsilon(0.35));
}

TEST_CASE("samples carry the thread ids of the app's own PID namespace", "[kernel]") {
  const std::string_view sampler = GENERATE(fast_kernel, fast_runtime);
  CAPTURE(sampler);
  if (!require_runtime() || !require_namespaces() || !require_events_on_cpus()) return;
  Daemon daemon(policy_file(cpu_policy("cpu", sampler)), {.start = false});
  Target target({.tmpdir = daemon.tmpdir(), .launcher = without_proc().launcher});
  daemon.start();
  work_until(daemon, "cpu", 100, target, "spin seconds=1");
  CHECK(sampler_status(daemon, "estimated_weights") == "false");
  finish(daemon);
  std::set<int64_t> spinning;
  for (const JsonLine& sample : events_of(daemon, "cpu")) {
    if (contains(join(sample.stack, ";"), "Cpu.Spin")) spinning.insert(sample.thread);
  }
  CHECK(spinning == std::set<int64_t>{1});
}

TEST_CASE("samples that overflow the kernel's buffer are counted as lost", "[kernel]") {
  if (!require_runtime() || !require_events_on_cpus()) return;
  // Without names, because freezing the daemon during a rundown would make the app wait.
  Daemon daemon(
      policy_file(cpu_policy("cpu", "sampler: kernel, frequency: 5000, budget: 50%", "rundown: false")));
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("cpu");
  daemon.process().signal(SIGSTOP);
  // A buffer holds 512 KiB, and each CPU has its own.
  const std::string pid = std::to_string(target.pid());
  run_ok({"taskset", "-pc", std::to_string(sched_getcpu()), pid});
  for (const double until = cpu_milliseconds(target) + 1500; cpu_milliseconds(target) < until;) {
    target.command("spin seconds=0.2");
  }
  daemon.process().signal(SIGCONT);
  CHECK(wait_until([&] {
    target.command("spin seconds=0.1");
    return daemon.wait_for("cpu").lost > 0;
  }));
  finish(daemon);
  CHECK_CONTAINS(run_ok({eventpiped_path(), "info", "--json", daemon.traces()}), "kernel_buffer");
}

TEST_CASE("native frames are named by their symbols, and unnamed ones fold into their library", "[kernel]") {
  if (!require_runtime() || !require_events_on_cpus()) return;
  Daemon daemon(policy_file(cpu_policy("cpu", fast_kernel)));
  Target target({.tmpdir = daemon.tmpdir()});
  work_until(daemon, "cpu", 500, target, "native seconds=0.3");
  finish(daemon);
  const Folded profile(daemon, "cpu");
  INFO(profile.text());
  CHECK(profile.milliseconds("rand_r") > 0);
  // The C library is stripped: memset's real code lies in a gap between its exported symbols.
  const auto is_unnamed = [](const std::string& frame) { return frame.starts_with("libc.so.6!0x"); };
  int unnamed = 0;
  for (const JsonLine& sample : events_of(daemon, "cpu")) {
    CAPTURE(sample.stack);
    for (size_t i = 0; i < sample.stack.size(); ++i) {
      if (!is_unnamed(sample.stack[i])) continue;
      unnamed += i == 0 ? 1 : 0;
      REQUIRE((i == 0 || !is_unnamed(sample.stack[i - 1])));
    }
  }
  // With the C library's debug symbols installed, it has a name.
  CHECK((unnamed > 0 || profile.milliseconds("__memset_") > 0));
}

}  // namespace ep::test
