// The manifests, and the image's files run as a container engine would run them.
#include "tests/ship/sidecar.hpp"

namespace ep::test {

TEST_CASE("every shipped policy passes check without a warning", "[container]") {
  const TempDir folder;
  for (const std::string& policy : {Manifest("sidecar.yaml").policy, Manifest("daemonset.yaml").policy,
                                    read_text(source_path("examples/compose/policies/policy.yaml")),
                                    read_text(source_path("packaging/etc/eventpiped/default.yaml"))}) {
    write_text(folder / "policy.yaml", policy);
    const Outcome checked = eventpiped({"check", "-c", folder.path()});
    INFO(policy << checked.errors);
    CHECK(checked.status == 0);
    CHECK(checked.errors.empty());
  }
}

TEST_CASE("no sidecar in the examples holds its app back", "[container]") {
  const Manifest manifest("sidecar.yaml");
  CHECK(!manifest.pod["initContainers"][0]["readinessProbe"].IsDefined());
  CHECK(!manifest.pod["initContainers"][0]["startupProbe"].IsDefined());
  const YAML::Node services = YAML::LoadFile(source_path("examples/compose/compose.yaml"))["services"];
  CHECK(!services["app"]["depends_on"].IsDefined());
  for (const YAML::Node& sidecar :
       {manifest.pod["initContainers"][0]["args"], services["eventpiped"]["command"]})
    CHECK_CONTAINS(YAML::Dump(sidecar), "--keep-going");
  for (const YAML::Node& app : {manifest.pod["containers"][0]["env"], services["app"]["environment"]}) {
    CHECK_CONTAINS(YAML::Dump(app), "/diag/eventpiped.sock,nosuspend");
    CHECK_CONTAINS(YAML::Dump(app), "DOTNET_EventPipeEnableStackwalk");
  }
}

TEST_CASE("the image runs as the sidecar, from a bad policy through two swaps to SIGTERM", "[container]") {
  if (!require_sidecar()) return;
  const Manifest manifest("sidecar.yaml");
  Sidecar sidecar(manifest);
  sidecar.set_policies({{"policy.yaml", "policies: ["}});
  sidecar.start();
  INFO(sidecar.process().errors());
  REQUIRE(sidecar.passes("livenessProbe"));
  const pid_t pid = sidecar.process().innermost_pid();
  const std::string status = read_text(fmt::format("/proc/{}/status", pid));
  CHECK_CONTAINS(status, fmt::format("NSpid:\t{}\t1\n", pid));
  CHECK_CONTAINS(status, "CapBnd:\t0000000000000000\n");
  CHECK_CONTAINS(status, "NoNewPrivs:\t1\n");
  CHECK(process_figure(pid, "Uid") == 1654);
  CHECK_THROWS_WITH(write_text(fmt::format("/proc/{}/root/tmp/file", pid), ""),
                    fmt::format("/proc/{}/root/tmp/file: Read-only file system", pid));

  Target app(sidecar.app_container());
  const uint16_t port = free_port();
  const std::string policy = replaced_once(manifest.policy, ":9464", fmt::format("127.0.0.1:{}", port));
  sidecar.set_policies({{"policy.yaml", policy}});
  REQUIRE(wait_until([&] {
    return occurrences(sidecar.execute({"/usr/bin/eventpiped", "status", "--json"}).output,
                       "\"streaming\"") >= 4;
  }));
  CHECK(wait_until([&] { return contains(http_get(port, "/metrics").body, "dotnet_"); }));
  CHECK_CONTAINS(http_get(port, "/metrics").body, "pod=\"shop-0\"");

  sidecar.set_policies(
      {{"policy.yaml",
        replaced_once(policy, "policies:\n", "policies:\n" + numbers_policy("one", "stacks: true"))}});
  app.wait_enabled();
  app.command("emit count=100");
  CHECK(sidecar.passes("livenessProbe"));
  kill(pid, SIGTERM);
  CHECK(sidecar.process().wait() == 0);
  CHECK(app.exit() == 0);

  CHECK(find_files(sidecar.volume("traces"), ".partial").empty());
  const Verdict verdict = combined(judge_all(find_files(sidecar.volume("traces"), ".nettrace")));
  CHECK(verdict.pid == 1);
  CHECK(numbers_in(verdict) == "0-99");
  CHECK(verdict.methods.contains("Target.Numbers.Early"));
}

}  // namespace ep::test
