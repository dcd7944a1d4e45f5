// Shared by the tests that sample real processes.
#pragma once

#include "tests/daemon/helpers.hpp"

namespace ep::test {

constexpr User plain_user{12011, 12010};
// Budgets that do not bind, so that samples come quickly.
constexpr std::string_view fast_kernel = "sampler: kernel, frequency: 997, budget: 50%";
constexpr std::string_view fast_runtime = "sampler: runtime, frequency: 500, budget: 50%";
// Puts a 3:1 split within 5 points by four standard deviations.
constexpr int64_t enough_for_a_split = 1200;

// One line under `policies:`. `cpu` is the keys of `cpu`, and `more` further keys of the policy.
std::string cpu_policy(std::string_view name, std::string_view cpu, std::string_view more = "");
// A daemon in a PID namespace of its own, which like a sidecar's does not show the app.
DaemonOptions without_proc();

// These skip, as require_tool() does.
[[nodiscard]] bool require_events_on_cpus();
[[nodiscard]] bool require_events_on_threads();

// Repeats `work` until the policy has `count` more events.
void work_until(const Daemon& daemon, std::string_view policy, int64_t count,
                const std::function<void()>& work);
void work_until(const Daemon& daemon, std::string_view policy, int64_t count, Target& target,
                std::string_view command);
// A key of `cpu` in the status of the only recording, as JSON text.
std::string sampler_status(const Daemon& daemon, const std::string& key);
double cpu_milliseconds(const App& app);
double main_thread_milliseconds(const App& app);

// What `convert --to folded` makes of a policy's files.
class Folded {
 public:
  Folded(const Daemon& daemon, std::string_view policy, const Arguments& options = {});

  // Of the stacks that contain `part`.
  double milliseconds(std::string_view part = "") const;
  // As a percentage of both. It is printed too, for those who want the figure.
  double split(std::string_view part, std::string_view other) const;
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::vector<JsonLine> events_of(const Daemon& daemon, std::string_view policy,
                                std::string_view provider = "Microsoft-DotNETCore-SampleProfiler");

}  // namespace ep::test
