// The HTTP API, with curl, pprof and real browsers as its clients.
#include <yaml-cpp/yaml.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "tests/daemon/helpers.hpp"

namespace ep::test {
namespace {

constexpr const char* api_token = "first-0123456789abcdef";

struct ApiReply {
  int status = 0;
  std::string type;
  std::string body;
};

struct ServedApi {
  explicit ServedApi(const std::string& more = "")
      : daemon(policy(more), {.arguments = {"--log-level", "debug"}}) {}

  std::string policy(const std::string& more) const {
    write_text(secrets / "token", fmt::format("{}\n", api_token));
    return policy_file(
        "  all: {presets: [counters, contention], stacks: true, cpu: true, sinks: [disk]}\n"
        "  declared: {presets: [gc], start: trigger, duration: 1h, sinks: [disk]}\n",
        "",
        fmt::format("triggers:\n  declared: {{when: {{finding: timer_leak}}, start: declared}}\n"
                    "http: {{listen: '127.0.0.1:{}', api: {{token: {{file: '{}'}}}}, {}}}\n",
                    port, secrets / "token", more));
  }

  std::string url(const std::string& path) const {
    return fmt::format("{}://127.0.0.1:{}{}", scheme, port, path);
  }

  ApiReply ask(const std::string& path, const Arguments& options = {"--oauth2-bearer", api_token}) const {
    Arguments curl{"curl", "-s", "--noproxy", "*", "-w", "%{stderr}%{http_code} %{content_type}", url(path)};
    curl.insert(curl.end(), options.begin(), options.end());
    const Outcome outcome = run(curl);
    return {outcome.status == 0 ? std::stoi(outcome.errors) : 0,
            std::string(split(outcome.errors.substr(4), ';').front()), outcome.output};
  }

