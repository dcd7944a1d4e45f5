#include "tests/cpu/profiles.hpp"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "base/text.hpp"

namespace ep::test {
namespace {

bool may_open_perf_event(pid_t pid) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  return static_cast<bool>(
      FileDescriptor(static_cast<int>(syscall(SYS_perf_event_open, &attributes, pid, 0, -1, 0))));
}

std::string converted(const Daemon& daemon, std::string_view policy, Arguments options) {
  const auto files = daemon.files(policy);
  REQUIRE(!files.empty());
  options.insert(options.begin(), {eventpiped_path(), "convert"});
  options.insert(options.end(), files.begin(), files.end());
  return run_ok(options);
}

}  // namespace

std::string cpu_policy(std::string_view name, std::string_view cpu, std::string_view more) {
  return fmt::format("  {}: {{cpu: {{{}}}, sinks: [disk], {}}}\n", name, cpu, more);
}

DaemonOptions without_proc() {
  return {.launcher = {"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"}};
}

bool require_events_on_cpus() {
  return may_open_perf_event(-1) || skip("perf events on CPUs are not allowed");
}

bool require_events_on_threads() {
  if (!require_root()) return false;
  if (!may_open_perf_event(0)) return skip("perf events are not allowed");
  const int paranoid = std::stoi(read_text("/proc/sys/kernel/perf_event_paranoid"));
  return paranoid == 1 || paranoid == 2 || skip("kernel.perf_event_paranoid is neither 1 nor 2");
}

void work_until(const Daemon& daemon, std::string_view policy, int64_t count,
                const std::function<void()>& work) {
  const int64_t wanted = daemon.wait_for(policy).events + count;
  const bool collected = wait_until(
      [&] {
        work();
        return daemon.wait_for(policy).events >= wanted;
      },
      2 * patience);
  INFO(daemon.status().json);
  REQUIRE(collected);
}

void work_until(const Daemon& daemon, std::string_view policy, int64_t count, Target& target,
                std::string_view command) {
  work_until(daemon, policy, count, [&] { target.command(command); });
}

std::string sampler_status(const Daemon& daemon, const std::string& key) {
  return json_at(daemon.status().json, "/recordings/0/cpu/" + key);
}

double cpu_milliseconds(const App& app) {
  clockid_t clock{};
  timespec used{};
  REQUIRE(clock_getcpuclockid(app.pid(), &clock) == 0);
  REQUIRE(clock_gettime(clock, &used) == 0);
  return static_cast<double>(used.tv_sec * second + used.tv_nsec) / millisecond;
}

double main_thread_milliseconds(const App& app) {
  return std::stod(read_text(fmt::format("/proc/{}/schedstat", app.pid()))) / millisecond;
}

Folded::Folded(const Daemon& daemon, std::string_view policy, const Arguments& options) {
  Arguments all{"--to", "folded"};
  all.insert(all.end(), options.begin(), options.end());
  text_ = converted(daemon, policy, all);
}

double Folded::milliseconds(std::string_view part) const {
  double sum = 0;
  for (const std::string& line : lines_of(text_)) {
    if (contains(line, part)) sum += std::stod(line.substr(line.rfind(' ')));
  }
  return sum;
}

double Folded::split(std::string_view part, std::string_view other) const {
  const double percent = 100 * milliseconds(part) / (milliseconds(part) + milliseconds(other));
  fmt::print("{} against {}: {:.1f}%\n", part, other, percent);
  return percent;
}

std::vector<JsonLine> events_of(const Daemon& daemon, std::string_view policy, std::string_view provider) {
  return parse_lines(converted(daemon, policy, {"--to", "jsonl"}), provider);
}

}  // namespace ep::test
