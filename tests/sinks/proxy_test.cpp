// HTTP sinks and the webhook through a real proxy.
#include "config/load.hpp"
#include "sinks/network/webhook.hpp"
#include "tests/catch.hpp"
#include "tests/sinks/helpers.hpp"
#include "tests/sinks/receiver.hpp"
#include "tests/support/net.hpp"
#include "tests/support/subprocess.hpp"

namespace ep::test {
namespace {

// This is on loopback too, but only 127.0.0.1 is always reached directly.
constexpr const char* proxied_host = "127.0.0.2";

class Tinyproxy {
 public:
  Tinyproxy() {
    write_text(folder_ / "settings", fmt::format("Listen 127.0.0.1\nPort {}\nBasicAuth me hunter2\n", port_));
    process_ = std::make_unique<Subprocess>(Arguments{"tinyproxy", "-d", "-c", folder_ / "settings"});
    REQUIRE(wait_until([&] { return static_cast<bool>(connect_tcp(port_)); }));
  }

  std::string url(const std::string& password = "hunter2") const {
    return fmt::format("http://me:{}@127.0.0.1:{}", password, port_);
  }
  std::string log() const { return process_->output(); }

 private:
  TempDir folder_;
  uint16_t port_ = free_port();
  std::unique_ptr<Subprocess> process_;
};

bool came_by_proxy(const SinkReceiver& receiver) {
  return contains(receiver.accepted().at(0).head, "tinyproxy");
}

}  // namespace

TEST_CASE("every HTTP sink goes through HTTPS_PROXY", "[proxy]") {
  if (!require_tool("tinyproxy") || !require_tool("openssl")) return;
  const Tinyproxy proxy;
  const TempDir folder;
  const config::Tls tls{.cert_file = folder / "cert", .key_file = folder / "key"};
  run_ok({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
          "-subj", "/CN=test", "-addext", fmt::format("subjectAltName=IP:{}", proxied_host), "-out",
          tls.cert_file, "-keyout", tls.key_file});
  for (const std::string keys :
       {"type: http, url", "type: otlp, endpoint", "type: pyroscope, endpoint",
        "type: azure-blob, sas: a=b, url",
        "type: s3, bucket: b, credentials: {access_key_id: a, secret_access_key: b}, endpoint"}) {
    INFO(keys);
    const TempDir state;
    const SinkReceiver receiver(SinkReceiver::Protocol::http, SinkReceiver::Mode::healthy, tls, proxied_host);
    const std::string server = fmt::format("{}:{}", proxied_host, receiver.address().port);
    RunningSink sink(
        sink_from_keys(fmt::format("{}: 'https://{}/in', tls: {{ca_file: {}}}", keys, server, tls.cert_file),
                       {{"HTTPS_PROXY", proxy.url()}}),
        state.path());
    Feed feed;
    (*sink).write(feed.origin, contains(keys, "pyroscope") ? feed.samples(5) : feed.numbers(5));
    CHECK(sink.close().delivered == 5);
    CHECK(wait_until([&] { return contains(proxy.log(), "CONNECT " + server); }));
    CHECK_FALSE(contains(receiver.accepted().at(0).head, "Proxy-Authorization"));
  }
}

TEST_CASE("HTTP_PROXY and NO_PROXY choose the way of plain HTTP", "[proxy]") {
  if (!require_tool("tinyproxy")) return;
  const Tinyproxy proxy;
  const TempDir state;
  const SinkReceiver receiver(SinkReceiver::Protocol::http, SinkReceiver::Mode::healthy, {}, proxied_host);
  const std::string url = fmt::format("url: 'http://{}:{}/in'", proxied_host, receiver.address().port);
  const auto upload = [&](const config::StringMap& variables) {
    RunningSink sink(sink_from_keys("type: http, " + url, variables), state.path());
    Feed().write(*sink, 5);
    return sink.close();
  };
  SECTION("through the proxy") {
    REQUIRE(upload({{"HTTP_PROXY", proxy.url()}, {"NO_PROXY", ".example"}}).delivered == 5);
    CHECK(came_by_proxy(receiver));
  }
  SECTION("around it") {
    const std::string exception = GENERATE("127.0.0.2", ".example, 127.0.0.0/8", "*");
    REQUIRE(upload({{"HTTP_PROXY", proxy.url()}, {"NO_PROXY", exception}}).delivered == 5);
    CHECK_FALSE(came_by_proxy(receiver));
  }
  SECTION("nowhere, if the proxy refuses or its URL is bad, and its password is not shown") {
    const sinks::Tally tally =
        upload({{"HTTP_PROXY", GENERATE(0, 1) == 0 ? proxy.url("hunter3") : "x" + proxy.url()}});
    CHECK(tally.spooled == 5);
    CHECK_FALSE(tally.problem.empty());
    CHECK_FALSE(contains(tally.problem, "hunter"));
    CHECK(receiver.connections() == 0);
  }
  SECTION("for a webhook too") {
    const std::string text =
        "policies: {p: {presets: gc, sinks: []}}\ntriggers: {t: {when: {exit: abnormal}, notify: {" + url +
        "}}}";
    const config::Loaded loaded = config::parse({{"policy.yaml", text}}, [&](const std::string& name) {
      return name == "http_proxy" ? std::optional(proxy.url()) : std::nullopt;
    });
    REQUIRE(loaded.config);
    sinks::Webhook webhook("t", *loaded.config->triggers.at("t").notify);
    webhook.post("{}");
    REQUIRE(wait_until([&] { return webhook.tally().delivered == 1; }));
    CHECK(came_by_proxy(receiver));
  }
}

}  // namespace ep::test