  TempDir secrets;
  uint16_t port = free_port();
  std::string scheme = "http";
  Daemon daemon;
};

void check_against(const YAML::Node& operation, const ApiReply& reply) {
  INFO(reply.body.substr(0, 1000));
  REQUIRE(reply.status == 200);
  const YAML::Node content = operation["responses"]["200"]["content"][reply.type];
  REQUIRE(content);
  if (!content["schema"]) return;
  const auto json = nlohmann::json::parse(reply.body);
  for (const auto& key : content["schema"]["required"]) CHECK(json.contains(key.as<std::string>()));
}

void make_certificate(const TempDir& folder, const std::string& name) {
  run_ok({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes",
          "-subj", "/CN=" + name, "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", folder / "key.pem",
          "-out", folder / "cert.pem"});
}

}  // namespace

TEST_CASE("every route answers as openapi.yaml says, and only with the token", "[api]") {
  if (!require_runtime() || !require_tool("go")) return;
  ServedApi api;
  Target target({.tmpdir = api.daemon.tmpdir()});
  api.daemon.wait_for_events("all", 20);
  target.command("background spin seconds=120");

  for (const auto& route : YAML::LoadFile(source_path("docs/openapi.yaml"))["paths"]) {
    auto path = route.first.as<std::string>();
    if (const size_t name = path.find("{name}"); name != std::string::npos) path.replace(name, 6, "declared");
    CAPTURE(path);
    const bool is_post = route.second["post"].IsDefined();
    const YAML::Node operation = route.second[is_post ? "post" : "get"];
    const Arguments with_token{"-X", is_post ? "POST" : "GET", "--oauth2-bearer", api_token};
    std::string examples = "?";
    std::vector<std::string> formats;
    for (const auto& parameter : operation["parameters"]) {
      if (parameter["example"])
        examples += fmt::format("{}={}&", parameter["name"].Scalar(), parameter["example"].Scalar());
      for (const auto& format : parameter["schema"]["enum"]) formats.push_back(format.Scalar());
    }
    for (const std::string& format : formats)
      check_against(operation, api.ask(fmt::format("{}{}format={}", path, examples, format), with_token));
    examples.pop_back();
    check_against(operation, api.ask(path + examples, with_token));
    if (operation["security"] && operation["security"].size() == 0) continue;
    CHECK(api.ask(path, {"-X", with_token[1]}).status == 401);
    CHECK(api.ask(fmt::format("{}?token={}", path, api_token), {"-X", with_token[1]}).status == 401);
    CHECK(api.ask(path, {"-X", is_post ? "GET" : "POST", "--oauth2-bearer", api_token}).status == 405);
    CHECK(api.ask(path + "?provider=x", with_token).status == 400);
  }
  api.daemon.wait_for("declared");

  write_text(api.secrets / "out.tar", api.ask("/v1/export").body);
  CHECK(info_at(api.secrets / "out.tar", "/processes/0/name") == "\"Target\"");
  CHECK_CONTAINS(
      run_ok({"go", "tool", "pprof", "-top",
              fmt::format("http://:{}@127.0.0.1:{}/debug/pprof/profile?seconds=2", api_token, api.port)},
             {.environment = {{"PPROF_TMPDIR", api.secrets.path()}, {"HOME", api.secrets.path()}}}),
      "Target.Cpu.");
  CHECK(api.ask("/v1/status", {"-u", fmt::format(":{}", api_token)}).status == 401);
  CHECK(api.ask("/v1/report?since=--help").status == 400);
  CHECK(api.ask("/v1/report?since=%00").status == 400);
  CHECK(api.ask("/v1/report?instance=zzz").status == 409);
  CHECK(api.ask("/debug/pprof/profile?seconds=301").status == 400);
  CHECK(api.ask("/v1/policies/other/start", {"-X", "POST", "--oauth2-bearer", api_token}).status == 404);
  finish(api.daemon);
  CHECK_FALSE(contains(api.daemon.log(), api_token));
}

TEST_CASE("the token and the certificate can be rotated, and other sites are refused") {
  if (!require_tool("openssl")) return;
  const TempDir keys;
  make_certificate(keys, "first");
  ServedApi api(fmt::format("tls: {{cert: '{}', key: '{}'}}", keys / "cert.pem", keys / "key.pem"));
  CHECK(api.ask("/healthz").status == 0);
  api.scheme = "https";
  const auto status_with = [&](const std::string& token, const std::string& header = "Accept: */*") {
    return api.ask("/v1/status", {"--cacert", keys / "cert.pem", "--oauth2-bearer", token, "-H", header})
        .status;
  };
  CHECK(status_with(api_token) == 200);
  CHECK(status_with(api_token, "Origin: " + api.url("")) == 200);
  CHECK(status_with(api_token, "Origin: https://shop.example") == 403);
  CHECK(status_with(api_token, "Sec-Fetch-Site: cross-site") == 403);
  write_text(api.secrets / "token", "second");
  CHECK(status_with(api_token) == 401);
  CHECK(status_with("secon") == 401);
  CHECK(status_with("second") == 200);
  write_text(api.secrets / "token", "\n");
  CHECK(status_with("second") == 503);
  write_text(api.secrets / "token", "third");
  make_certificate(keys, "second");
  CHECK(wait_until([&] { return status_with("third") == 200; }));

  CHECK_CONTAINS(api.daemon.reload(api.policy("tls: {cert: /dev/null, key: /dev/null}")).errors,
                 "the certificate /dev/null");
  REQUIRE(api.daemon.reload(policy_file("", "", fmt::format("http: {{listen: '127.0.0.1:{}'}}\n", api.port)))
              .status == 0);
  api.scheme = "http";
  CHECK(api.ask("/v1/status").status == 404);
  CHECK(api.ask("/").status == 404);
}

TEST_CASE("requests past the limit are refused, and the probes still answer") {
  ServedApi api;
  std::vector<FileDescriptor> waiting(20);
  for (FileDescriptor& client : waiting) {
    client = connect_tcp(api.port);
    send_all(client,
             fmt::format("GET /debug/pprof/profile?seconds=300 HTTP/1.1\r\nAuthorization: Bearer {}\r\n\r\n",
                         api_token));
  }
  CHECK(wait_until([&] { return api.ask("/v1/status").status == 429; }));
  CHECK(api.ask("/healthz").status == 200);
  finish(api.daemon);
}

TEST_CASE("a user sees a finding, opens a report, takes stacks and starts a policy in a browser",
          "[browser]") {
  if (!require_runtime() || !require_tool("chromium") || !require_tool("firefox-esr")) return;
  ServedApi api;
  Target target({.tmpdir = api.daemon.tmpdir()});
  api.daemon.wait_for_events("all", 20);
  target.command("deadlock");
  for (const char* browser : {"chromium", "firefox-esr"}) {
    run_ok({"python3", "-B", source_path("tests/on_call/api_user.py"), browser, api.url("/"), api_token},
           {.environment = {{"PYTHONPATH", source_path("tests/report")}}});
  }
  api.daemon.wait_for("declared");
}

}  // namespace ep::test
