// Findings of a running daemon: in its log, status and metrics, and as triggers' conditions.
#include <nlohmann/json.hpp>

#include "tests/catch.hpp"
#include "tests/sinks/receiver.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/target.hpp"

namespace ep::test {
namespace {

constexpr const char* webhook_secret = "T0123SECRET";

std::string notify_key(const SinkReceiver& receiver) {
  return fmt::format("notify: {{url: 'http://127.0.0.1:{}/hooks/{}'}}", receiver.address().port,
                     webhook_secret);
}

nlohmann::json status_of(const Daemon& daemon) {
  return nlohmann::json::parse(daemon.status().json);
}

nlohmann::json first_message(const SinkReceiver& receiver) {
  REQUIRE(wait_until([&] { return !receiver.accepted().empty(); }));
  CHECK(contains(receiver.accepted().front().head, fmt::format("POST /hooks/{} ", webhook_secret)));
  return nlohmann::json::parse(receiver.accepted().front().body);
}

}  // namespace

TEST_CASE("a deadlock reaches the log, status, metrics and a webhook that was down", "[live]") {
  const std::string sink = GENERATE("disk", "metrics");
  CAPTURE(sink);
  if (!require_runtime()) return;
  SinkReceiver receiver(SinkReceiver::Protocol::http, SinkReceiver::Mode::down);
  const uint16_t port = free_port();
  const Daemon daemon(fmt::format(R"(
labels: {{zone: north}}
http: {{listen: "127.0.0.1:{}"}}
policies:
  locks: {{presets: [contention, counters], stacks: true, sinks: [{}]}}
  first: {{start: trigger, duration: 1h, presets: [gc], sinks: [disk]}}
  second: {{start: trigger, duration: 1h, presets: [jit], sinks: [metrics]}}
sinks:
  disk: {{type: file, directory: "${{TRACES}}"}}
  metrics: {{type: prometheus}}
triggers:
  hang: {{when: {{finding: [cpu_spike, "dead*"]}}, start: [first, second], {}}}
  other: {{when: {{finding: timer_leak}}, start: first}}
)",
                                  port, sink, notify_key(receiver)));
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for_events("locks", 20);
  target.command("deadlock");

  daemon.wait_for_log("finding deadlock on Target");
  daemon.wait_for("first");
  daemon.wait_for("second");
  daemon.wait_for_log("notify of trigger hang: cannot connect");
  CHECK(status_of(daemon)["triggers"][0]["notify"]["waiting"] == 1);
  receiver.become(SinkReceiver::Mode::healthy);
  const nlohmann::json message = first_message(receiver);
  INFO(message.dump(2));
  CHECK(message["kind"] == "deadlock");
  CHECK(message["pid"] == target.pid());
  CHECK(message["labels"]["zone"] == "north");
  CHECK(contains(message["text"].get<std::string>(), "Target.Hangs.GoNorth"));
  CHECK(message["evidence"].get<std::string>().starts_with(daemon.traces()) == (sink == "disk"));

  const nlohmann::json status = status_of(daemon);
  CHECK(status["findings"][0]["kind"] == "deadlock");
  CHECK(status["findings"][0]["ongoing"] == true);
  CHECK(status["triggers"][0]["fired"] == 1);
  CHECK(status["triggers"][1]["fired"] == 0);
  CHECK(contains(daemon.command({"status"}).output, "Target.Hangs.GoSouth"));
  const std::string page = http_get(port, "/metrics").body;
  const size_t series = page.find("\neventpiped_finding{");
  REQUIRE(series != std::string::npos);
  const std::string line = page.substr(series + 1, page.find('\n', series + 1) - series - 1);
  CHECK(contains(line, "kind=\"deadlock\""));
  CHECK(line.ends_with("} 1"));
  CHECK_FALSE(contains(daemon.log() + status.dump() + daemon.command({"check"}).output, webhook_secret));
}

TEST_CASE("a crash stays in status after the process has gone, and is notified", "[live]") {
  if (!require_runtime()) return;
  const SinkReceiver receiver(SinkReceiver::Protocol::http);
  Daemon daemon(fmt::format(R"(
policies:
  runtime: {{presets: [counters], sinks: [disk]}}
sinks:
  disk: {{type: file, directory: "${{TRACES}}"}}
triggers:
  any: {{when: {{finding: "*"}}, {}}}
)",
                            notify_key(receiver)));
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for_events("runtime", 20);
  target.kill();
  daemon.wait_for_log("finding abnormal_exit on Target");
  CHECK(status_of(daemon)["findings"][0]["kind"] == "abnormal_exit");
  CHECK(daemon.stop() == 0);
  CHECK(first_message(receiver)["kind"] == "abnormal_exit");
}

TEST_CASE("a refused notification is counted, with the server's words", "[live]") {
  if (!require_runtime()) return;
  SinkReceiver receiver(SinkReceiver::Protocol::http, SinkReceiver::Mode::scripted);
  receiver.script(fmt::format(
      "HTTP/1.1 404 Not Found\r\nContent-Type: text/plain\r\nContent-Length: 19\r\n\r\nno hook {}",
      webhook_secret));
  const Daemon daemon(fmt::format(R"(
policies:
  errors: {{presets: [exceptions], sinks: []}}
triggers:
  thrown: {{when: {{exception: "*"}}, {}}}
)",
                                  notify_key(receiver)));
  const Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("errors");
  REQUIRE(daemon.command({"fire", "thrown"}).status == 0);
  REQUIRE(wait_until([&] { return status_of(daemon)["triggers"][0]["notify"]["dropped"] == 1; }));
  CHECK(contains(daemon.log(), "answered 404: no hook ***"));
  CHECK(receiver.requests().size() == 1);
}

}  // namespace ep::test
