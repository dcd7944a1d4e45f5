// A daemon on a node: what it makes of a process's pod.
#include <nlohmann/json.hpp>

#include "tests/catch.hpp"
#include "tests/sinks/receiver.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/target.hpp"

namespace ep::test {

TEST_CASE("a process's pod selects policies, and is in paths, traces, metrics and notifications", "[pod]") {
  if (!require_runtime() || !require_namespaces()) return;
  const TempDir node;
  Target target;
  const std::string id(64, 'a');
  write_text(node / "cgroup", "0::/kubepods/pod6f1c2a9e-0d4b-4c57-9a31-52e8b7c0d914/" + id + "\n");
  write_text(node.shared_folder("containers") + "/api-1_shop_web-" + id + ".log", "");
  // Only the daemon, in a mount namespace of its own, sees the app in that cgroup.
  const std::string script =
      fmt::format("mount --bind {} /proc/{}/cgroup && exec \"$@\"", node / "cgroup", target.pid());
  const SinkReceiver receiver(SinkReceiver::Protocol::http);
  const uint16_t port = free_port();
  Daemon daemon(fmt::format(R"(
labels: {{zone: north}}
discovery: {{kubelet_logs: "{}"}}
http: {{listen: "127.0.0.1:{}"}}
policies:
  locks: {{match: {{namespace: shop, pod: "api-*"}}, presets: [contention, counters], stacks: true, sinks: [disk, metrics]}}
  others: {{match: {{container: db}}, presets: [gc], sinks: [disk]}}
sinks:
  disk: {{type: file, directory: "${{TRACES}}/{{namespace}}/{{pod}}"}}
  metrics: {{type: prometheus}}
triggers:
  hang: {{match: {{container: web}}, when: {{finding: deadlock}}, notify: {{url: "http://127.0.0.1:{}/"}}}}
)",
                            node.path(), port, receiver.address().port),
                {.tmpdir = target.tmpdir(),
                 .launcher = {"unshare", "--mount", "--propagation", "private", "sh", "-c", script, "sh"}});
  daemon.wait_for_events("locks", 20);
  CHECK(daemon.status().find("others").empty());
  target.command("deadlock");

  REQUIRE(wait_until([&] { return !receiver.accepted().empty(); }));
  const nlohmann::json labels{
      {"namespace", "shop"}, {"pod", "api-1"}, {"container", "web"}, {"zone", "north"}};
  const nlohmann::json message = nlohmann::json::parse(receiver.accepted().front().body);
  CHECK(message["labels"] == labels);
  CHECK(contains(message["text"].get<std::string>(), "in shop/api-1"));
  CHECK(message["evidence"].get<std::string>().starts_with(daemon.traces() + "/shop/api-1/Target-"));
  size_t labelled = 0;
  for (const std::string& line : lines_of(http_get(port, "/metrics").body)) {
    if (!line.starts_with("eventpiped_finding{") && !line.starts_with("dotnet_timer_count{")) continue;
    for (const char* label : {R"(namespace="shop")", R"(pod="api-1")", R"(container="web")"})
      CHECK(contains(line, label));
    ++labelled;
  }
  CHECK(labelled >= 2);
  CHECK(daemon.stop() == 0);
  const Outcome info = eventpiped({"info", "--json", daemon.traces() + "/shop/api-1"});
  CHECK(nlohmann::json::parse(info.output)["processes"][0]["labels"] == labels);
}

}  // namespace ep::test
